"""One training example, and a batch of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from torch import Tensor, device


class Example(NamedTuple):
    depth: np.ndarray
    rgb: np.ndarray
    truth: np.ndarray
    weight: np.ndarray  # how much each cell counts in the loss of the depth
    squared: bool = False  # whether its task is scored by squared error
    has_colour: np.ndarray | None = None
    confidence_weight: np.ndarray | None = None  # None: as `weight`
    outliers: np.ndarray | None = None  # the share of each cell's readings that are wrong. None: all are right
    outlier_weight: np.ndarray | float = 1.0


class Batch(NamedTuple):
    depth: Tensor
    rgb: Tensor
    has_colour: Tensor
    truth: Tensor
    weight: Tensor
    confidence_weight: Tensor
    outliers: Tensor
    outlier_weight: Tensor
    squared: Tensor
    semantics: Tensor | None = None  # a backbone's features of the colour, if the network takes them

    def to(self, target: device) -> Batch:
        return Batch._make(None if tensor is None else tensor.to(target) for tensor in self)
