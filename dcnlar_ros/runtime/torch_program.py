"""A module on a torch device: one upload, every step on the device, and one download."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
import torch
from torch import nn

from dcnlar_ros.runtime.program import Arrays, Signature, signature_of


class StagingBuffer:
    """Several arrays in one block of bytes on the host, and the same block on the device."""

    def __init__(self, signature: Signature, device: torch.device) -> None:
        sizes = [math.prod(shape) * dtype.itemsize for _, shape, dtype in signature]
        starts = np.cumsum([0, *(size + -size % 16 for size in sizes)]).tolist()
        self.host = torch.zeros(starts[-1], dtype=torch.uint8, pin_memory=device.type == "cuda")
        self.device = torch.zeros(starts[-1], dtype=torch.uint8, device=device)
        self.arrays, self.tensors = {}, {}
        for (name, shape, dtype), start, size in zip(signature, starts, sizes):
            self.arrays[name] = self.host.numpy()[start : start + size].view(dtype).reshape(shape)
            self.tensors[name] = self.device[start : start + size].view(getattr(torch, dtype.name)).view(shape)


class TorchProgram:
    def __init__(self, module: nn.Module, signature: Signature, device: torch.device, capture: bool) -> None:
        # glibc returns freed blocks to the system unless it has seen a larger one freed, and faulting
        # them in again on every frame nearly doubles the time. 32 MB is the largest that it heeds.
        np.empty(31 << 20, np.uint8)
        self._module = module
        self._in = StagingBuffer(signature, device)
        self._out: StagingBuffer | None = None  # until the first call shows its shapes
        self._stream = torch.cuda.Stream() if device.type == "cuda" else None
        self._run: Callable[[], None] = self._steps
        if self._stream:
            self._stream.wait_stream(torch.cuda.current_stream())  # which made the buffers
        if capture:
            try:
                self._run = self._captured()
            except Exception as error:  # any failure of the driver or of torch
                logging.getLogger(__name__).warning(f"Running eagerly, which is slower. No CUDA graph: {error}")

    def __call__(self, inputs: Arrays) -> Arrays:
        for name, array in inputs.items():
            np.copyto(self._in.arrays[name], array)
        with torch.cuda.stream(self._stream) if self._stream else nullcontext():
            self._in.device.copy_(self._in.host, non_blocking=True)
            self._run()
            assert self._out
            self._out.host.copy_(self._out.device)  # waits for the stream
        return {name: array.copy() for name, array in self._out.arrays.items()}

    @torch.no_grad()
    def _steps(self) -> None:
        outputs = self._module(**self._in.tensors)
        if not self._out:
            arrays = {name: tensor.cpu().numpy() for name, tensor in outputs.items()}
            self._out = StagingBuffer(signature_of(arrays), self._in.device.device)
        for name, tensor in outputs.items():
            self._out.tensors[name].copy_(tensor)

    def _captured(self) -> Callable[[], None]:
        with torch.cuda.stream(self._stream):
            for _ in range(3):  # cuDNN and cuBLAS must choose their kernels before the capture
                self._steps()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            self._steps()
        return graph.replay
