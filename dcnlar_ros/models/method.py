"""What every completion method offers to training, to the runtime and to the weights file."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from dcnlar_ros.models.evidence import Evidence
from dcnlar_ros.models.grid import MAX_CELLS

TOLERANCE = 0.05  # an estimate is right when it is within this share of the truth


class Estimate(NamedTuple):
    x: Tensor  # Bx1xHxW, normalised like the evidence
    certainty: Tensor  # Bx1xHxW, the uncalibrated logit of being right


class Method(nn.Module):
    name: ClassVar[str]
    uses_colour: ClassVar[bool]
    max_cells = MAX_CELLS
    calibration: Tensor

    def __init__(self, preset: str, **architecture: Any) -> None:
        super().__init__()
        self.preset, self.architecture = preset, architecture
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))

    def forward(self, evidence: Evidence, colour: Tensor | None) -> Estimate:
        """`colour` is what `guide` returns, if the method uses it."""
        raise NotImplementedError

    def confidence(self, certainty: Tensor) -> Tensor:
        """Platt scaling; training fits its slope and offset to the validation frames."""
        return torch.sigmoid(self.calibration[0] * certainty + self.calibration[1])


def guide(rgb: Tensor, has_colour: Tensor) -> Tensor:
    """Bx3xHxW colour from 0 to 255, blanked where there is none, and a channel that says where."""
    has_colour = has_colour.expand_as(rgb[:, :1])
    return torch.cat([(rgb / 64 - 2) * has_colour, has_colour], 1)
