"""What depth values mean (REP 117 and 118), for uint16 and for float."""

from __future__ import annotations

import numpy as np

from dcnlar_ros.errors import InputError

MILLIMETRE = 0.001
MAX_SIDE = 8192
BEYOND_RANGE = 65535
_FLOAT_RANGE = (1e-30, 1e30)  # leaves float32 room for reciprocals and sums


def check_size(height: int, width: int) -> None:
    if not (0 < height <= MAX_SIDE and 0 < width <= MAX_SIDE):
        raise InputError(
            f"The frame is {width}x{height}, and each side must be 1 to {MAX_SIDE} pixels. Change its resolution."
        )


def is_hole(depth: np.ndarray) -> np.ndarray:
    if depth.dtype.kind == "u":
        return depth == 0
    return ~(depth > 0) & (depth != -np.inf)


def distances(depth: np.ndarray) -> np.ndarray:
    """As float32 in the same unit, with 0 for holes and for readings that have no distance."""
    if depth.dtype.kind == "u":
        return (depth * (depth != BEYOND_RANGE)).astype(np.float32)
    wide = depth.astype(np.result_type(depth.dtype, np.float32), copy=False)
    return np.where((depth > 0) & (depth < np.inf), wide.clip(*_FLOAT_RANGE), 0).astype(np.float32, copy=False)


def as_readings(estimate: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Estimates in the camera's type, kept clear of the values that have a meaning of their own."""
    if dtype.kind == "u":
        return np.rint(estimate).clip(1, BEYOND_RANGE - 1).astype(dtype)
    limits = np.finfo(np.float16 if dtype.itemsize == 2 else np.float32)
    return estimate.clip(float(limits.tiny), float(limits.max)).astype(dtype, copy=False)


def without(depth: np.ndarray, unwanted: np.ndarray) -> np.ndarray:
    """A copy with "no reading" at the unwanted pixels."""
    depth = depth.copy()
    np.copyto(depth, 0 if depth.dtype.kind == "u" else np.nan, where=unwanted, casting="unsafe")
    return depth
