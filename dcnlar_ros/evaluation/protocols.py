"""Ways to turn a frame into a test: what a method is given, and which pixels count."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

if TYPE_CHECKING:  # the command line reads PROTOCOLS before it has time for torch
    from dcnlar_ros.completer import Completer, Result

PROTOCOLS = {
    "truth": "the real holes, wherever the truth is known",
    "hidden": "readings hidden under the frame's mirrored holes and 60 discs",
    "500": "all pixels of a 304x228 crop, given 500 of them",
    "500-wide": "all pixels of a 320x224 crop, given 500 of them",
}
_SMALL_FRAME = 200 * 150  # pixels; discs of the full size would hide nearly all of a smaller one


class Trial(NamedTuple):
    depth: np.ndarray  # 0 in holes
    rgb: np.ndarray | None
    truth: np.ndarray
    scored: np.ndarray
    has_colour: np.ndarray | None = None

    def completed_by(self, completer: Completer) -> Result:
        return completer(self.depth, self.rgb, has_colour=self.has_colour)


def real_holes(depth: np.ndarray, rgb: np.ndarray | None, truth: np.ndarray) -> Trial:
    """The camera's own holes, wherever the truth is known."""
    return Trial(depth, rgb, truth, (depth == 0) & (truth > 0))


def hidden_pixels(depth: np.ndarray, rgb: np.ndarray | None, rng: np.random.Generator) -> Trial:
    """Readings hidden under the frame's own holes, mirrored, and under 60 discs."""
    hidden = np.ascontiguousarray(depth[:, ::-1] == 0, np.uint8)
    shrink = 1 if depth.size >= _SMALL_FRAME else math.sqrt(depth.size / (320 * 240))
    for row, column, radius in rng.integers([0, 0, 5], [*depth.shape, 25], (60, 3)).tolist():
        cv2.circle(hidden, (column, row), round(shrink * radius), (1,), -1)
    return real_holes(depth * (hidden == 0), rgb, depth)


def sparse_samples(
    truth: np.ndarray, rgb: np.ndarray | None, rng: np.random.Generator, crop: tuple[int, int] = (228, 304)
) -> Trial:
    """The papers' protocol: 500 readings in the centre of a 320x240 frame, and every pixel scored."""
    top, left = (truth.shape[0] - crop[0]) // 2, (truth.shape[1] - crop[1]) // 2
    window = np.s_[top : top + crop[0], left : left + crop[1]]
    truth = truth[window]
    known = np.flatnonzero(truth)
    kept = rng.choice(known, min(500, known.size), replace=False)
    depth = np.zeros_like(truth)
    depth.flat[kept] = truth.flat[kept]
    return Trial(depth, None if rgb is None else rgb[window], truth, truth > 0)
