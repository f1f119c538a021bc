"""SBI's denoiser as section 3.2 of the paper gives it. One network, told σ, stands for its fifteen."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dcnlar_ros.models.config import ModelConfig
from dcnlar_ros.models.network import Prediction, StageState
from dcnlar_ros.models.preprocess import NetworkInput

MAX_SIGMA = 30 / 255
MIN_SIGMA = 1 / 255
MU = 1.0
_NO_OUTLIER = -3.0  # the paper judges no reading


class Denoiser(nn.Module):
    """Seven layers that predict the noise in an image whose range is about 1."""

    def __init__(self, width: int) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.Conv2d(2, width, 3, padding=1), nn.ReLU(inplace=True)]
        for _ in range(5):
            layers += [nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
        self.noise = nn.Sequential(*layers, nn.Conv2d(width, 1, 3, padding=1))

    def forward(self, noisy: Tensor, sigma: Tensor) -> Tensor:
        inputs = torch.cat([4 * noisy, (sigma / MAX_SIGMA).expand_as(noisy)], 1)
        return noisy - sigma * self.noise(inputs.contiguous(memory_format=torch.channels_last))


@dataclass
class PaperIteration:
    denoiser: Denoiser
    sigma: float
    mu: float = MU

    def readings(self, state: StageState) -> tuple[Tensor, Tensor]:
        return state.inputs.prefill, state.inputs.mask

    def denoise(self, r: Tensor, state: StageState) -> tuple[Tensor, StageState]:
        return self.denoiser(r, r.new_full((), self.sigma)), state

    def carry(self, u: Tensor, b: Tensor, state: StageState) -> tuple[Tensor, Tensor]:
        return u, b


class PaperPrior(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.denoiser = Denoiser(*config.encoder_widths)
        sigmas = np.geomspace(MAX_SIGMA, MIN_SIGMA, config.stages).tolist()
        self.iterations = [PaperIteration(self.denoiser, sigma) for sigma in sigmas]

    def begin(self, inputs: NetworkInput) -> tuple[Tensor, StageState]:
        return self.begin_at(inputs.prefill / span_of(inputs.prefill), inputs)

    def begin_at(self, y: Tensor, inputs: NetworkInput) -> tuple[Tensor, StageState]:
        """The range of y stands for the paper's 0 to 255. It is in float, so no precision is lost."""
        # A denoiser keeps the edges that it is given, so the holes start blurred.
        blurred = F.avg_pool2d(y, 7, 1, 3, count_include_pad=False)
        return torch.where(inputs.mask > 0, y, blurred), StageState(inputs._replace(prefill=y))

    def finish(self, u: Tensor, state: StageState, inputs: NetworkInput) -> Prediction:
        """The paper has no confidence. This one falls far from readings, and where those nearby disagree."""
        spread = F.max_pool2d(inputs.prefill, 9, 1, 4) + F.max_pool2d(-inputs.prefill, 9, 1, 4)
        return Prediction(
            u * span_of(inputs.prefill), -inputs.distance - (spread + 0.02).log(), torch.full_like(u, _NO_OUTLIER)
        )


def span_of(x: Tensor) -> Tensor:
    return (x.amax((2, 3), keepdim=True) - x.amin((2, 3), keepdim=True)).clamp(min=1e-3)
