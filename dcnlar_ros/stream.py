"""Frames in order: complete, track, warp, fuse."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcnlar_ros.completer import Completer
from dcnlar_ros.depth import BEYOND_RANGE, distances
from dcnlar_ros.errors import InputError
from dcnlar_ros.geometry.camera_model import CameraModel
from dcnlar_ros.geometry.tracking import STILL, View, track
from dcnlar_ros.geometry.warping import warp_backward
from dcnlar_ros.memory import Memory, Present
from dcnlar_ros.observation import Observation
from dcnlar_ros.result import Fused, Result, cells_to_pixels
from dcnlar_ros.steadying import NEW_WEIGHT, steadied

MEMORY = 1.0  # seconds
_NEARER = 0.9  # than in the frame before, as a ratio
_LEAST_SIDE = 16  # pixels; a smaller frame shows no motion


class Stream:
    """Completes the frames of one camera, in order. Their `clean` depth is steadied, and remembers readings.

    `intrinsics` are fx, fy, cx and cy in pixels. `memory` is how many seconds a reading is kept for.
    The other arguments are `Completer`'s.
    """

    def __init__(
        self,
        intrinsics: Sequence[float],
        memory: float = MEMORY,
        method: str = "auto",
        weights: str | os.PathLike[str] | None = None,
        device: str = "auto",
        **options: Any,
    ) -> None:
        self._intrinsics, self._fusion = _checked_intrinsics(intrinsics), Fusion(memory)
        self.completer = Completer(method, weights, device, **options)

    def __call__(
        self,
        depth: np.ndarray,
        rgb: np.ndarray | None = None,
        *,
        stamp: float | None = None,
        pose: np.ndarray | None = None,
        depth_scale: float | None = None,
        has_colour: np.ndarray | None = None,
    ) -> Result:
        """`stamp` is in seconds, and by default now. `pose` is 4x4 in metres, from the optical frame to the world."""
        stamp, pose = time.monotonic() if stamp is None else _checked_stamp(stamp), _checked_pose(pose)
        result = self.completer(depth, rgb, depth_scale=depth_scale, has_colour=has_colour)
        depth = np.asarray(depth)
        model = CameraModel(depth.shape[0], depth.shape[1], *self._intrinsics)
        return self._fusion.fuse(Observation(depth, result.depth_scale, rgb, has_colour, model, stamp, pose), result)


@dataclass(frozen=True, eq=False)
class _Past:
    """All that is kept of earlier frames. Depth is float32, in the frames' own unit."""

    form: tuple[object, ...]  # what must stay the same for any of it to hold
    stamp: float
    pose: np.ndarray | None
    view: View | None
    memory: Memory
    steady: np.ndarray  # the running mean of each pixel
    raw: np.ndarray  # the last frame, in its own type


class Fusion:
    """The part of a stream that depends on earlier frames."""

    def __init__(self, memory: float = MEMORY) -> None:
        if not 0 <= memory < math.inf:
            raise InputError(f"memory is {memory}. Give the seconds for which to keep a reading, or 0 for none.")
        self._seconds = memory
        self._past: _Past | None = None

    def fuse(self, observation: Observation, result: Result) -> Result:
        """Takes a completed frame. Without a camera model, it remembers only while the camera is at rest."""
        past, self._past = self._past, None
        stamp, shape = observation.stamp, observation.depth.shape
        if result.method is None or stamp is None or not self._seconds or min(shape) < _LEAST_SIDE:
            return result
        form = shape, observation.depth.dtype, observation.unit, observation.camera_model
        if past and (past.form != form or not 0 < stamp - past.stamp <= self._seconds):
            past = None
        result = _sparing_what_comes_nearer(result, past.raw) if past else result
        now = Present.of(observation, result)

        memory, steady, view = Memory.empty(*now.depth.shape), now.readings, None
        if past:
            elapsed = stamp - past.stamp
            motion, view = _track(past, now, observation)
            if warped := _warp(past, motion, now, result):
                memory, expected = warped
                memory = memory.aged(elapsed)
                steady = steadied(now.readings, expected, 2 * now.stride, max(NEW_WEIGHT, elapsed / self._seconds))

        recalled = memory.recall(now)
        memory = memory.updated(now, steady, recalled, self._seconds)
        recalled = cells_to_pixels(recalled, now.stride, shape)
        remembered = (recalled > 0) & (result.filled | result.rejected)
        np.copyto(steady, recalled, where=remembered)

        if view is None and now.grey is not None:
            view = View(now.grey, now.colour[..., 3] > 0, memory.depth)
        self._past = _Past(form, stamp, observation.pose, view, memory, steady, observation.depth.copy())
        return replace(result, fused=Fused(_overlaid(result.clean, steady), remembered))


