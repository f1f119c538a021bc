"""Image files: what OpenCV reads, NumPy's .npy, the RealSense Viewer's .raw and ICL-NUIM's .depth."""

from __future__ import annotations

import io
import os
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from dcnlar_ros.depth import BEYOND_RANGE, check_size
from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.compressed import decode_image, read_colour
from dcnlar_ros.recordings.calibration_files import read_snapshot_table, snapshot_table

os.environ.setdefault("OPENCV_IO_ENABLE_OPENEXR", "1")  # OpenCV reads it at the first EXR file

JPEG = (".jpg", ".jpeg", ".jpe")
# Of several formats that would serve for one frame, the first is taken.
SUFFIXES = (
    *(".png", ".tif", ".tiff", ".pgm", ".pnm", ".pam", ".jp2", ".pfm", ".exr", ".bmp", ".dib", ".ppm", ".pxm", ".ras"),
    *(".sr", ".hdr", ".pic", ".webp", ".avif", ".jxl", ".gif", *JPEG, ".npy", ".raw", ".depth"),
)
_LOSSLESS = {
    ".jp2": [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000],
    ".pam": [cv2.IMWRITE_PAM_TUPLETYPE, cv2.IMWRITE_PAM_FORMAT_GRAYSCALE],
}


class InexactFormatError(InputError):
    def __init__(self, path: Path, dtype: np.dtype) -> None:
        usual = {"uint8": ".png", "uint16": ".png or .tif", "float32": ".tif or .npy"}.get(dtype.name, ".npy")
        super().__init__(f"{path.name} cannot hold {dtype} pixels exactly. End it in {usual}.")


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_stored_depth(path: Path) -> np.ndarray:
    """In the file's own type."""
    suffix = path.suffix.lower()
    if suffix in JPEG:
        raise InputError("It is a JPEG, which is colour or has lost its distances. Give depth as a 16-bit PNG.")
    pixels = {".raw": _read_raw, ".depth": _read_text, ".npy": _read_array}.get(suffix, _decode)(path)
    if pixels.dtype.kind not in "uif":
        raise InputError(f"It holds {pixels.dtype} values. Give depth as integers or floats.")
    if pixels.ndim == 3 and np.array_equal(pixels[..., :3].min(2), pixels[..., :3].max(2), equal_nan=True):
        pixels = pixels[..., 0]  # grey, saved with three channels
    if pixels.ndim != 2:
        raw = path.with_suffix(".raw")
        remedy = f"The distances are in {raw}: give that." if raw.exists() else "Give depth with one channel."
        raise InputError(f"It is a colour picture ({pixels.dtype}, {pixels.shape}), not a depth map. {remedy}")
    return pixels


def has_distances(path: Path) -> bool:
    """As opposed to a picture of them, in colours or in 256 greys."""
    with suppress(InputError, OSError):
        return read_stored_depth(path).dtype != np.uint8
    return False


def as_depth(stored: np.ndarray) -> np.ndarray:
    """As a camera sends it: integers as uint16, and others as float32."""
    if stored.dtype.kind == "f":
        return stored.astype(np.float32, copy=False)
    if stored.dtype.itemsize > 2 and stored.max() > BEYOND_RANGE:
        raise InputError(f"It has integers above {BEYOND_RANGE}. Save it as float, and give --depth-scale.")
    return (stored.clip(0, None) if stored.dtype.kind == "i" else stored).astype(np.uint16, copy=False)


