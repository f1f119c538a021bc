"""Depth as points for costmaps, grasping and scanning."""

from __future__ import annotations

from functools import reduce

import numpy as np

from dcnlar_ros.depth import distances
from dcnlar_ros.geometry.camera_model import CameraModel
from dcnlar_ros.observation import Observation
from dcnlar_ros.result import Result

# PCL and RViz read colour as the bytes of a float named rgb: blue, green, red.
POINT = np.dtype(
    {
        "names": ["x", "y", "z", "rgb", "confidence", "source"],
        "formats": ["<f4", "<f4", "<f4", "<f4", "<f4", "u1"],
        "itemsize": 24,
    }
)
_NO_COLOUR = 128


def nearest_points(depth: np.ndarray, unit: float, camera_model: CameraModel, cell: int) -> np.ndarray:
    """Nx3 float32 metres: the nearest point of each square of pixels, so that a cable survives the thinning."""
    _, points, usable = _nearest_of_each_square(depth, unit, camera_model, cell)
    return np.stack([axis[usable] for axis in points], 1)


def clean_cloud(observation: Observation, result: Result, camera_model: CameraModel, cell: int) -> np.ndarray:
    """A POINT for each square of pixels: its nearest. One without a distance is NaN, and its other fields are 0."""
    pixels, points, usable = _nearest_of_each_square(result.clean, result.depth_scale, camera_model, cell)
    cloud = np.zeros(pixels.shape, POINT)
    for name, axis in zip("xyz", points):
        cloud[name] = np.where(usable, axis, np.float32(np.nan))
    cloud["confidence"] = result.clean_confidence(pixels) * usable
    cloud["source"] = result.source.take(pixels) * usable

    rgb = np.full((*pixels.shape, 3), _NO_COLOUR, np.uint8)
    if observation.rgb is not None:
        rgb = observation.rgb.reshape(-1, 3).take(pixels, axis=0)
    if observation.has_colour is not None:
        rgb[~observation.has_colour.take(pixels)] = _NO_COLOUR
    red, green, blue = (rgb[..., channel].astype(np.uint32) for channel in range(3))
    cloud["rgb"] = ((red << 16 | green << 8 | blue) * usable).view(np.float32)
    return cloud


def _nearest_of_each_square(
    depth: np.ndarray, unit: float, camera_model: CameraModel, cell: int
) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """Its index in the flattened image, its x, y and z in metres, and whether there is one.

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
    pixels = (cell * rows + (keys >> 4 & 15)) * width + cell * columns + (keys & 15)
    with np.errstate(all="ignore"):
        z = readings.take(pixels) * np.float32(unit)
        x, y = (z * ray.take(pixels) for ray in camera_model.rays())
        return pixels, [x, y, z], np.isfinite(x + y + z) & (z > 0)