def _sparing_what_comes_nearer(result: Result, before: np.ndarray) -> Result:
    """A moving thing's leading edge looks like a false match, but must not show late. It takes more doubt to reject."""
    if result.cells is None:
        return result
    pixels = np.flatnonzero(result.rejected)
    is_nearer = distances(result.depth.take(pixels)) < _NEARER * distances(before.take(pixels))
    outlier = result.cells.outlier[result.cells.indices(pixels, before.shape[1])]
    return replace(result, spared=pixels[is_nearer & (outlier < (1 + result.cells.outlier_threshold) / 2)])


def _track(past: _Past, now: Present, observation: Observation) -> tuple[np.ndarray | None, View | None]:
    """The motion since the last frame, if it is known, and that frame's view if it serves again."""
    if past.pose is not None and observation.pose is not None:
        motion = np.linalg.solve(observation.pose, past.pose)
        motion[:3, 3] /= observation.unit
        return STILL if np.array_equal(past.pose, observation.pose) else motion, None
    if past.view is None or now.grey is None:
        return None, None
    return track(past.view, now.grey, now.cell_model if observation.camera_model else None)


def _warp(past: _Past, motion: np.ndarray | None, now: Present, result: Result) -> tuple[Memory, np.ndarray] | None:
    """The memory and the running means in the present view, or None if they do not belong there."""
    memory, expected = past.memory, past.steady
    if motion is None:
        if not memory.shows_camera_at_rest(now):
            return None
        if not memory.shows_scene_at_rest(now):  # nothing could tell which readings have left
            memory = memory.aged(math.inf)
    elif motion is not STILL:
        memory = memory.moved(motion, now.cell_model)
        expected = warp_backward(motion, now.model, expected, result.depth, 2 * now.stride)
    return (memory, expected) if memory.fits(now) else None


def _overlaid(depth: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """A copy with these distances wherever they are above 0. None becomes a value that has a meaning of its own."""
    if depth.dtype.kind == "u":
        stored = distances.clip(0.5, BEYOND_RANGE - 1) + np.float32(0.5)
    else:
        stored = np.minimum(distances, np.finfo(depth.dtype).max) if depth.itemsize < 4 else distances
    depth = depth.copy()
    np.copyto(depth, stored, where=distances > 0, casting="unsafe")
    return depth


def _checked_intrinsics(intrinsics: Sequence[float]) -> tuple[float, float, float, float]:
    numbers = _as_numbers(intrinsics, (4,))
    if numbers is None or min(numbers[:2]) <= 0:
        raise InputError(f"The intrinsics are {intrinsics!r}. Give (fx, fy, cx, cy) in pixels, with fx and fy above 0.")
    return tuple(numbers.tolist())


def _checked_stamp(stamp: float) -> float:
    number = _as_numbers(stamp, ())
    if number is None:
        raise InputError(f"The stamp is {stamp!r}. Give the frame's time as a number of seconds.")
    return float(number)


def _checked_pose(pose: np.ndarray | None) -> np.ndarray | None:
    if pose is None:
        return None
    matrix = _as_numbers(pose, (4, 4))
    if matrix is not None:
        rotation = matrix[:3, :3]
        is_rotation = np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01) and np.linalg.det(rotation) > 0
        if is_rotation and np.allclose(matrix[3], [0, 0, 0, 1]):
            return matrix
    raise InputError("The pose is no rigid motion. Give a 4x4 matrix [[R, t], [0, 1]] from the camera to the world.")


def _as_numbers(value: object, shape: tuple[int, ...]) -> np.ndarray | None:
    """A copy, since the caller may use its array again."""
    try:
        numbers = np.array(value, float)
    except (TypeError, ValueError):
        return None
    return numbers if numbers.shape == shape and np.isfinite(numbers).all() else None
