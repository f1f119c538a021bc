"""Chooses how to run a module on inputs of each signature, and keeps what it has prepared."""

from __future__ import annotations

import logging
import math
import threading
from collections import Counter
from functools import lru_cache
from itertools import islice, pairwise

import torch
from torch import nn

from dcnlar_ros.runtime.program import Arrays, Program, Signature, signature_of
from dcnlar_ros.runtime.torch_program import TorchProgram

RUNTIMES = ("auto", "torch")
_SIZES_KEPT = 3
_SIZES_TO_COMPILE = 4  # compiling takes seconds, so in a set of stills of many sizes the rest run on plain torch
_FRAMES_OF_A_STREAM = 30  # unless they keep coming
_LEAST_TO_COMPILE = 200 * 200  # elements of the first input; plain torch finishes fewer in a few milliseconds


class Runner:
    def __init__(self, module: nn.Module, device: torch.device, compiles: bool, threads: int) -> None:
        self._module = _without_batch_norms(module.eval()).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._device, self._threads, self._compiles = device, threads, compiles
        self._seen: Counter[Signature] = Counter()
        self._own = threading.local()  # a program has buffers, so threads cannot share one

    def __call__(self, inputs: Arrays) -> Arrays:
        return self.program(signature_of(inputs))(inputs)

    def program(self, signature: Signature) -> Program:
        """Slow the first time that a thread asks for a signature."""
        if not hasattr(self._own, "programs"):
            self.forget_other_sizes(signature[0].shape)
        if math.prod(signature[0].shape) < _LEAST_TO_COMPILE:
            return self._own.programs(signature, False)
        self._seen[signature] += 1
        is_early = signature in islice(self._seen.copy(), _SIZES_TO_COMPILE)
        return self._own.programs(signature, is_early or self._seen[signature] > _FRAMES_OF_A_STREAM)

    def forget_other_sizes(self, shape: tuple[int, ...]) -> None:
        """A compiled program holds some 50 MB."""
        if getattr(self._own, "shape", None) != shape:
            self._own.programs, self._own.shape = lru_cache(_SIZES_KEPT)(self._build), shape

    def _build(self, signature: Signature, worth_compiling: bool) -> Program:
        on_gpu, compiles = self._device.type == "cuda", self._compiles and worth_compiling
        if compiles and not on_gpu:
            try:
                from dcnlar_ros.runtime.openvino_program import OpenVINOProgram

                return OpenVINOProgram(self._module, signature, self._threads)
            except Exception as error:  # not installed, or no kernels for this CPU
                logging.getLogger(__name__).warning(
                    f"Running on plain torch, which is slower. OpenVINO failed: {error}"
                )
                self._compiles = False
        return TorchProgram(self._module, signature, self._device, capture=on_gpu and compiles)


def _without_batch_norms(module: nn.Module) -> nn.Module:
    """Folds each into the convolution before it."""
    for layers in [each for each in module.modules() if isinstance(each, nn.Sequential)]:
        for index, (first, second) in enumerate(pairwise(list(layers))):
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                layers[index], layers[index + 1] = nn.utils.fuse_conv_bn_eval(first, second), nn.Identity()
    return module
