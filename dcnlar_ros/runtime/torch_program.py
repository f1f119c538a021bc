"""A module on a torch device: one upload, every step on the device, and one download."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import nn

from dcnlar_ros.runtime.program import Arrays, Signature, signature_of
from dcnlar_ros.runtime.torch_state import default_torch_state, without_tf32

_WARM_UPS = 3  # cuDNN and cuBLAS must choose their kernels before a capture


class StagingBuffer:
    """Several arrays in one block of bytes on the host, and the same block on the device."""

    def __init__(self, signature: Signature, device: torch.device) -> None:
        sizes = [math.prod(shape) * dtype.itemsize for _, shape, dtype in signature]
        starts = np.cumsum([0, *(size + -size % 16 for size in sizes)]).tolist()
        self.host = torch.zeros(starts[-1], dtype=torch.uint8, pin_memory=device.type == "cuda")
        self.device = self.host.to(device)  # on the CPU, the two are one
        self.arrays, self.tensors = {}, {}
        for (name, shape, dtype), start, size in zip(signature, starts, sizes):
            self.arrays[name] = self.host.numpy()[start : start + size].view(dtype).reshape(shape)
            self.tensors[name] = self.device[start : start + size].view(getattr(torch, dtype.name)).view(shape)


class TorchProgram:
    def __init__(self, module: nn.Module, signature: Signature, device: torch.device) -> None:
        # glibc returns freed blocks to the system unless it has seen a larger one freed, and faulting
        # them in again on every frame nearly doubles the time. 32 MB is the largest that it heeds.
        np.empty(31 << 20, np.uint8)
        self._module, self._device = module, device
        self._in = StagingBuffer(signature, device)
        self._out: StagingBuffer | None = None  # until the first run shows its shapes

    def __call__(self, inputs: Arrays) -> Arrays:
        for name, array in inputs.items():
            np.copyto(self._in.arrays[name], array)
        self._in.device.copy_(self._in.host, non_blocking=True)
        self._run()
        assert self._out
        self._out.host.copy_(self._out.device)  # waits for the device
        return {name: array.copy() for name, array in self._out.arrays.items()}

    def _run(self) -> None:
        with default_torch_state():
            outputs = self._module(**self._in.tensors)
            if not self._out:
                arrays = {name: tensor.cpu().numpy() for name, tensor in outputs.items()}
                self._out = StagingBuffer(signature_of(arrays), self._device)
            for name, tensor in outputs.items():
                self._out.tensors[name].copy_(tensor)


class CudaProgram(TorchProgram):
    """On a stream of its own. It runs eagerly until `capture` succeeds. Use it under `device.CUDA_LOCK`."""

    def __init__(self, module: nn.Module, signature: Signature, device: torch.device) -> None:
        super().__init__(module, signature, device)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._stream = torch.cuda.Stream(device)
        torch.cuda.synchronize(device)  # other streams made the weights and the buffers

    def __call__(self, inputs: Arrays) -> Arrays:
        with torch.cuda.stream(self._stream):
            return super().__call__(inputs)

    def warm_up(self) -> None:
        with torch.cuda.stream(self._stream):
            for _ in range(_WARM_UPS):
                self._run()

    def capture(self) -> None:
        """After `warm_up`. The caller's other threads may go on using the GPU meanwhile."""
        graph = torch.cuda.CUDAGraph()
        # The outer block restores the caller's stream, which `graph` leaves undone if the capture fails.
        with torch.cuda.stream(self._stream), torch.cuda.graph(graph, None, self._stream, "thread_local"):
            self._run()
        self._graph = graph

    def _run(self) -> None:
        if self._graph:
            self._graph.replay()
        else:
            with without_tf32():
                super()._run()
