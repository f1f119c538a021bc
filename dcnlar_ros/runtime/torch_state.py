"""Our results must not depend on how the calling program has set torch up."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import torch

# torch 2.9 gave each kind of operation a precision of its own, beside the older switches.
_OPERATIONS = (
    [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul, torch.backends.mkldnn.conv, torch.backends.cudnn.conv]  # type: ignore[attr-defined,unused-ignore]
    if hasattr(torch.backends, "fp32_precision")
    else []
)


class _Globals(NamedTuple):
    """The settings that hold for the whole process, at torch's defaults."""

    dtype: torch.dtype = torch.float32
    matmul: str = "highest"
    cudnn_tf32: bool = True
    precisions: tuple[str, ...] = ("ieee", "ieee", "ieee", "tf32")[: len(_OPERATIONS)]

    @classmethod
    def read(cls) -> _Globals:
        try:
            matmul = torch.get_float32_matmul_precision()
        except RuntimeError:  # the caller has used the newer switches, which `precisions` holds
            matmul = "highest"
        cudnn_tf32 = bool(_OPERATIONS) or torch.backends.cudnn.allow_tf32
        return cls(torch.get_default_dtype(), matmul, cudnn_tf32, tuple(map(_precision_of, _OPERATIONS)))

    def write(self) -> None:
        torch.set_default_dtype(self.dtype)
        torch.set_float32_matmul_precision(self.matmul)
        if not _OPERATIONS:
            torch.backends.cudnn.allow_tf32 = self.cudnn_tf32
        for operation, precision in zip(_OPERATIONS, self.precisions):
            operation.fp32_precision = "none"  # it inherits, if that gives the same
            if _precision_of(operation) != precision:
                operation.fp32_precision = precision


def _precision_of(operation: object) -> str:
    return operation.fp32_precision.replace("none", "ieee")  # type: ignore[attr-defined]


class _DefaultGlobals:
    """The first thread to enter sets them, unless they are so already, and the last to leave restores the caller's."""

    def __init__(self) -> None:
        self._lock, self._users, self._callers = threading.Lock(), 0, _Globals()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._callers = _Globals.read()
                if self._callers != _Globals():
                    _Globals().write()
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users and self._callers != _Globals():
                self._callers.write()


_DEFAULT_GLOBALS = _DefaultGlobals()


@contextmanager
def default_torch_state() -> Iterator[None]:
    """As in a fresh process, but without gradients."""
    with _DEFAULT_GLOBALS, torch.inference_mode(False), torch.no_grad(), ExitStack() as more:
        more.enter_context(torch.autocast("cpu", enabled=False))
        if torch.is_autocast_enabled():
            more.enter_context(torch.autocast("cuda", enabled=False))
        if not torch.empty(0).is_cpu:  # only then, since it slows every operation
            more.enter_context(torch.device("cpu"))
        yield


@contextmanager
def without_tf32() -> Iterator[None]:
    """By default cuDNN rounds features to 10 bits. A change of unit then moves some pixels to another surface."""
    with default_torch_state():
        _Globals(cudnn_tf32=False, precisions=("ieee",) * len(_OPERATIONS)).write()
        try:
            yield
        finally:
            _Globals().write()
