"""Readings of earlier frames, one for each cell of the view, and the rules by which they are forgotten."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from dcnlar_ros.depth import distances, is_hole
from dcnlar_ros.geometry.camera_model import CameraModel
from dcnlar_ros.geometry.warping import warp_forward
from dcnlar_ros.models.grid import grid_stride
from dcnlar_ros.observation import Observation
from dcnlar_ros.result import Result

_SAME_SURFACE = 0.05  # as a share of the depth
_MAX_CONTRAST, _COLOUR_NOISE = 0.12, 5  # within one surface: a share of the brightness, and levels of 255
_MAX_CONTRADICTED = 0.3  # of the cells around one that is kept
_LEAST_AGREEING = 0.5  # of the readings that memory foresaw, if the motion is right
_MAX_STILL_CHANGE = 0.005  # the share of a still view that may change, in patches
_MAX_STILL_DRIFT, _PARTS = 0.0015, (4, 3)  # as a share of the depth, in these parts of the view
_REACH = 0.1  # as a share of the width: more than the shadow that a thing casts in the depth image
_LEAST_PATCH = np.ones((5, 5), np.uint8)  # of new readings that are believed at first sight
_ADJACENT, _PAIR = np.ones((3, 3), np.uint8), np.ones((2, 2), np.uint8)


@dataclass(frozen=True, eq=False)
class Present:
    """What memory is held against. Distances are float32 in the frame's own unit, and 0 where there is none."""

    model: CameraModel
    readings: np.ndarray  # of each pixel, without the rejected ones
    stride: int
    cell_model: CameraModel  # this and the rest are of cells
    depth: np.ndarray  # one reading of each
    trusted: np.ndarray  # the same, or a trusted estimate
    is_hole: np.ndarray  # where there is neither, and no reading out of range
    colour: np.ndarray  # RGBA, with an alpha of 0 where there is no colour
    grey: np.ndarray | None

    @classmethod
    def of(cls, observation: Observation, result: Result) -> Present:
        height, width = observation.depth.shape
        stride, model = grid_stride(height, width), observation.camera_model or CameraModel(height, width, 1, 1, 0, 0)
        readings, cells = distances(result.clean), np.s_[::stride, ::stride]
        trusted, holes = readings[cells].copy(), is_hole(result.clean[cells])
        np.copyto(readings, 0, where=result.filled)
        cell_model = model.resized(trusted.shape[0], trusted.shape[1], 1 / stride)

        colour, grey = np.zeros((*trusted.shape, 4), np.uint8), None
        if observation.rgb is not None:
            rgb = np.asarray(observation.rgb)
            rgb = cv2.copyMakeBorder(rgb, 0, -height % stride, 0, -width % stride, cv2.BORDER_REPLICATE)
            rgb = cv2.resize(rgb, trusted.shape[::-1], interpolation=cv2.INTER_AREA)
            colour, grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
            if observation.has_colour is not None:
                colour[..., 3] *= np.asarray(observation.has_colour, bool)[cells]
        return cls(model, readings, stride, cell_model, readings[cells].copy(), trusted, holes, colour, grey)


