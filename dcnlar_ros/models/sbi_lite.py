"""SBI's denoiser for real time: four iterations from coarse to fine, trained through the loop."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dcnlar_ros.models.blocks import blend
from dcnlar_ros.models.config import ModelConfig
from dcnlar_ros.models.grid import cropped, neighbours, size_of
from dcnlar_ros.models.network import StageState
from dcnlar_ros.models.pyramid import Level, Place


class LiteIteration(Level):
    def __init__(self, config: ModelConfig, place: Place) -> None:
        super().__init__(config, place, {})
        self.log_mu = nn.Parameter(torch.ones(()))

    @property
    def mu(self) -> Tensor:
        return self.log_mu.exp()

    def readings(self, state: StageState) -> tuple[Tensor, Tensor]:
        sampled = state.sampled[self.level]
        return sampled[:, :1], (sampled[:, -1:] == 0).float()  # a reading is at no distance from one

    def denoise(self, r: Tensor, state: StageState) -> tuple[Tensor, StageState]:
        z, state = self.recover(r, state)
        return blend(neighbours(z, self.offsets), state.heads["neighbours"]), state

    def carry(self, u: Tensor, b: Tensor, state: StageState) -> tuple[Tensor, Tensor]:
        """A coarse residual says nothing about the finer cells around it, so only its own cell keeps it."""
        u = self.upsample(u, state)
        _, H = self.readings(state)
        b = F.pixel_shuffle(F.pad(H * b, (0, 0, 0, 0, 0, 3)), 2)
        return u, cropped(b, size_of(u))
