"""Chooses how to run a method on frames of each size, and keeps what it has prepared."""

from __future__ import annotations

import logging
import threading
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from itertools import islice, pairwise

import numpy as np
import torch
from torch import nn

from dcnlar_ros.models.frame import FrameModel
from dcnlar_ros.models.grid import grid_stride
from dcnlar_ros.models.method import Method
from dcnlar_ros.runtime.torch_program import TorchProgram

# Depth and the guides of FrameModel, to dense depth and the confidence of each cell.
Program = Callable[..., tuple[np.ndarray, np.ndarray]]
RUNTIMES = ("auto", "torch")
_SIZES_KEPT = 3
_SIZES_TO_COMPILE = 4  # compiling takes seconds, so in a set of stills of many sizes the rest run on plain torch
_FRAMES_OF_A_STREAM = 30  # unless they keep coming
_LEAST_TO_COMPILE = 200 * 200  # pixels; plain torch finishes a smaller frame in a few milliseconds


class Runner:
    def __init__(self, method: Method, device: torch.device, runtime: str, threads: int) -> None:
        self.method = _without_batch_norms(method.eval()).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._device, self._threads = device, threads
        self._compiles = runtime == "auto"
        self._seen: Counter[tuple[int, ...]] = Counter()
        self._own = threading.local()  # a program has buffers, so threads cannot share one

    def stride(self, shape: tuple[int, ...]) -> int:
        return grid_stride(shape[0], shape[1], self.method.max_cells)

    def program(self, shape: tuple[int, ...], dtype: np.dtype) -> Program:
        """Slow the first time that a thread asks for a size."""
        if not hasattr(self._own, "programs"):
            self.forget_other_sizes(shape)
        if shape[0] * shape[1] < _LEAST_TO_COMPILE:
            return self._own.programs(shape, dtype, False)
        self._seen[shape] += 1
        is_early = shape in islice(self._seen.copy(), _SIZES_TO_COMPILE)
        return self._own.programs(shape, dtype, is_early or self._seen[shape] > _FRAMES_OF_A_STREAM)

    def forget_other_sizes(self, shape: tuple[int, ...]) -> None:
        """A compiled program holds some 50 MB."""
        if getattr(self._own, "shape", None) != shape:
            self._own.programs, self._own.shape = lru_cache(_SIZES_KEPT)(self._build), shape

    def _build(self, shape: tuple[int, ...], dtype: np.dtype, worth_compiling: bool) -> Program:
        on_gpu, compiles = self._device.type == "cuda", self._compiles and worth_compiling
        has_bfloat16 = on_gpu and torch.cuda.get_device_capability() >= (8, 0)
        model = FrameModel(self.method, self.stride(shape), half=has_bfloat16 and self._compiles)
        if compiles and not on_gpu and self.method.preset == "lite":  # tracing a paper preset takes minutes
            try:
                from dcnlar_ros.runtime.openvino_program import OpenVINOProgram

                return OpenVINOProgram(model, shape, self._threads)
            except Exception as error:  # not installed, or no kernels for this CPU
                logging.getLogger(__name__).warning(
                    f"Running on plain torch, which is slower. OpenVINO failed: {error}"
                )
                self._compiles = False
        return TorchProgram(model, shape, dtype, self._device, capture=on_gpu and compiles)


def _without_batch_norms(method: Method) -> Method:
    """Folds each into the convolution before it."""
    for layers in [each for each in method.modules() if isinstance(each, nn.Sequential)]:
        for index, (first, second) in enumerate(pairwise(list(layers))):
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                layers[index], layers[index + 1] = nn.utils.fuse_conv_bn_eval(first, second), nn.Identity()
    return method
