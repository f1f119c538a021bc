"""Nav2's voxel layer and STVL in NumPy, as far as a depth camera's clouds need them. They take Nav2's parameters.

Points are in metres, with x ahead, y to the left and z up. Unknown cells count as free.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import yaml

CELL = 0.05
CORNER, SHAPE = np.array([-1.0, -3.0]), (150, 120)  # the map holds every course
Clouds = Mapping[str, np.ndarray]  # Nx3, by topic


def shipped_layer(file: str) -> dict:
    parameters = yaml.safe_load((Path(__file__).parents[1] / "config" / file).read_text())
    (layer,) = parameters["local_costmap"]["local_costmap"]["ros__parameters"].values()
    return layer


def cell_centres() -> np.ndarray:
    return CORNER + CELL * (np.moveaxis(np.indices(SHAPE), 0, -1) + 0.5)


class VoxelLayer:
    """A mark stays until a ray passes through its voxel."""

    def __init__(self, parameters: Mapping) -> None:
        self._parameters = parameters
        self._corner = np.array([*CORNER, parameters["origin_z"]])
        self._size = np.array([CELL, CELL, parameters["z_resolution"]])
        self._voxels = np.zeros((*SHAPE, parameters["z_voxels"]), bool)

    def update(self, clouds: Clouds, origin: np.ndarray, stamp: float) -> np.ndarray:
        """The cells that are obstacles now."""
        for source, points in _observations(self._parameters, "clearing", clouds):
            self._clear(origin, points, source["raytrace_max_range"])
        for source, points in _observations(self._parameters, "marking", clouds):
            points = points[np.linalg.norm(points - origin, axis=1) < source["obstacle_max_range"]]
            self._voxels[_inside((points - self._corner) / self._size, self._voxels.shape)] = True
        return self._voxels.sum(2) > self._parameters["mark_threshold"]

    def _clear(self, origin: np.ndarray, points: np.ndarray, reach: float) -> None:
        """Rays end two cells short of their points or at the map's edge, and run from voxel to voxel by Bresenham."""
        shape, start, rays = np.array(self._voxels.shape), (origin - self._corner) / self._size, points - origin
        rays = rays * (1 - 2 * CELL / np.linalg.norm(rays, axis=1, keepdims=True)).clip(0) / self._size
        with np.errstate(divide="ignore"):
            to_edge = (np.where(rays > 0, shape - start, start) / np.abs(rays)).min(1, keepdims=True)
        ends = np.unique(np.ravel_multi_index(_inside(start + rays * np.minimum(1, to_edge - 1e-5), shape), shape))
        start = start.astype(int)
        spans = np.column_stack(np.unravel_index(ends, shape)) - start
        longest = np.abs(spans).max(1).clip(1)
        steps = (longest * np.minimum(1, reach / CELL / np.linalg.norm(spans, axis=1).clip(1))).astype(int)
        ray, step = np.nonzero(np.arange(steps.max(initial=0) + 1) <= steps[:, None])
        span, length = spans[ray].T, longest[ray]
        self._voxels[tuple(start[:, None] + np.sign(span) * ((length // 2 + step * np.abs(span)) // length))] = False


class DecayingLayer:
    """STVL with linear decay and no clearing: a mark stays for a fixed time."""

    def __init__(self, parameters: Mapping) -> None:
        self._parameters, self._marked = parameters, np.full(SHAPE, -np.inf)

    def update(self, clouds: Clouds, origin: np.ndarray, stamp: float) -> np.ndarray:
        for source, points in _observations(self._parameters, "marking", clouds):
            points = points[np.linalg.norm(points - origin, axis=1) <= source["obstacle_range"]]
            self._marked[_inside((points[:, :2] - CORNER) / CELL, SHAPE)] = stamp
        return stamp - self._marked <= self._parameters["voxel_decay"]


def _observations(layer: Mapping, use: str, clouds: Clouds) -> list[tuple[Mapping, np.ndarray]]:
    """Each source of this use, and its points within its band of height."""
    observations = []
    for source in (layer[name] for name in layer["observation_sources"].split() if layer[name][use]):
        points = clouds[source["topic"]]
        in_band = (points[:, 2] >= source["min_obstacle_height"]) & (points[:, 2] <= source["max_obstacle_height"])
        observations.append((source, points[in_band]))
    return observations


def _inside(places: np.ndarray, shape: tuple[int, ...] | np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(places[((places >= 0) & (places < shape)).all(1)].astype(int).T)
