"""DC-NLAR's modules in `lite` and `full`. Recovery is that of a pyramid level."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dcnlar_ros.models import blocks
from dcnlar_ros.models.config import ModelConfig
from dcnlar_ros.models.grid import GRID
from dcnlar_ros.models.network import StageState
from dcnlar_ros.models.preprocess import NetworkInput
from dcnlar_ros.models.pyramid import OUTLIER_PRIOR, Level, Place, Pyramid

_LEAST_SHARE = 1e-5  # of a window that is measured; below it, a mean fades to zero


class LiteStage(Level):
    def __init__(self, config: ModelConfig, place: Place) -> None:
        heads = {"theta": [0.0] * config.embedding, "phi": [0.0] * config.embedding, "gains": [0.0, 0.5]}
        super().__init__(config, place, heads if place.after == GRID else heads | {"outlier": [OUTLIER_PRIOR]})
        self.dc = nn.Sequential(
            blocks.conv(3, config.consistency_width, gain=0.5),
            nn.ReLU(inplace=True),
            blocks.Heads(config.consistency_width, {"gains": [0, 0]}),
        )

    def nlar(self, z: Tensor, state: StageState) -> Tensor:
        """Eq. 9 over near and far neighbours. To the θ·φ of Eq. 10, a cell adds a score for each of their places."""
        heads = state.heads
        return blocks.non_local_mean(z, heads["theta"], heads["phi"], self.offsets, heads["neighbours"])

    def consistency(self, x: Tensor, state: StageState) -> Tensor:
        """F of Eq. 17: the residual x - y of the cell, and that of the cells around, with gains from a small network.

        A hole has no residual of its own. Those of its rim shift it and keep its slope, as no blend of depths can.
        """
        y_sum, share = state.readings[self.level].split(1, 1)
        is_right = torch.sigmoid(-state.heads["outlier"].mean(1, keepdim=True))
        A = is_right * share
        residual = is_right * (share * x - y_sum) / (share + _LEAST_SHARE)
        bias = blocks.smooth_part(residual)
        bias_sum, weight = F.avg_pool2d(torch.cat([A * bias, A], 1), 5, 1, 2).split(1, 1)
        residuals = torch.cat([residual, (1 - A) * bias_sum / (weight + _LEAST_SHARE)], 1)
        gains = self.dc(torch.cat([blocks.compand(residuals), A], 1))["gains"] + state.heads["gains"]
        return (gains.tanh() * residuals).sum(1, keepdim=True)


class LiteModules(Pyramid):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, LiteStage)

    def begin(self, inputs: NetworkInput) -> tuple[Tensor, StageState]:
        """Masked pooling, so that every reading counts at every level."""
        x, state = super().begin(inputs)
        readings = {GRID: torch.cat([inputs.prefill * inputs.mask, inputs.mask], 1)}
        for level in range(self.levels[0] + 1):
            readings[level] = F.avg_pool2d(readings[level - 1], 3, 2, 1)
        return x, state._replace(readings=readings)
