"""Moves depth from one camera's view to another's. A transform is 4x4, from the first frame to the second."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np
import torch

from dcnlar_ros.depth import distances
from dcnlar_ros.geometry.camera_model import CameraModel

_SHOWS_THROUGH = 1.05  # a point this far behind those on both sides of it is seen through a crack
_EMPTY = 0x7F800000 << 32  # the key of a point at infinity


class Warped(NamedTuple):
    """For each pixel of the new view, the point that shows there."""

    origin: np.ndarray  # its index in the flattened old view
    x: np.ndarray  # its exact ray: rounding to pixels at each frame would add up to a drift
    y: np.ndarray
    z: np.ndarray  # 0 where there is none


def reproject(
    transform: np.ndarray, right: np.ndarray, down: np.ndarray, depth: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points that are given as rays and depths, as rays (x, y) and depths z in the other frame."""
    with np.errstate(all="ignore"):
        x, y, z = ((a * right + b * down + c) * depth + shift for a, b, c, shift in transform[:3].tolist())
        return x / z, y / z, z


def z_buffer(bins: np.ndarray, keys: np.ndarray, size: int, empty: float) -> np.ndarray:
    """The least key of each bin. NumPy's own `minimum.at` is slow before 1.25."""
    buffer = np.full(size, empty, keys.dtype)
    torch.from_numpy(buffer).scatter_reduce_(0, torch.from_numpy(bins), torch.from_numpy(keys), "amin")
    return buffer


def warp_forward(
    transform: np.ndarray, model: CameraModel, right: np.ndarray, down: np.ndarray, depth: np.ndarray
) -> Warped:
    """Takes one point for each pixel, with a depth of 0 for none. The nearest wins, and cracks are closed."""
    height, width = depth.shape
    x, y, z = reproject(transform, right, down, depth)
    with np.errstate(all="ignore"):
        columns, rows = map(np.rint, model.project(x, y))
        lands = (depth > 0) & (z > 0) & (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        points = np.flatnonzero(lands)
        bins = (rows * width + columns).take(points).astype(np.int64)
    # Positive floats sort as their bits do, so one key holds both a depth and the point that has it.
    keys = z.take(points).view(np.int32).astype(np.int64) << 32 | points
    keys = z_buffer(bins, keys, depth.size, _EMPTY).reshape(height, width)

    closed = _closed(keys)
    cracks = _depth_in(keys) > _SHOWS_THROUGH * _depth_in(closed)
    np.copyto(keys, closed, where=cracks)
    origin = keys & 0xFFFFFFFF
    x, y, z = x.take(origin), y.take(origin), z.take(origin)
    z[keys == _EMPTY] = 0
    for ray, own in zip((x, y), model.rays()):
        np.copyto(ray, own, where=cracks)
    return Warped(origin, x, y, z)


def warp_backward(transform: np.ndarray, model: CameraModel, old: np.ndarray, new: np.ndarray, step: int) -> np.ndarray:
    """The `old` distances as the new view has them. The flow comes from every `step`th pixel of its dense depth."""
    depth = distances(new[step // 2 :: step, step // 2 :: step])
    depth = cv2.copyMakeBorder(depth, 0, 1, 0, 1, cv2.BORDER_REPLICATE)  # the last samples may lie outside
    right, down = model.resized(depth.shape[0], depth.shape[1], 1 / step).rays()
    x, y, z = reproject(np.linalg.inv(transform), right, down, depth)
    with np.errstate(all="ignore"):
        planes = (*model.project(x, y), depth / z)
    columns, rows, ratio = (
        cv2.resize(cv2.patchNaNs(plane, -1), None, fx=step, fy=step)[: model.height, : model.width] for plane in planes
    )
    return cv2.multiply(cv2.remap(old, columns, rows, cv2.INTER_LINEAR), ratio)


def _depth_in(keys: np.ndarray) -> np.ndarray:
    return (keys >> 32).astype(np.int32).view(np.float32)


def _closed(keys: np.ndarray) -> np.ndarray:
    """A morphological closing with a 2x2 square: it fills gaps of one pixel, and widens nothing."""
    keys = np.pad(keys, 1, constant_values=_EMPTY)
    for extreme in (np.minimum, np.maximum):
        keys = extreme(keys[1:], keys[:-1])
        keys = extreme(keys[:, 1:], keys[:, :-1])
    return keys
