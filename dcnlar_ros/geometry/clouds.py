"""Depth as points for a costmap."""

from __future__ import annotations

from functools import reduce

import numpy as np

from dcnlar_ros.depth import distances
from dcnlar_ros.geometry.camera_model import CameraModel


def nearest_points(depth: np.ndarray, unit: float, camera_model: CameraModel, cell: int) -> np.ndarray:
    """Nx3 float32 metres: the nearest point of each square of pixels, so that a cable survives the thinning.

    `cell` is at most 16, since a pixel's place in its square must fit in a byte.
    """
    readings, width = distances(depth), depth.shape[1]
    # Positive floats sort as their bits do. Taking 1 away puts holes last, and the lowest byte then notes the place.
    keys = readings.view(np.uint32) - np.uint32(1)
    keys &= np.uint32(0xFFFFFF00)
    if depth.shape[0] % cell or width % cell:
        keys = np.pad(keys, [(0, -side % cell) for side in depth.shape], constant_values=0xFFFFFF00)
    keys = reduce(np.minimum, [keys[row::cell] | np.uint32(row << 4) for row in range(cell)])
    keys = reduce(np.minimum, [keys[:, column::cell] | np.uint32(column) for column in range(cell)])

    rows, columns = np.ogrid[: len(keys), : keys.shape[1]]
    pixels = ((cell * rows + (keys >> 4 & 15)) * width + cell * columns + (keys & 15))[keys < 0xFFFFFF00]
    z = readings.take(pixels) * np.float32(unit)
    with np.errstate(all="ignore"):
        x, y = (z * ray.take(pixels) for ray in camera_model.rays())
        usable = np.isfinite(x + y + z) & (z > 0)
    points = np.stack([x, y, z], 1)
    return points if usable.all() else points[usable]
