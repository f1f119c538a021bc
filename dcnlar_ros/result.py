"""What completing a frame gives. Its images are computed when they are first asked for."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import cv2
import numpy as np

from dcnlar_ros.depth import distances, is_hole, without

TRUST_THRESHOLD = 0.9
NOTHING, MEASURED, REMEMBERED, ESTIMATED = range(4)  # the values of `source`
REMEMBERED_CONFIDENCE = 0.85  # about how often a remembered reading agrees with later ones


def cells_to_pixels(cells: np.ndarray, stride: int, shape: tuple[int, ...]) -> np.ndarray:
    pixels = cv2.resize(cells, None, fx=stride, fy=stride, interpolation=cv2.INTER_NEAREST_EXACT)
    return pixels[: shape[0], : shape[1]]


class Cells(NamedTuple):
    """What the network says of each cell of the working grid."""

    confidence: np.ndarray  # the probability that the estimate is right
    outlier: np.ndarray  # the probability that the reading is wrong
    outlier_threshold: float
    stride: int

    def at_pixels(self, cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        return cells_to_pixels(cells, self.stride, shape)

    def indices(self, pixels: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
        """The rows and columns of the cells that hold these flat indices."""
        return tuple(each // self.stride for each in np.divmod(pixels, width))


class Fused(NamedTuple):
    """What a stream makes of a frame and those before it."""

    clean: np.ndarray
    remembered: np.ndarray  # True where `clean` is a reading of an earlier frame


@dataclass(frozen=True, eq=False)
class Result:
    depth: np.ndarray  # dense, with the shape, type and unit of the input
    filled: np.ndarray  # True at estimates
    method: str | None  # None if the frame passed through unfilled
    depth_scale: float  # metres per unit of `depth`
    trust_threshold: float
    cells: Cells | None = None
    fused: Fused | None = None
    spared: np.ndarray | None = None  # the flat indices of readings that a stream keeps, though they are doubted

    @classmethod
    def unfilled(cls, depth: np.ndarray, unit: float) -> Result:
        holes = is_hole(depth)
        return cls(without(depth, holes), np.zeros_like(holes), None, unit, TRUST_THRESHOLD)

    @cached_property
    def confidence(self) -> np.ndarray:
        """float32: the probability of being within 5% of the truth; 1 at readings."""
        if self.cells is None:
            return (~is_hole(self.depth)).astype(np.float32)
        return np.maximum(self.cells.at_pixels(self.cells.confidence, self.depth.shape), ~self.filled, dtype=np.float32)

    @cached_property
    def trusted(self) -> np.ndarray:
        """As `depth`, but with "no reading" in place of unsure estimates."""
        if self.cells is None:
            return self.depth.copy()
        unsure = self.cells.at_pixels((self.cells.confidence < self.trust_threshold).view(np.uint8), self.depth.shape)
        return without(self.depth, self.filled & unsure.view(bool))

    @cached_property
    def rejected(self) -> np.ndarray:
        """True at readings that are judged wrong."""
        if self.cells is None:
            return np.zeros_like(self.filled)
        if self.cells.outlier_threshold >= 1:
            _say_that_nothing_is_rejected(self.method)
        is_outlier = (self.cells.outlier > self.cells.outlier_threshold).view(np.uint8)
        rejected = self.cells.at_pixels(is_outlier, self.depth.shape).view(bool) & ~self.filled
        rejected[rejected] = distances(self.depth[rejected]) > 0
        if self.spared is not None:
            rejected.put(self.spared, False)
        return rejected

    @cached_property
    def clean(self) -> np.ndarray:
        """As `trusted`, without the rejected readings. No estimate beside one is trusted, so none takes its place.

        A stream also steadies the readings, and puts those that it remembers in the holes.
        """
        return self.fused.clean if self.fused else without(self.trusted, self.rejected)

    @cached_property
    def source(self) -> np.ndarray:
        """uint8, for each pixel of `clean`: 0 nothing, 1 measured, 2 remembered, 3 estimated."""
        source = (MEASURED + (ESTIMATED - MEASURED) * self.filled.view(np.uint8)) * ~is_hole(self.clean)
        if self.fused:
            source[self.fused.remembered] = REMEMBERED
        return source

    def clean_confidence(self, pixels: np.ndarray) -> np.ndarray:
        """The probability that `clean` is within 5% of the truth, at these indices of the flattened image."""
        measured, estimated = np.ones(1), np.zeros(1)
        if self.cells:
            cells = self.cells.indices(pixels, self.depth.shape[1])
            estimated = self.cells.confidence[cells]
            measured = 1 - self.cells.outlier[cells] if self.cells.outlier_threshold < 1 else measured
        by_source = [np.zeros(1), measured, np.array(REMEMBERED_CONFIDENCE), estimated]
        return self.source.take(pixels).choose(by_source)


@cache
def _say_that_nothing_is_rejected(method: str) -> None:
    logging.getLogger(__name__).warning(f"These {method} weights were not trained to judge readings, and reject none.")
