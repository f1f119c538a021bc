"""The classical fills. Each takes and returns depth with 0 in holes, in any unit."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from dcnlar_ros.depth import nearest_fill

Fill = Callable[[np.ndarray, np.ndarray | None], np.ndarray]
SMOOTHER = "Fast global smoother"


def telea(depth: np.ndarray, rgb: np.ndarray | None = None) -> np.ndarray:
    return _in_16_bits(lambda whole: cv2.inpaint(whole, (whole == 0).view(np.uint8), 3, cv2.INPAINT_TELEA), depth)


def fast_global_smoother(depth: np.ndarray, rgb: np.ndarray | None) -> np.ndarray:
    """Smooths the readings and their mask along the colour image, and divides one by the other."""
    guide = np.zeros(depth.shape, np.uint8) if rgb is None else np.ascontiguousarray(rgb)
    smoother = cv2.ximgproc.createFastGlobalSmootherFilter(guide, 30, 8)  # type: ignore[attr-defined,unused-ignore]
    total, weight = (smoother.filter(each.astype(np.float32)) for each in (depth, depth > 0))
    estimate = np.divide(total, weight, out=np.zeros_like(total), where=weight > 1e-20)
    return np.where(depth > 0, depth, estimate)


def installed() -> tuple[dict[str, Fill], list[str]]:
    """The fills that can run here, and a note for each that cannot."""
    fills: dict[str, Fill] = {"Nearest fill": lambda depth, rgb: nearest_fill(depth), "Telea": telea}
    notes = []
    if hasattr(cv2, "ximgproc"):
        fills[SMOOTHER] = fast_global_smoother
    else:
        notes.append("The fast global smoother is left out: it needs OpenCV's contrib build.")
    try:
        from dcnlar_ros.evaluation.realsense import HoleFilling
    except ImportError:
        notes.append("RealSense's hole filling and filter chain are left out: they need pyrealsense2.")
    else:
        hole_filling = HoleFilling()
        fills["RealSense hole filling"] = lambda depth, rgb: _in_16_bits(hole_filling, depth)
    return fills, notes


def _in_16_bits(fill: Callable[[np.ndarray], np.ndarray], depth: np.ndarray) -> np.ndarray:
    """For fills that assume whole grey levels."""
    if depth.dtype == np.uint16:
        return fill(np.ascontiguousarray(depth))
    unit = float(depth.max()) / 60_000
    return np.where(depth > 0, depth, unit * fill(np.ceil(depth / unit).astype(np.uint16)))
