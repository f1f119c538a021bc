"""Muon for the wide convolutions and AdamW for the rest, under one schedule."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

WARM_UP_STEPS = 200


class Optimiser:
    def __init__(self, model: nn.Module, learning_rate: float, steps: int) -> None:
        """The model must have its channels last, so that a kernel can be viewed as a matrix."""
        self._learning_rate, self._steps = learning_rate, steps
        self._parameters = list(model.parameters())
        self._kernels = [each for each in self._parameters if _is_wide_kernel(each)]
        self._matrices = [_as_matrix(kernel.detach()) for kernel in self._kernels]
        others = [each for each in self._parameters if not _is_wide_kernel(each)]
        self._parts = [
            torch.optim.Muon(self._matrices, weight_decay=0.05, ns_steps=4, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, fused=True),
        ]

    def step(self, loss: Tensor, step: int) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_(self._parameters, 1.0, error_if_nonfinite=True, foreach=True)
        for matrix, kernel in zip(self._matrices, self._kernels):
            assert kernel.grad is not None
            matrix.grad = _as_matrix(kernel.grad)
        rate = self._learning_rate * min((step + 1) / WARM_UP_STEPS, 1 - step / self._steps)
        for part in self._parts:
            part.param_groups[0]["lr"] = rate
            part.step()
        for parameter in self._parameters:
            parameter.grad = None

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._parts, states):
            part.load_state_dict(state)


def _is_wide_kernel(parameter: Tensor) -> bool:
    return parameter.ndim == 4 and min(parameter.shape[:2]) >= 8


def _as_matrix(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).view(kernel.shape[0], -1)
