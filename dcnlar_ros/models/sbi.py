"""Split Bregman iteration with a CNN denoiser.

"Learning Deep CNN Denoiser Priors for Depth Image Inpainting", Applied Sciences 2019, doi:10.3390/app9061103.
This file is the loop of Eq. 3. A preset supplies the denoiser, and μ, for each iteration.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol

import torch
from torch import Tensor

from dcnlar_ros.models.config import ModelConfig
from dcnlar_ros.models.network import Network, Prediction, StageState
from dcnlar_ros.models.preprocess import NetworkInput
from dcnlar_ros.models.sbi_lite import LitePrior
from dcnlar_ros.models.sbi_paper import PaperPrior


class Iteration(Protocol):
    @property
    def mu(self) -> Tensor | float: ...

    def readings(self, state: StageState) -> tuple[Tensor, Tensor]:
        """y, and the binary template H."""

    def denoise(self, r: Tensor, state: StageState) -> tuple[Tensor, StageState]: ...

    def carry(self, u: Tensor, b: Tensor, state: StageState) -> tuple[Tensor, Tensor]:
        """u and b at the size of the next iteration."""


def split_bregman(iterations: Iterable[Iteration], u: Tensor, state: StageState) -> tuple[Tensor, StageState]:
    b = torch.zeros_like(u)
    for k in iterations:
        y, H = k.readings(state)
        x = (H * y + k.mu * (u + b)) / (H + k.mu)  # Eq. 3a, in the closed form of Eq. 4
        u, state = k.denoise(x - b, state)  # Eq. 3b, as Eq. 6
        b = b - (x - u)  # Eq. 3c
        u, b = k.carry(u, b, state)
    return u, state


def denoisers_alone(iterations: Iterable[Iteration], u: Tensor, state: StageState) -> tuple[Tensor, StageState]:
    """Without the x-step and b: the control, and how `lite` of format 1 runs."""
    for k in iterations:
        u, state = k.denoise(u, state)
        u, _ = k.carry(u, torch.zeros_like(u), state)
    return u, state


class SBI(Network):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.body = PaperPrior(config) if config.preset == "paper" else LitePrior(config)

    def forward(self, inputs: NetworkInput) -> Prediction:
        loop = split_bregman if self.config.consistency else denoisers_alone
        u, state = loop(self.body.iterations, *self.body.begin(inputs))
        return self.body.finish(u, state, inputs)._replace(stages=state.estimates)
