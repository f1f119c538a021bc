"""What depth values mean (REP 117 and 118), for uint16 and for float."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType
from typing import Any

import cv2
import numpy as np

from dcnlar_ros.errors import InputError

Array = Any  # NumPy's, or torch's within a model: one definition serves both
MILLIMETRE = 0.001
MAX_SIDE = 8192
BEYOND_RANGE = 65535
_FLOAT_RANGE = (1e-30, 1e30)  # leaves float32 room for reciprocals and sums


def check_size(height: int, width: int) -> None:
    if not (0 < height <= MAX_SIDE and 0 < width <= MAX_SIDE):
        raise InputError(
            f"The frame is {width}x{height}, and each side must be 1 to {MAX_SIDE} pixels. Change its resolution."
        )


def unit_of(depth: np.ndarray, depth_scale: float = MILLIMETRE, float_depth_scale: float = 1.0) -> float:
    """The metres per unit. Whole numbers count steps of `depth_scale`, and floats are metres unless declared."""
    return depth_scale if _is_whole(depth) else float_depth_scale


def is_hole(depth: Array) -> Array:
    if _is_whole(depth):
        return depth == 0
    return ~(depth > 0) & (depth != -np.inf)


def distances(depth: Array) -> Array:
    """As float32 in the same unit, with 0 for holes and for readings that have no distance."""
    xp = _library(depth)
    if _is_whole(depth):
        counts = _unsigned(depth)
        return _cast(counts * (counts != BEYOND_RANGE), xp.float32)
    wide = _cast(depth, xp.promote_types(depth.dtype, xp.float32))
    return _cast(xp.where((depth > 0) & (depth < np.inf), wide.clip(*_FLOAT_RANGE), 0.0), xp.float32)


def merge(depth: Array, estimate: Array) -> Array:
    """Fills the holes and nothing else, keeping clear of the values that have a meaning of their own."""
    xp = _library(depth)
    if _is_whole(depth):
        counts = _unsigned(depth)
        return _stored(counts + (counts == 0) * xp.floor(estimate.clip(1, BEYOND_RANGE - 1) + 0.5), depth)
    limits = xp.finfo(xp.float16 if depth.dtype == xp.float16 else xp.float32)
    estimate = _cast(estimate.clip(float(limits.tiny), float(limits.max)), depth.dtype)
    return xp.where(is_hole(depth), estimate, depth)


def without(depth: np.ndarray, unwanted: np.ndarray) -> np.ndarray:
    """A copy with "no reading" at the unwanted pixels."""
    depth = depth.copy()
    np.copyto(depth, 0 if depth.dtype.kind == "u" else np.nan, where=unwanted, casting="unsafe")
    return depth


def nearest_fill(depth: np.ndarray) -> np.ndarray:
    """Of depth with 0 in holes and at least one reading."""
    holes = depth == 0
    _, labels = cv2.distanceTransformWithLabels(holes.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    return depth[~holes].take(labels - 1)


def _unsigned(depth: Array) -> Array:
    """torch has no arithmetic on uint16, so it gets the same bits as int16. float32 holds either exactly."""
    if isinstance(depth, np.ndarray):
        return depth
    return depth.float() % 2**16


def _stored(counts: Array, like: Array) -> Array:
    """The inverse of `_unsigned`."""
    if not isinstance(counts, np.ndarray):
        counts = (counts + 2**15) % 2**16 - 2**15
    return _cast(counts, like.dtype)


def _cast(array: Array, dtype: object) -> Array:
    return array.astype(dtype, copy=False) if isinstance(array, np.ndarray) else array.to(dtype)  # type: ignore[call-overload]


def _library(array: Array) -> ModuleType:
    return np if isinstance(array, np.ndarray) else import_module("torch")


def _is_whole(depth: Array) -> bool:
    return depth.dtype.kind == "u" if isinstance(depth, np.ndarray) else not depth.is_floating_point()
