"""Plain torch: arrays in, arrays out."""

from __future__ import annotations

import numpy as np
import torch
from torch import nn


class EagerRunner:
    def __init__(self, module: nn.Module, device: torch.device) -> None:
        self._module = module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._device = device
        # glibc returns freed blocks to the system unless it has seen a larger one freed, and faulting
        # them in again on every frame nearly doubles the time. 32 MB is the largest that it heeds.
        np.empty(31 << 20, np.uint8)

    def __call__(self, *arrays: np.ndarray) -> list[np.ndarray]:
        with torch.inference_mode():
            inputs = [torch.from_numpy(np.require(array, requirements=["C", "W"])).to(self._device) for array in arrays]
            return [output.cpu().numpy() for output in self._module(*inputs)]
