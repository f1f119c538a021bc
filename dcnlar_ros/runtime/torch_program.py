"""A whole frame on a torch device: one upload, every step on the device, and one download."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from dcnlar_ros.depth import distances, merge
from dcnlar_ros.models.frame import FrameModel

Layout = Sequence[tuple[tuple[int, ...], np.dtype]]
_BYTE, _FLOAT = np.dtype(np.uint8), np.dtype(np.float32)


class Parcel:
    """Several arrays in one block of bytes on the host, and the same block on the device."""

    def __init__(self, layout: Layout, device: torch.device) -> None:
        sizes = [math.prod(shape) * dtype.itemsize for shape, dtype in layout]
        starts = np.cumsum([0, *(size + -size % 16 for size in sizes)]).tolist()
        self.host = torch.zeros(starts[-1], dtype=torch.uint8, pin_memory=device.type == "cuda")
        self.device = torch.zeros(starts[-1], dtype=torch.uint8, device=device)
        self.arrays, self.tensors = [], []
        for (shape, dtype), start, size in zip(layout, starts, sizes):
            self.arrays.append(self.host.numpy()[start : start + size].view(dtype).reshape(shape))
            kind = getattr(torch, dtype.name.replace("uint16", "int16"))  # torch has no arithmetic on uint16
            self.tensors.append(self.device[start : start + size].view(kind).view(shape))


class TorchProgram:
    def __init__(
        self, model: FrameModel, shape: tuple[int, ...], dtype: np.dtype, device: torch.device, capture: bool
    ) -> None:
        # glibc returns freed blocks to the system unless it has seen a larger one freed, and faulting
        # them in again on every frame nearly doubles the time. 32 MB is the largest that it heeds.
        np.empty(31 << 20, np.uint8)
        self._model = model
        self._in = Parcel([(shape, dtype), *((each, _BYTE) for each in model.guide_shapes(shape))], device)
        self._out = Parcel([(shape, dtype), (model.cells(shape), _FLOAT)], device)
        self._stream = torch.cuda.Stream() if device.type == "cuda" else None
        self._run: Callable[[], None] = self._steps
        if self._stream:
            self._stream.wait_stream(torch.cuda.current_stream())  # which made the buffers
        if capture:
            try:
                self._run = self._captured()
            except Exception as error:  # any failure of the driver or of torch
                logging.getLogger(__name__).warning(f"Running eagerly, which is slower. No CUDA graph: {error}")

    def __call__(self, *images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        for array, image in zip(self._in.arrays, images):
            np.copyto(array, image)
        with torch.cuda.stream(self._stream) if self._stream else nullcontext():
            self._in.device.copy_(self._in.host, non_blocking=True)
            self._run()
            self._out.host.copy_(self._out.device)  # waits for the stream
        dense, confidence = self._out.arrays
        return dense.copy(), confidence.copy()

    @torch.no_grad()
    def _steps(self) -> None:
        depth, *guides = self._in.tensors
        if depth.dtype == torch.int16:
            depth = depth.int() & 0xFFFF
        estimate, confidence = self._model(distances(depth), *guides)
        results: list[Tensor] = [merge(depth, estimate), confidence]
        for target, result in zip(self._out.tensors, results):
            target.copy_(result)

    def _captured(self) -> Callable[[], None]:
        with torch.cuda.stream(self._stream):
            for _ in range(3):  # cuDNN and cuBLAS must choose their kernels before the capture
                self._steps()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            self._steps()
        return graph.replay
