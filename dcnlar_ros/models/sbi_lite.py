"""SBI's denoiser for real time: four iterations from coarse to fine, trained through the loop."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dcnlar_ros.models.grid import MAX_CELLS
from dcnlar_ros.models.pyramid import SCHEDULES, Level, Memory, Place, Pyramid, Widths

WIDTHS = Widths(colour=0, encoder=(16, 32, 48, 64, 64), decoder=(16, 32, 48, 48))


class LiteIteration(Level):
    def __init__(self, place: Place, widths: Widths) -> None:
        super().__init__(place, widths)
        self.log_mu = nn.Parameter(torch.ones(()))

    @property
    def mu(self) -> Tensor:
        return self.log_mu.exp()

    def denoise(self, r: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        z, memory = self.recover(r, memory)
        return self.nlar(z, memory), memory

    def carry(self, u: Tensor, b: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """A coarse residual says nothing about the finer cells around it, so only its own cell keeps it."""
        u = self.hand_over(u, memory)
        _, H = self.readings(memory)
        b = F.pixel_shuffle(F.pad(H * b, (0, 0, 0, 0, 0, 3)), 2)
        return u, b[..., : u.shape[-2], : u.shape[-1]]


class LitePrior(Pyramid):
    max_cells = MAX_CELLS

    def __init__(self) -> None:
        super().__init__(WIDTHS, LiteIteration, SCHEDULES[4])

    def finish(self, u: Tensor, memory: Memory) -> Tensor:
        return u
