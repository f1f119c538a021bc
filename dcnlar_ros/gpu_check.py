"""The check at start-up. torch may see a GPU that it has no kernels for, so one small frame must match the CPU's."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import torch

from dcnlar_ros.errors import InputError
from dcnlar_ros.observation import Observation
from dcnlar_ros.result import Result
from dcnlar_ros.runtime.device import TORCH_REMEDY

_MAX_DEPTH_ERROR = 0.02  # at the 90th percentile, since rounding may move a pixel at an edge to the other surface
_MAX_CONFIDENCE_ERROR = 0.1  # on average
_LOGGER = logging.getLogger(__name__)


class Mode(NamedTuple):
    device: torch.device
    compiles: bool

    def __str__(self) -> str:
        return "with a graph" if self.compiles else "without a graph"


def gpu_modes(device: torch.device, compiles: bool) -> list[Mode]:
    """The fastest first."""
    return [Mode(device, graph) for graph in ([True, False] if compiles else [False])]


def use_first_working(modes: Iterable[Mode], use: Callable[[Mode], None], is_required: bool) -> bool:
    """Stops at the first mode for which `use` does not raise, and says why the ones before it failed."""
    failures: dict[str, list[str]] = {}

    def why() -> str:
        return "; ".join(f"{', '.join(failed)}: {cause}" for cause, failed in failures.items())

    for mode in modes:
        try:
            use(mode)
        except Exception as error:  # any failure of the driver or of torch
            cause = str(error).strip().partition("\n")[0].rstrip(".") or repr(error)
            failures.setdefault(cause, []).append(str(mode))
            continue
        if failures:
            _LOGGER.warning(f"The GPU runs {mode}, which is slower. It failed its check {why()}.")
        return True
    problem = f"Under torch {torch.__version__}, the GPU failed its check {why()}. {TORCH_REMEDY}"
    if is_required:
        raise InputError(f"{problem}, or choose the device cpu.")
    _LOGGER.warning(f"The CPU does the work. {problem}.")
    return False


def sample_frame() -> Observation:
    """A box before a slanted wall, each with a hole."""
    depth = np.tile(np.linspace(2000, 3000, 64), (48, 1)).astype(np.uint16)
    rgb = np.full((48, 64, 3), 180, np.uint8)
    depth[12:36, 8:32], rgb[12:36, 8:32] = 1000, (150, 40, 40)
    depth[20:28, 16:24] = depth[16:32, 42:54] = 0
    return Observation(depth, 0.001, rgb)


def check_agreement(result: Result, expected: Result) -> None:
    filled = expected.filled
    if not np.array_equal(result.depth[~filled], expected.depth[~filled]):
        raise ArithmeticError("it changes readings")
    if not np.percentile(np.abs(result.depth[filled] / expected.depth[filled] - 1), 90) <= _MAX_DEPTH_ERROR:
        raise ArithmeticError("its estimates differ from the CPU's")
    if not np.abs(result.confidence - expected.confidence)[filled].mean() <= _MAX_CONFIDENCE_ERROR:
        raise ArithmeticError("its confidence differs from the CPU's")
