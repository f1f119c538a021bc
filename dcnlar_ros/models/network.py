"""What every completion network offers to training, to the runtime and to the weights file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dcnlar_ros.models.config import ModelConfig
from dcnlar_ros.models.preprocess import NetworkInput

TOLERANCE = 0.05  # an estimate is right when it is within this share of the truth


class Prediction(NamedTuple):
    """Each is Bx1xHxW, and the logits are uncalibrated."""

    x: Tensor  # depth, normalised like the input
    confidence_logit: Tensor  # that x is right
    outlier_logit: Tensor  # that the cell's reading is wrong
    stages: Sequence[Tensor] = ()  # x after each iteration, at that one's own size


class StageState(NamedTuple):
    """What one iteration of a paper's loop hands to the next, beside the depth."""

    inputs: NetworkInput
    encoded: Mapping[int, Tensor] = {}  # by level, the encoder's features
    sampled: Mapping[int, Tensor] = {}  # by level, the prefill, any sides and extremes, and the distance
    readings: Mapping[int, Tensor] = {}  # by level, the means of mask·y and of the mask around each cell
    features: Tensor | None = None  # the latest decoder's
    heads: Mapping[str, Tensor] = {}  # what was predicted from those
    estimates: Sequence[Tensor] = ()  # SBI's u after each level, or two levels learn corrections that cancel


class Network(nn.Module):
    calibration: Tensor
    outlier_threshold: Tensor  # the probability above which a reading is rejected; 1 until training fits it

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))
        self.register_buffer("outlier_threshold", torch.tensor(1.0))

    def forward(self, inputs: NetworkInput) -> Prediction:
        raise NotImplementedError

    def constrain(self) -> None:
        """Training calls this after each step, to keep parameters within the range that the method allows."""

    def confidence(self, logit: Tensor) -> Tensor:
        """Platt scaling; training fits its slope and offset to the validation frames."""
        return torch.sigmoid(self.calibration[0] * logit + self.calibration[1])

    def extra_repr(self) -> str:
        return repr(self.config)
