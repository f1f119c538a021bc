"""image_transport's `compressed` and `compressedDepth` messages, and image files."""

from __future__ import annotations

import io
import struct
import warnings

import cv2
import numpy as np
import PIL.Image

from dcnlar_ros.depth import MAX_SIDE, check_size
from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.rvl import decode_rvl
from dcnlar_ros.messages.topics import base_topic
from dcnlar_ros.messages.types import Message

_DEPTH_HEADER = struct.Struct("<iff")
_RVL_SIZE = struct.Struct("<II")


class LossyDepthError(InputError):
    def __init__(self, topic: str = "") -> None:
        raw = base_topic(topic)
        topics = f"{raw} or {raw}/compressedDepth" if topic else "the raw depth topic or its /compressedDepth twin"
        super().__init__(
            "The depth is stored as JPEG or in 8 bits, which has destroyed its distances. "
            f"Use or record {topics}; in files, use 16-bit PNG."
        )


def source_encoding(message: Message) -> str:
    """Formats read like "rgb8; jpeg compressed bgr8" or "16UC1; compressedDepth rvl"."""
    return message.format.split(";")[0].strip()


def is_lossy(message: Message) -> bool:
    return "jpeg" in getattr(message, "format", "")


def decode_colour(message: Message) -> np.ndarray:
    return read_colour(bytes(message.data))


def decode_depth(message: Message) -> np.ndarray:
    data, codec = bytes(message.data), message.format.partition(";")[2].split()
    if codec[:1] not in ([], ["compressedDepth"]):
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
    return cv2.cvtColor(_read(file, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION), cv2.COLOR_BGR2RGB)


def read_depth(file: bytes) -> np.ndarray:
    depth = _read(file, cv2.IMREAD_UNCHANGED)
    if depth.dtype == np.uint8:
        raise LossyDepthError
    if depth.ndim != 2 or depth.dtype not in (np.uint16, np.float32):
        raise InputError(
            f"The depth image is {depth.dtype} of shape {depth.shape}. Give one uint16 or float32 channel."
        )
    return depth


def _read(file: bytes, flags: int) -> np.ndarray:
    """OpenCV decodes faster, but only Pillow tells the size before it allocates."""
    damaged = InputError("The image is damaged, or not a PNG, JPEG or TIFF. Copy or record it again.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            width, height = PIL.Image.open(io.BytesIO(file)).size
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"The image is over {MAX_SIDE} pixels a side. Change its resolution.") from error
    except (OSError, ValueError) as error:
        raise damaged from error
    check_size(height, width)
    pixels = cv2.imdecode(np.frombuffer(file, np.uint8), flags)
    if pixels is None:
        raise damaged
    return pixels
