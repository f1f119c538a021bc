"""DC-NLAR: Dai et al., "Indoor Depth Recovery Based on Deep Unfolding with Non-Local Prior", 2023.

This file is Algorithm 1. A preset supplies the three modules that it calls.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from dcnlar_ros.models.dcnlar_lite import LiteModules
from dcnlar_ros.models.dcnlar_paper import PaperModules
from dcnlar_ros.models.evidence import Evidence
from dcnlar_ros.models.method import Estimate, Method
from dcnlar_ros.models.pyramid import SCHEDULES

PRESETS: dict[str, type[LiteModules | PaperModules]] = {"lite": LiteModules, "paper": PaperModules}


class DCNLAR(Method):
    name = "dcnlar"
    uses_colour = True

    def __init__(self, preset: str = "lite", stages: int = 4, nlar: bool = True, consistency: bool = True) -> None:
        """The options are those of the paper's ablation."""
        super().__init__(preset, stages=stages, nlar=nlar, consistency=consistency)
        self.network: Any = PRESETS[preset](SCHEDULES[stages])
        self._nlar, self._consistency = nlar, consistency
        # The paper gives no values for its step sizes, so each stage learns (δβ, δγ, δ).
        self.steps = nn.Parameter(torch.tensor([[0.8, 0.2, 1.0]] * len(self.network.stages)))

    def forward(self, evidence: Evidence, colour: Tensor | None) -> Estimate:
        x, memory = self.network.begin(evidence, colour)
        for stage, (delta_beta, delta_gamma, delta) in zip(self.network.stages, self.steps):
            z, memory = stage.recover(x, memory)  # Eq. 15
            Sz = stage.nlar(z, memory) if self._nlar else z  # Eq. 9
            F = stage.consistency(x, memory) if self._consistency else 0  # the learned gradient of |y - Ax|^2
            x = (1 - delta_beta - delta_gamma) * x + delta_beta * Sz + delta_gamma * z - delta * F  # Eq. 17
            x = stage.hand_over(x, memory)
        return Estimate(x, self.network.certainty(memory))
