"""Brings colour into the depth camera's view. The depth itself never moves."""

from __future__ import annotations

import math

import cv2
import numpy as np

from dcnlar_ros.depth import distances, nearest_fill
from dcnlar_ros.errors import InputError
from dcnlar_ros.geometry.camera_model import CameraModel
from dcnlar_ros.geometry.warping import reproject, z_buffer

_LEAST_COVERED = 0.05


def register(
    depth: np.ndarray,
    unit: float,
    rgb: np.ndarray,
    models: tuple[CameraModel, CameraModel],
    transform: np.ndarray,
    stride: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Colour of the depth image's size, and where it is real. One sample serves `stride` pixels each way.

    `models` are the depth's and the colour's, and `transform` takes points from the first frame to the second.
    """
    (height, width), (depth_model, colour_model) = depth.shape, models
    cells = depth_model.resized(math.ceil(height / stride), math.ceil(width / stride), 1 / stride)
    metres = distances(depth[::stride, ::stride])
    if not metres.any():
        raise InputError("The depth frame has no readings to register colour with. Is the lens covered?")
    right, down = cells.rays()
    x, y, z = reproject(transform, right, down, nearest_fill(metres) * np.float32(unit))

    # Sampling straight from much finer colour would alias.
    shrink = 2 ** int(math.log2(np.clip(colour_model.fx / cells.fx / 1.5, 1, min(rgb.shape[:2]))))
    if shrink > 1:
        rgb = cv2.resize(rgb, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
        colour_model = colour_model.resized(rgb.shape[0], rgb.shape[1], 1 / shrink)
    with np.errstate(all="ignore"):
        columns, rows = colour_model.project(x, y)
    covered = (z > 0) & _is_in_view(x, y, colour_model)
    covered &= (
        (columns > -0.5) & (columns < colour_model.width - 0.5) & (rows > -0.5) & (rows < colour_model.height - 0.5)
    )
    if np.count_nonzero(covered) < _LEAST_COVERED * covered.size:
        raise InputError("The colour camera sees almost none of the depth's view. Check the transform between them.")
    covered[covered] = _unoccluded(
        x[covered], y[covered], z[covered], cells.fx, float(np.linalg.norm(transform[:3, 3]))
    )

    colour = cv2.remap(rgb, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    colour, mask = (
        cv2.resize(each, None, fx=stride, fy=stride, interpolation=cv2.INTER_NEAREST_EXACT)[:height, :width]
        for each in (cv2.copyTo(colour, covered.view(np.uint8)), covered.view(np.uint8))
    )
    return colour, mask.view(bool)


def _is_in_view(x: np.ndarray, y: np.ndarray, model: CameraModel) -> np.ndarray:
    """Far outside the view a distortion model folds back, and would put such rays inside the image."""
    rays = model.resized(math.ceil(model.height / 8), math.ceil(model.width / 8), 1 / 8).rays()
    widest = np.fmax.reduce(rays[0] ** 2 + rays[1] ** 2, axis=None, initial=0)
    return x * x + y * y < min(1.1 * widest + 0.01, 9)


def _unoccluded(x: np.ndarray, y: np.ndarray, z: np.ndarray, focal: float, baseline: float) -> np.ndarray:
    """A z-buffer in the colour camera's view, with bins a little wider than the cells so that a surface fills all."""
    focal = min(0.8 * focal, 2000 / (float(np.ptp(x) + np.ptp(y)) + 1e-6))  # bounds its size
    columns, rows = (((each - each.min()) * focal).astype(np.int64) for each in (x, y))
    bins, parallax = rows * (columns.max() + 1) + columns, np.float32(focal * baseline) / z
    nearest = -z_buffer(bins, -parallax, int(bins.max()) + 1, 0)
    return nearest[bins] - parallax < 1  # neighbours on a slope share a bin too