@dataclass(frozen=True, eq=False)
class Memory:
    depth: np.ndarray  # 0 where nothing is known
    rays: tuple[np.ndarray, np.ndarray]
    colour: np.ndarray  # HxWx4 bytes, as it was when measured. The last is 0 where there was none
    seconds_left: np.ndarray

    @classmethod
    def empty(cls, height: int, width: int) -> Memory:
        zeros = np.zeros((height, width), np.float32)
        return cls(zeros, (zeros, zeros), np.zeros((height, width, 4), np.uint8), zeros)

    def moved(self, motion: np.ndarray, model: CameraModel) -> Memory:
        origin, x, y, depth = warp_forward(motion, model, *self.rays, self.depth)
        colour = self.colour.view(np.uint32).take(origin)[..., None].view(np.uint8)
        return Memory(depth, (x, y), colour, self.seconds_left.take(origin))

    def aged(self, seconds: float) -> Memory:
        return replace(self, seconds_left=self.seconds_left - np.float32(seconds))

    def fits(self, now: Present) -> bool:
        """Whether this is still the same scene, seen from where we think."""
        foreseen = np.count_nonzero((self.depth > 0) & (now.depth > 0))
        return bool(np.count_nonzero(self._agrees_with(now.depth)) >= _LEAST_AGREEING * foreseen)

    def shows_camera_at_rest(self, now: Present) -> bool:
        """By depth alone: most parts of the view have come no nearer and gone no further."""
        agrees = self._agrees_with(now.depth)
        change = np.divide(self.depth - now.depth, now.depth, out=np.zeros_like(now.depth), where=agrees)
        change, share = (
            cv2.resize(each, _PARTS, interpolation=cv2.INTER_AREA) for each in (change, agrees.astype(np.float32))
        )
        return bool(share.any() and np.median(np.abs(change[share > 0]) / share[share > 0]) < _MAX_STILL_DRIFT)

    def shows_scene_at_rest(self, now: Present) -> bool:
        """Edges flicker even then, but in thin lines."""
        changed = cv2.erode(self._unforeseen(now), _PAIR)
        return bool(cv2.countNonZero(changed) <= _MAX_STILL_CHANGE * np.count_nonzero(now.depth > 0))

    def recall(self, now: Present) -> np.ndarray:
        """The depth that the present frame does not contradict, and 0 elsewhere."""
        is_alive = (self.depth > 0) & (self.seconds_left >= 0)
        is_kept = is_alive & (now.is_hole | self._agrees_with(now.trusted))

        has_colour = (self.colour & now.colour)[..., 3] > 0
        differs = is_alive & has_colour & _differ(self.colour, now.colour)
        # By chance, some cells of a thing that has gone have the colour of what was behind it.
        is_kept &= ~differs & (_count(differs, 5) <= cv2.convertScaleAbs(_count(is_alive, 5), alpha=_MAX_CONTRADICTED))

        if (is_kept & ~has_colour).any():
            # Only the readings around can show that something has moved: a line of them that nothing foresaw.
            reach = 2 * math.ceil(_REACH * self.depth.shape[1] / 2) + 1
            is_kept &= has_colour | (_count(self._unforeseen(now), reach) < reach / 2)
        return self.depth * is_kept

    def updated(self, now: Present, steady: np.ndarray, recalled: np.ndarray, seconds: float) -> Memory:
        """With the present's `steady` readings, to be kept for `seconds`, and what was `recalled` between them."""
        # A false match comes and goes, and must not linger. So a small new thing has to be seen a second time.
        is_new = self._unforeseen(now)
        is_believed = cv2.morphologyEx(is_new, cv2.MORPH_OPEN, _LEAST_PATCH) == is_new
        is_measured = (now.depth > 0).view(np.uint8)

        def overlaid(new: np.ndarray, old: np.ndarray) -> np.ndarray:
            return cv2.copyTo(new, is_measured, old.copy())

        right, down = map(overlaid, now.cell_model.rays(), self.rays)
        return Memory(
            overlaid(steady[:: now.stride, :: now.stride], recalled),
            (right, down),
            overlaid(now.colour, self.colour),
            overlaid(is_believed * np.float32(seconds), self.seconds_left),
        )

    def _agrees_with(self, depth: np.ndarray) -> np.ndarray:
        return cv2.absdiff(self.depth, depth) < _SAME_SURFACE * depth

    def _unforeseen(self, now: Present) -> np.ndarray:
        return ((now.depth > 0) & ~self._agrees_with(now.depth)).view(np.uint8)


def _count(mask: np.ndarray, side: int) -> np.ndarray:
    """In the square around each cell, up to 255."""
    return cv2.boxFilter(mask.view(np.uint8), -1, (side, side), normalize=False)


def _differ(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """A point lies anywhere in its cell, so more is allowed where the colour changes from cell to cell."""
    slope = cv2.morphologyEx(new, cv2.MORPH_GRADIENT, _ADJACENT)
    tolerance = cv2.addWeighted(new, _MAX_CONTRAST, slope, 0.3, _COLOUR_NOISE)
    return cv2.subtract(cv2.absdiff(old, new), tolerance).view(np.uint32)[..., 0] > 0
