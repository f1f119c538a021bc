"""DC-NLAR's modules for real time. Recovery is that of a pyramid level."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from dcnlar_ros.models import blocks
from dcnlar_ros.models.config import ModelConfig
from dcnlar_ros.models.grid import block_means, fold_cells
from dcnlar_ros.models.network import StageState
from dcnlar_ros.models.preprocess import NetworkInput
from dcnlar_ros.models.pyramid import NON_LOCAL, OUTLIER_PRIOR, Level, Place, Pyramid

_LEAST_SHARE = 1e-4  # of a cell that is measured; below it, the residual fades to zero
_OFFSET_SCALE = 0.01


class LiteStage(Level):
    def __init__(self, config: ModelConfig, place: Place) -> None:
        embedding = [0.0] * config.embedding
        super().__init__(config, place, {"theta": embedding, "phi": embedding, "outlier": OUTLIER_PRIOR})
        self.dc = nn.Sequential(
            blocks.conv(2, config.consistency_width, gain=0.5),
            nn.ReLU(inplace=True),
            blocks.Heads(config.consistency_width, {"gain": [0], "offset": [0]}),
        )

    def nlar(self, z: Tensor, state: StageState) -> Tensor:
        """Eq. 9 over near and far neighbours. To the θ·φ of Eq. 10, a cell adds a score for each of their places."""
        heads = state.heads
        return blocks.non_local_mean(z, heads["theta"], heads["phi"], NON_LOCAL, heads["neighbours"])

    def consistency(self, x: Tensor, state: StageState) -> Tensor:
        """F of Eq. 17: a small network on the residual x - y. A weighs each quarter of a cell by its judgement."""
        A = torch.sigmoid(-state.heads["outlier"])
        y_sum, share = block_means(A[:, None] * state.readings[self.level]).split(1, 1)
        residual = (share * x - y_sum) / (share + _LEAST_SHARE)
        heads = self.dc(blocks.compand(torch.cat([residual, share / 4], 1)))
        return heads["gain"].tanh() * residual + _OFFSET_SCALE * heads["offset"]


class LiteModules(Pyramid):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, LiteStage)

    def begin(self, inputs: NetworkInput) -> tuple[Tensor, StageState]:
        """Masked pooling, so that every reading counts at every level."""
        x, state = super().begin(inputs)
        readings = [fold_cells(torch.cat([inputs.prefill * inputs.mask, inputs.mask], 1))]
        while len(readings) <= self.first_level:
            readings.append(fold_cells(block_means(readings[-1])))
        return x, state._replace(readings=readings)
