"""DC-NLAR: Dai et al., "Indoor Depth Recovery Based on Deep Unfolding with Non-Local Prior", 2023.

This file is Algorithm 1. A preset supplies the three modules that it calls.
"""

from __future__ import annotations

from typing import Protocol, cast

import torch
from torch import Tensor, nn

from dcnlar_ros.models.config import ModelConfig
from dcnlar_ros.models.dcnlar_lite import LiteModules
from dcnlar_ros.models.dcnlar_paper import PaperModules
from dcnlar_ros.models.network import Network, Prediction, StageState
from dcnlar_ros.models.preprocess import NetworkInput

_LEAST_STEP = 0.05


class Stage(Protocol):
    def recover(self, x: Tensor, state: StageState) -> tuple[Tensor, StageState]: ...

    def nlar(self, z: Tensor, state: StageState) -> Tensor: ...

    def consistency(self, x: Tensor, state: StageState) -> Tensor: ...

    def upsample(self, x: Tensor, state: StageState) -> Tensor: ...


class DCNLAR(Network):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.body = PaperModules(config) if config.preset == "paper" else LiteModules(config)
        # The paper gives no values for its step sizes, so each stage learns (δβ, δγ, δ).
        self.steps = nn.Parameter(torch.tensor([[0.8, 0.2, 1.0]] * config.stages))

    def forward(self, inputs: NetworkInput) -> Prediction:
        x, state = self.body.begin(inputs)
        estimates = []
        for stage, (delta_beta, delta_gamma, delta) in zip(cast(list[Stage], self.body.stages), self.steps):
            z, state = stage.recover(x, state)  # Eq. 15
            Sz = stage.nlar(z, state) if self.config.nlar else z  # Eq. 9
            F = stage.consistency(x, state) if self.config.consistency else 0  # the learned gradient of |y - Ax|^2
            x = (1 - delta_beta - delta_gamma) * x + delta_beta * Sz + delta_gamma * z - delta * F  # Eq. 17
            estimates.append(x)
            x = stage.upsample(x, state)
        return self.body.finish(x, state, inputs)._replace(stages=estimates)

    @torch.no_grad()
    def constrain(self) -> None:
        """δ, β and γ stay positive, and so does the weight of x in Eq. 17."""
        self.steps.clamp_(min=_LEAST_STEP)
        self.steps[:, :2] /= self.steps[:, :2].sum(1, keepdim=True).clamp(min=1)
