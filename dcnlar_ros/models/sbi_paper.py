"""SBI's denoiser as section 3.2 of the paper gives it. One network, told σ, stands for its fifteen."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dcnlar_ros.models.evidence import Evidence

MAX_SIGMA = 30 / 255
SIGMAS = np.geomspace(MAX_SIGMA, 1 / 255, 24).tolist()
MU = 1.0


class Denoiser(nn.Module):
    """Seven layers that predict the noise in an image whose range is about 1."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.Conv2d(2, width, 3, padding=1), nn.ReLU(inplace=True)]
        for _ in range(5):
            layers += [nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
        self.noise = nn.Sequential(*layers, nn.Conv2d(width, 1, 3, padding=1))

    def forward(self, noisy: Tensor, sigma: Tensor) -> Tensor:
        inputs = torch.cat([4 * noisy, (sigma / MAX_SIGMA).expand_as(noisy)], 1)
        return noisy - sigma * self.noise(inputs.contiguous(memory_format=torch.channels_last))


class Memory(NamedTuple):
    evidence: Evidence
    span: Tensor  # the paper's 0 to 255, in float, so no precision is lost
    y: Tensor


@dataclass
class PaperIteration:
    denoiser: Denoiser
    sigma: float
    mu: float = MU

    def readings(self, memory: Memory) -> tuple[Tensor, Tensor]:
        return memory.y, memory.evidence.measured

    def denoise(self, r: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        return self.denoiser(r, r.new_full((), self.sigma)), memory

    def carry(self, u: Tensor, b: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        return u, b


class PaperPrior(nn.Module):
    max_cells = 640 * 480

    def __init__(self) -> None:
        super().__init__()
        self.denoiser = Denoiser()
        self.stages = [PaperIteration(self.denoiser, sigma) for sigma in SIGMAS]

    def begin(self, evidence: Evidence) -> tuple[Tensor, Memory]:
        span = span_of(evidence.rough)
        y = evidence.rough / span
        # A denoiser keeps the edges that it is given, so the holes start blurred.
        blurred = F.avg_pool2d(y, 7, 1, 3, count_include_pad=False)
        return torch.where(evidence.measured > 0, y, blurred), Memory(evidence, span, y)

    def finish(self, u: Tensor, memory: Memory) -> Tensor:
        return u * memory.span

    def certainty(self, memory: Memory) -> Tensor:
        """The paper has none. This one falls far from readings, and where those nearby disagree."""
        rough = memory.evidence.rough
        spread = F.max_pool2d(rough, 9, 1, 4) + F.max_pool2d(-rough, 9, 1, 4)
        return -memory.evidence.gap - (spread + 0.02).log()


def span_of(x: Tensor) -> Tensor:
    return (x.amax((2, 3), keepdim=True) - x.amin((2, 3), keepdim=True)).clamp(min=1e-3)
