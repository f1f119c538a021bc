"""image_transport's `compressed` and `compressedDepth` messages."""

from __future__ import annotations

import io
import re
import struct
import warnings

import cv2
import numpy as np
import PIL.Image

from dcnlar_ros.depth import MAX_SIDE, check_size
from dcnlar_ros.errors import InputError, shortage
from dcnlar_ros.messages.rvl import decode_rvl
from dcnlar_ros.messages.topics import base_topic
from dcnlar_ros.messages.types import Message

_DEPTH_HEADER = struct.Struct("<iff")
_RVL_SIZE = struct.Struct("<II")
_EXR = b"v/1\x01"
_ENCODINGS = {"I": "16UC1", "F": "32FC1", "L": "mono8"}  # by Pillow's mode


class LossyDepthError(InputError):
    def __init__(self, topic: str = "") -> None:
        raw = base_topic(topic)
        topics = f"{raw} or {raw}/compressedDepth" if topic else "the raw depth topic or its /compressedDepth twin"
        super().__init__(
            f"The depth is stored as JPEG or in 8 bits, which has destroyed its distances. Use or record {topics}."
        )


def source_encoding(message: Message) -> str:
    """Formats read like "rgb8; jpeg compressed bgr8" or "16UC1; compressedDepth rvl". cv_bridge's are just "png"."""
    if not _is_bare(message):
        return message.format.split(";")[0].strip()
    header = _peek(bytes(message.data))
    return _ENCODINGS.get(header.mode.split(";")[0], "bgr8") if header else "bgr8"


def is_lossy(message: Message) -> bool:
    return re.search("jpe?g", getattr(message, "format", ""), re.IGNORECASE) is not None


def decode_colour(message: Message) -> np.ndarray:
    return read_colour(bytes(message.data))


def decode_depth(message: Message) -> np.ndarray:
    data, codec = bytes(message.data), message.format.partition(";")[2].split()
    if _is_bare(message) or codec[:1] not in ([], ["compressedDepth"]):
        return read_depth(data)
    try:
        _, a, b = _DEPTH_HEADER.unpack_from(data)
        data = data[_DEPTH_HEADER.size :]
        if "rvl" in codec:
            width, height = _RVL_SIZE.unpack_from(data)
            check_size(height, width)
            values = decode_rvl(data[_RVL_SIZE.size :], height * width).reshape(height, width)
        else:
            values = read_depth(data)
    except struct.error as error:
        raise InputError("A compressedDepth image is truncated. Check the driver that sent it.") from error
    if source_encoding(message) != "32FC1":
        return values
    with np.errstate(all="ignore"):  # float depth travels as quantised inverse depth
        return np.where(values > 0, a / (values.astype(np.float32) - b), np.nan).astype(np.float32)


def read_colour(file: bytes) -> np.ndarray:
    return cv2.cvtColor(decode_image(file, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION), cv2.COLOR_BGR2RGB)


def read_depth(file: bytes) -> np.ndarray:
    depth = decode_image(file, cv2.IMREAD_UNCHANGED)
    if depth.dtype == np.uint8:
        raise LossyDepthError
    if depth.ndim != 2 or depth.dtype not in (np.uint16, np.float32):
        raise InputError(
            f"The depth image is {depth.dtype} of shape {depth.shape}. Give one uint16 or float32 channel."
        )
    return depth


def decode_image(file: bytes, flags: int) -> np.ndarray:
    """OpenCV decodes faster and knows more formats, but only Pillow tells the size before it allocates."""
    if header := _peek(file):
        check_size(header.height, header.width)
    try:
        pixels = cv2.imdecode(np.frombuffer(file, np.uint8), flags)
    except cv2.error as error:
        if shortage(error):
            raise
        pixels = None
    if pixels is None and file.startswith(_EXR):
        raise InputError("This build of OpenCV cannot read the EXR image. Save it as TIFF or .npy.")
    if pixels is None:
        raise InputError("The image is damaged, or in no format that OpenCV reads. Copy or record it again.")
    check_size(*pixels.shape[:2])
    return pixels


def _is_bare(message: Message) -> bool:
    """The format names a kind of image file, and no encoding."""
    return message.format.strip(" .").lower() in ("", "png", "tif", "tiff", "jpg", "jpeg", "pgm", "bmp", "webp", "jp2")


def _peek(file: bytes) -> PIL.Image.Image | None:
    """Reads the header alone."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return PIL.Image.open(io.BytesIO(file))
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"The image is over {MAX_SIDE} pixels a side. Change its resolution.") from error
    except (OSError, ValueError):
        return None
