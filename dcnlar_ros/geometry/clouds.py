"""Depth as points for costmaps, grasping and scanning."""

from __future__ import annotations

from functools import reduce

import cv2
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
_SAME_SURFACE, _OTHER_SURFACE = 0.01, 0.02  # between adjacent pixels, as shares of the depth


def nearest_points(depth: np.ndarray, unit: float, camera_model: CameraModel, cell: int) -> np.ndarray:
    """Nx3 float32 metres: the nearest point of each square of pixels, so that a cable survives the thinning."""
    readings = distances(depth)
    points, usable = _points_at(_nearest_of_each_square(readings, cell), readings, unit, camera_model)
    return np.stack([axis[usable] for axis in points], 1)


def clean_cloud(observation: Observation, result: Result, camera_model: CameraModel, cell: int) -> np.ndarray:
    """A POINT for each square of pixels: its nearest that is no stray, if it has such a one.

    A square without a distance is NaN, and its other fields are 0.
    """
    readings = distances(result.clean)
    pixels = _passing_over_strays(_nearest_of_each_square(readings, cell), readings, cell)
    points, usable = _points_at(pixels, readings, result.depth_scale, camera_model)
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


def _nearest_of_each_square(readings: np.ndarray, cell: int) -> np.ndarray:
    """Its index in the flattened image. `cell` is at most 16, since a place in a square must fit in a byte."""
    height, width = readings.shape
    # Positive floats sort as their bits do. Taking 1 away puts holes last, and the lowest byte then notes the place.
    keys = readings.view(np.uint32) - np.uint32(1)
    keys &= np.uint32(0xFFFFFF00)
    if height % cell or width % cell:
        keys = np.pad(keys, [(0, -side % cell) for side in readings.shape], constant_values=0xFFFFFF00)
    keys = reduce(np.minimum, [keys[row::cell] | np.uint32(row << 4) for row in range(cell)])
    keys = reduce(np.minimum, [keys[:, column::cell] | np.uint32(column) for column in range(cell)])

    rows, columns = np.ogrid[: len(keys), : keys.shape[1]]
    return (cell * rows + (keys >> 4 & 15)) * width + cell * columns + (keys & 15)


def _passing_over_strays(nearest: np.ndarray, readings: np.ndarray, cell: int) -> np.ndarray:
    """Taking the nearest favours whatever floats before a surface. So a stray gives way, if its square has more."""
    (height, width), padded = readings.shape, cv2.copyMakeBorder(readings, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    squares = np.flatnonzero(_is_stray(padded, *np.divmod(nearest, width)))
    rows, columns = (
        np.minimum(cell * square[:, None] + offset, side - 1)
        for square, offset, side in zip(
            np.divmod(squares, nearest.shape[1]), np.divmod(np.arange(cell * cell), cell), (height, width)
        )
    )
    depth = readings[rows, columns]
    depth[(depth == 0) | _is_stray(padded, rows, columns)] = np.inf
    has_more = np.flatnonzero(np.isfinite(depth).any(1))
    chosen = nearest.copy()
    chosen.put(squares[has_more], (rows * width + columns)[has_more, depth[has_more].argmin(1)])
    return chosen


def _is_stray(padded: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Whether a pixel is alone at its distance, or flies between a nearer and a farther neighbour."""
    width = padded.shape[1]
    pixels = (rows + 1) * width + columns + 1
    depth = padded.take(pixels)
    pairs = [(padded.take(pixels - step), padded.take(pixels + step)) for step in (1, width, width - 1, width + 1)]
    is_stray = reduce(np.minimum, [np.abs(each - depth) for pair in pairs for each in pair]) > _SAME_SURFACE * depth
    for pair in pairs[:2]:
        near, far = np.minimum(*pair), np.maximum(*pair)
        is_stray |= (near > 0) & (np.minimum(depth - near, far - depth) > _OTHER_SURFACE * depth)
    return is_stray


def _points_at(
    pixels: np.ndarray, readings: np.ndarray, unit: float, camera_model: CameraModel
) -> tuple[list[np.ndarray], np.ndarray]:
    """Their x, y and z in metres, and whether they have any."""
    with np.errstate(all="ignore"):
        z = readings.take(pixels) * np.float32(unit)
        x, y = (z * ray.take(pixels) for ray in camera_model.rays())
        return [x, y, z], np.isfinite(x + y + z) & (z > 0)