def stored_like(stored: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Undoes `as_depth` on the completed depth, with each reading bit for bit as it was stored."""
    if depth.dtype == stored.dtype:
        return depth
    limits = np.finfo(stored.dtype) if stored.dtype.kind == "f" else np.iinfo(stored.dtype)
    estimates = np.minimum(depth.astype(float), float(limits.max)).astype(stored.dtype)
    return np.where(depth == as_depth(stored), stored, estimates)


def rescaled(depth: np.ndarray, factor: float, dtype: np.dtype) -> np.ndarray:
    """In another unit, as uint16 or float. A reading stays a reading, and one beyond range stays so."""
    values = depth * np.float32(factor)
    if depth.dtype == np.uint16:
        values[depth == BEYOND_RANGE] = np.inf
    return (np.rint(values).clip(depth > 0, BEYOND_RANGE) if dtype == np.uint16 else values).astype(dtype)


def read_rgb(path: Path) -> np.ndarray:
    if path.suffix.lower() != ".npy":
        pixels = _decode(path)
        if pixels.ndim == 2 and pixels.dtype != np.uint8:
            raise InputError(f"It holds depth or infrared ({pixels.dtype}, one channel). Give a colour image.")
        is_plain = pixels.dtype == np.uint8 and pixels.shape[2:] == (3,)
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if is_plain else read_colour(path.read_bytes())
    pixels = _read_array(path)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,):
        raise InputError(f"It is {pixels.dtype} of shape {pixels.shape}. Give colour as height x width x 3 uint8.")
    return pixels


def write_image(path: Path, pixels: np.ndarray) -> None:
    """Three channels are RGB, and a picture to look at. One channel is data, which must be kept exactly."""
    suffix = path.suffix.lower()
    if pixels.ndim == 3 and suffix not in (".png", ".tif", ".tiff", *JPEG):
        raise InputError(f"{path.name} is to hold a picture. End it in .png or .jpg.")
    data = cv2.imencode(suffix, pixels[..., ::-1])[1].tobytes() if pixels.ndim == 3 else _encode(suffix, pixels)
    if data is None:
        raise InexactFormatError(path, pixels.dtype)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def _encode(suffix: str, pixels: np.ndarray) -> bytes | None:
    """None if the format would change a pixel."""
    if suffix == ".npy":
        np.save(file := io.BytesIO(), pixels)
        return file.getvalue()
    if suffix == ".depth":
        return " ".join(map(str, pixels.ravel().tolist())).encode()
    if suffix == ".raw":
        return pixels.astype("<u2").tobytes() if pixels.dtype == np.uint16 else None
    if suffix == ".png":
        return cv2.imencode(suffix, pixels)[1].tobytes() if pixels.dtype in (np.uint8, np.uint16) else None
    # What the other formats hold differs from one build of OpenCV to the next, so the file is read back.
    if suffix in SUFFIXES and suffix not in JPEG:
        with suppress(cv2.error, InputError):
            data = bytes(cv2.imencode(suffix, pixels, _LOSSLESS.get(suffix, []))[1])
            again = np.atleast_3d(decode_image(data, cv2.IMREAD_UNCHANGED))[..., 0]
            return data if np.array_equal(again, pixels, equal_nan=True) else None
    return None


def _decode(path: Path) -> np.ndarray:
    return decode_image(path.read_bytes(), cv2.IMREAD_UNCHANGED)


def _read_array(path: Path) -> np.ndarray:
    try:
        array: np.ndarray = np.lib.format.open_memmap(path, "r")  # it unpickles and allocates nothing
    except ValueError as error:
        raise InputError(f"It is no array of numbers ({error}). Save it again with numpy.save.") from error
    if array.ndim > 2:
        array = array.squeeze()
    if array.ndim not in (2, 3) or array.shape[2:] > (4,):
        raise InputError(f"It has the shape {array.shape}. Save each frame in a file of its own, as height x width.")
    check_size(*array.shape[:2])
    return np.array(array, array.dtype.newbyteorder("="))


def _read_text(path: Path) -> np.ndarray:
    """ICL-NUIM's own format: a number for each pixel of the PNG of the same name."""
    picture = path.with_suffix(".png")
    try:
        return np.array(path.read_text("utf-8-sig").split(), float).reshape(_decode(picture).shape[:2])
    except (FileNotFoundError, ValueError) as error:
        raise InputError(f"It must list one number for each pixel of {picture.name}, which goes beside it.") from error


def _read_raw(path: Path) -> np.ndarray:
    data, table = path.read_bytes(), read_snapshot_table(path)
    height, width = (int(table.get(f"resolution {axis}", 0)) for axis in "yx")
    if not height or not width:
        raise InputError(
            f"A .raw file does not hold its own size. Put the Viewer's {snapshot_table(path).name} beside it, "
            "with the lines `Resolution x,WIDTH` and `Resolution y,HEIGHT`."
        )
    check_size(height, width)
    if len(data) != 2 * height * width:
        raise InputError(f"It has {len(data)} bytes, which is not 16-bit depth of {width}x{height}. Save it again.")
    return np.frombuffer(data, "<u2").reshape(height, width)
