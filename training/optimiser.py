"""The optimisers and their schedules."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

WARM_UP_STEPS = 200
_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.05
_ADAM_RMS = 0.2  # of an update, so that one learning rate serves both optimisers
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # Keller Jordan's coefficients for Muon


class Optimiser:
    parts: list[torch.optim.Optimizer]

    def __init__(self, model: nn.Module, learning_rate: float, steps: int) -> None:
        self.learning_rate, self.steps = learning_rate, steps
        self.parameters = list(model.parameters())
        self._rate = self.parameters[0].new_zeros(())  # a tensor, so that a CUDA graph sees it change
        self._adam: dict[str, Any] = {"lr": self._rate, "fused": True, "capturable": self._rate.is_cuda}

    def rate(self, step: int) -> float:
        raise NotImplementedError

    def schedule(self, step: int) -> None:
        self._rate.fill_(self.rate(step))

    def step(self) -> None:
        for part in self.parts:
            part.step()
        for parameter in self.parameters:
            parameter.grad = None

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self.parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self.parts, states):
            settings = part.param_groups  # they suit this device
            part.load_state_dict(state)
            part.param_groups = settings


class PaperAdam(Optimiser):
    """Section 4.1 of the DC-NLAR paper. An epoch is a twentieth of the run."""

    def __init__(self, model: nn.Module, learning_rate: float, steps: int) -> None:
        super().__init__(model, learning_rate, steps)
        self.parts = [torch.optim.Adam(self.parameters, betas=(0.9, 0.999), **self._adam)]

    def rate(self, step: int) -> float:
        epochs_done = 20 * step / self.steps
        share = 1 if epochs_done < 9 else 0.2 if epochs_done < 15 else 0.04
        return self.learning_rate * min(share, 20 * (step + 1) / self.steps)


class Muon(Optimiser):
    """Muon for the wide convolutions and AdamW for the rest, at a rate that falls linearly to zero."""

    def __init__(self, model: nn.Module, learning_rate: float, steps: int) -> None:
        super().__init__(model, learning_rate, steps)
        kernels = [each for each in self.parameters if _is_wide_kernel(each)]
        others = [each for each in self.parameters if not _is_wide_kernel(each)]
        self.parts = [
            _OrthogonalMomentum(kernels, {"lr": self._rate}),
            torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, **self._adam),
        ]

    def rate(self, step: int) -> float:
        return self.learning_rate * min((step + 1) / WARM_UP_STEPS, 1 - step / self.steps)

    def step(self) -> None:
        nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=True)
        super().step()


class _OrthogonalMomentum(torch.optim.Optimizer):
    """Muon's update. torch's own computes in bfloat16, which on most CPUs takes as long as the rest of a step."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for kernel in (each for each in group["params"] if each.grad is not None):
            if not self.state[kernel]:
                self.state[kernel]["momentum"] = torch.zeros_like(kernel)
            momentum = self.state[kernel]["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM)
            update = _orthogonalised(kernel.grad.lerp(momentum, _MOMENTUM).flatten(1))  # Nesterov's
            size = _ADAM_RMS * max(update.shape) ** 0.5
            kernel.addcmul_(update.view(kernel.shape).add(kernel, alpha=_WEIGHT_DECAY / size), group["lr"], value=-size)


OPTIMISERS = {"muon": Muon, "adam": PaperAdam}


def _is_wide_kernel(parameter: Tensor) -> bool:
    return parameter.ndim == 4 and min(parameter.shape[:2]) >= 8


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz iterations, which bring each singular value near to 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.t()).t().contiguous()
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(4):
        gram = matrix @ matrix.t()
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
