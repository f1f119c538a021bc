"""Image files: what OpenCV reads, NumPy's .npy, and the RealSense Viewer's .raw."""

from __future__ import annotations

import io
import os
from pathlib import Path

import cv2
import numpy as np

from dcnlar_ros.depth import BEYOND_RANGE, check_size
from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.compressed import decode_image, read_colour
from dcnlar_ros.recordings.calibration_files import read_snapshot_table, snapshot_table

os.environ.setdefault("OPENCV_IO_ENABLE_OPENEXR", "1")  # OpenCV reads it at the first EXR file

# The types that each format holds exactly. Where one frame comes in several formats, the first of these is taken.
_ANY = "uint8 uint16 int8 int16 int32 float32 float64"
FORMATS = {
    ".raw": "uint16",
    ".npy": f"{_ANY} uint32 uint64 int64 float16",
    **dict.fromkeys([".exr", ".pfm"], "float32"),
    **dict.fromkeys([".tif", ".tiff"], _ANY),
    **dict.fromkeys([".png", ".pgm", ".pnm"], "uint8 uint16"),
    **dict.fromkeys([".bmp", ".dib", ".webp"], "uint8"),
    **dict.fromkeys([".jp2", ".pam", ".ppm", ".pxm", ".ras", ".sr", ".hdr", ".pic", ".avif", ".jxl", ".gif"], ""),
    **dict.fromkeys([".jpg", ".jpeg", ".jpe"], ""),
}
JPEG = (".jpg", ".jpeg", ".jpe")


def is_image(path: Path) -> bool:
    return path.suffix.lower() in FORMATS


def holds(path: Path, dtype: np.dtype) -> bool:
    return dtype.name in FORMATS.get(path.suffix.lower(), "").split()


def read_stored_depth(path: Path) -> np.ndarray:
    """In the file's own type."""
    suffix = path.suffix.lower()
    if suffix in JPEG:
        raise InputError("It is a JPEG, which is colour or has lost its distances. Give depth as a 16-bit PNG.")
    pixels = _read_raw(path) if suffix == ".raw" else _read_array(path) if suffix == ".npy" else _decode(path)
    if pixels.ndim == 3 and (pixels[..., 1:3] == pixels[..., :1]).all():  # grey, saved with three channels
        pixels = pixels[..., 0]
    if pixels.ndim != 2 or pixels.dtype.kind not in "uif":
        raw = path.with_suffix(".raw")
        remedy = f"The distances are in {raw}: give that." if raw.exists() else "Give depth with one channel."
        raise InputError(f"It is a colour picture ({pixels.dtype}, {pixels.shape}), not a depth map. {remedy}")
    return pixels


def as_depth(stored: np.ndarray) -> np.ndarray:
    """As a camera sends it: whole numbers as uint16, and others as float32."""
    if stored.dtype.kind == "f":
        return stored.astype(np.float32, copy=False)
    if stored.dtype.itemsize > 2 and stored.max() > BEYOND_RANGE:
        raise InputError(f"It has whole numbers above {BEYOND_RANGE}. Save it as float, and give --depth-scale.")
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
    suffix, is_picture = path.suffix.lower(), pixels.ndim == 3
    fitting = [".png", *JPEG] if is_picture else [each for each in FORMATS if holds(Path("a" + each), pixels.dtype)]
    if suffix not in fitting:
        usual = [each for each in (".png", ".jpg", ".tif", ".npy") if each in fitting]
        raise InputError(f"{path.name} cannot hold {pixels.dtype} pixels exactly. End it in {' or '.join(usual)}.")
    if suffix == ".npy":
        np.save(array := io.BytesIO(), pixels)
        data = array.getvalue()
    elif suffix == ".raw":
        data = pixels.astype("<u2").tobytes()
    elif cv2.haveImageWriter(suffix):
        data = cv2.imencode(suffix, pixels[..., ::-1] if is_picture else pixels)[1].tobytes()
    else:
        raise InputError(f"This build of OpenCV cannot write {path.name}. End it in .tif.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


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
