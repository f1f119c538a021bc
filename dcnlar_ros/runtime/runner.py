"""Chooses how to run a module on inputs of each signature."""

from __future__ import annotations

import logging
import math
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import islice

import torch
from torch import nn

from dcnlar_ros.runtime.device import CUDA_LOCK
from dcnlar_ros.runtime.layers import without_batch_norms
from dcnlar_ros.runtime.pool import SIZES_KEPT, ProgramPool
from dcnlar_ros.runtime.program import Arrays, Program, Signature, signature_of
from dcnlar_ros.runtime.torch_program import CudaProgram, TorchProgram
from dcnlar_ros.runtime.torch_state import default_torch_state

RUNTIMES = ("auto", "torch")
_FRAMES_OF_A_STREAM = 30  # in a set of stills of many sizes only the first few compile, unless a size keeps coming
# In elements of the first input. A CPU finishes fewer in milliseconds on plain torch, and tracing more takes gigabytes.
_WORTH_COMPILING = range(200 * 200, 3840 * 2160 + 1)
_LOGGER = logging.getLogger(__name__)


class Runner:
    def __init__(
        self,
        module: nn.Module,
        device: torch.device,
        pool: ProgramPool,
        *,
        compiles: bool,
        threads: int,
        in_background: bool = False,
    ) -> None:
        """`in_background` is for the CPU: a capture on a GPU takes only a few frames."""
        self._on_gpu = device.type != "cpu"
        self._pool, self._compiles, self._threads = pool, compiles, threads
        self._in_background = in_background and not self._on_gpu
        # On a GPU the threads take turns, so that no capture meets other work of ours and one program serves them all.
        self._turn = CUDA_LOCK if self._on_gpu else nullcontext()
        module = without_batch_norms(module.eval())
        with self._turn:
            self._module = module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._device = next(self._module.parameters()).device  # with its index, whichever GPU a caller makes current
        self._seen: Counter[Signature] = Counter()
        self._compiling = threading.Lock()

    def __call__(self, inputs: Arrays) -> Arrays:
        with self._program(signature_of(inputs), may_wait=not self._in_background) as program:
            return program(inputs)

    def prepare(self, signature: Signature) -> None:
        with self._program(signature, may_wait=True):
            pass

    @contextmanager
    def _program(self, signature: Signature, may_wait: bool) -> Iterator[Program]:
        with self._turn:
            compiled = self._is_worth_compiling(signature)
            program = self._pool.take(signature, (self._module, compiled))
            if compiled and not program and not may_wait and not self._loads_at_once(signature):
                self._compile_in_background(signature)
                compiled, program = False, self._pool.take(signature, (self._module, False))
            program = program or self._build(signature, compiled)
            yield program
            self._pool.put(signature, (self._module, compiled), program)

    def _is_worth_compiling(self, signature: Signature) -> bool:
        if not self._compiles or (not self._on_gpu and math.prod(signature[0].shape) not in _WORTH_COMPILING):
            return False
        self._seen[signature] += 1
        return self._seen[signature] > _FRAMES_OF_A_STREAM or signature in islice(self._seen.copy(), SIZES_KEPT)

    def _loads_at_once(self, signature: Signature) -> bool:
        """From the cache, which costs fewer frames and less memory than plain torch would meanwhile."""
        with suppress(ImportError):
            from dcnlar_ros.runtime.openvino_program import is_compiled

            return not self._compiling.locked() and is_compiled(self._module, signature)
        return False

    def _compile_in_background(self, signature: Signature) -> None:
        """One at a time. A signature that has to wait asks again with its next frame."""

        def work() -> None:
            try:
                self._pool.put(signature, (self._module, True), self._build(signature, True))
            finally:
                self._compiling.release()

        if self._compiling.acquire(blocking=False):
            threading.Thread(target=work, name="compile").start()

    def _build(self, signature: Signature, compiled: bool) -> Program:
        with default_torch_state():
            if self._on_gpu:
                return self._for_gpu(signature, compiled)
            if compiled:
                try:
                    from dcnlar_ros.runtime.openvino_program import OpenVINOProgram

                    return OpenVINOProgram(self._module, signature, self._threads, apart=self._in_background)
                except Exception as error:  # not installed, or no kernels for this CPU
                    _LOGGER.warning(f"Running on plain torch, which is slower. OpenVINO failed: {error}")
                    self._compiles = False
            return TorchProgram(self._module, signature, self._device)

    def _for_gpu(self, signature: Signature, compiled: bool) -> Program:
        program = CudaProgram(self._module, signature, self._device)
        if compiled:
            program.warm_up()  # what fails here would fail without a graph too
            try:
                program.capture()
            except Exception as error:  # any failure of the driver or of torch
                _LOGGER.warning(f"Running eagerly, which is slower. No CUDA graph: {error}")
                self._compiles = False
        return program
