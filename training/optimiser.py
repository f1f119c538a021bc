"""The optimisers and their schedules."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

WARM_UP_STEPS = 200


class Optimiser:
    parts: list[torch.optim.Optimizer]

    def __init__(self, model: nn.Module, learning_rate: float, steps: int) -> None:
        self.learning_rate, self.steps = learning_rate, steps
        self.parameters = list(model.parameters())

    def rate(self, step: int) -> float:
        raise NotImplementedError

    def step(self, step: int) -> None:
        for part in self.parts:
            part.param_groups[0]["lr"] = self.rate(step)
            part.step()
        for parameter in self.parameters:
            parameter.grad = None

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self.parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self.parts, states):
            part.load_state_dict(state)


class PaperAdam(Optimiser):
    """Section 4.1 of the DC-NLAR paper. An epoch is a twentieth of the run."""

    def __init__(self, model: nn.Module, learning_rate: float, steps: int) -> None:
        super().__init__(model, learning_rate, steps)
        self.parts = [torch.optim.Adam(self.parameters, betas=(0.9, 0.999), fused=True)]

    def rate(self, step: int) -> float:
        epochs_done = 20 * step / self.steps
        share = 1 if epochs_done < 9 else 0.2 if epochs_done < 15 else 0.04
        return self.learning_rate * min(share, 20 * (step + 1) / self.steps)


class Muon(Optimiser):
    """Muon for the wide convolutions and AdamW for the rest, at a rate that falls linearly to zero."""

    def __init__(self, model: nn.Module, learning_rate: float, steps: int) -> None:
        """The model must have its channels last, so that a kernel can be viewed as a matrix."""
        super().__init__(model, learning_rate, steps)
        self._kernels = [each for each in self.parameters if _is_wide_kernel(each)]
        self._matrices = [_as_matrix(kernel.detach()) for kernel in self._kernels]
        others = [each for each in self.parameters if not _is_wide_kernel(each)]
        self.parts = [
            torch.optim.Muon(self._matrices, weight_decay=0.05, ns_steps=4, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, fused=True),
        ]

    def rate(self, step: int) -> float:
        return self.learning_rate * min((step + 1) / WARM_UP_STEPS, 1 - step / self.steps)

    def step(self, step: int) -> None:
        nn.utils.clip_grad_norm_(self.parameters, 1.0, error_if_nonfinite=True, foreach=True)
        for matrix, kernel in zip(self._matrices, self._kernels):
            matrix.grad = None if kernel.grad is None else _as_matrix(kernel.grad)
        super().step(step)


OPTIMISERS = {"muon": Muon, "adam": PaperAdam}


def _is_wide_kernel(parameter: Tensor) -> bool:
    return parameter.ndim == 4 and min(parameter.shape[:2]) >= 8


def _as_matrix(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).view(kernel.shape[0], -1)
