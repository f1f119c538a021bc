"""Split Bregman iteration with a CNN denoiser (Applied Sciences 2019, 9, 1103).

This file is the loop of Eq. 3. A preset supplies the denoiser, and μ, for each iteration.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Protocol

import torch
from torch import Tensor

from dcnlar_ros.models.evidence import Evidence
from dcnlar_ros.models.method import Estimate, Method
from dcnlar_ros.models.sbi_lite import LitePrior
from dcnlar_ros.models.sbi_paper import PaperPrior

PRESETS: dict[str, type[LitePrior | PaperPrior]] = {"lite": LitePrior, "paper": PaperPrior}


class Iteration(Protocol):
    """`memory` is whatever a preset carries from one iteration to the next."""

    @property
    def mu(self) -> Tensor | float: ...

    def readings(self, memory: Any) -> tuple[Tensor, Tensor]:
        """y, and the binary template H."""

    def denoise(self, r: Tensor, memory: Any) -> tuple[Tensor, Any]: ...

    def carry(self, u: Tensor, b: Tensor, memory: Any) -> tuple[Tensor, Tensor]:
        """u and b at the size of the next iteration."""


def split_bregman(iterations: Iterable[Iteration], u: Tensor, memory: Any) -> tuple[Tensor, Any]:
    b = torch.zeros_like(u)
    for k in iterations:
        y, H = k.readings(memory)
        x = (H * y + k.mu * (u + b)) / (H + k.mu)  # Eq. 3a, in the closed form of Eq. 4
        u, memory = k.denoise(x - b, memory)  # Eq. 3b, as Eq. 6
        b = b - (x - u)  # Eq. 3c
        u, b = k.carry(u, b, memory)
    return u, memory


class SBI(Method):
    name = "sbi"
    uses_colour = False

    def __init__(self, preset: str = "lite") -> None:
        super().__init__(preset)
        self.prior: Any = PRESETS[preset]()
        self.max_cells = self.prior.max_cells

    def forward(self, evidence: Evidence, colour: Tensor | None) -> Estimate:
        u, memory = split_bregman(self.prior.stages, *self.prior.begin(evidence))
        return Estimate(self.prior.finish(u, memory), self.prior.certainty(memory))
