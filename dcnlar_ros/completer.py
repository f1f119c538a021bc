"""Arrays in, arrays out. The promises about pixels are kept here, whatever the method does."""

from __future__ import annotations

import copy
import math
import os
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch

from dcnlar_ros.depth import MILLIMETRE, check_size, distances, is_hole, unit_of, without
from dcnlar_ros.errors import InputError
from dcnlar_ros.models.method import Method
from dcnlar_ros.models.weights import METHODS, load_weights
from dcnlar_ros.observation import Observation
from dcnlar_ros.runtime.device import choose_device
from dcnlar_ros.runtime.runner import RUNTIMES, Runner

MIN_READINGS = 50
TRUST_THRESHOLD = 0.9
_MOST_THREADS = 4  # by default; the network is too small to keep more busy


@dataclass(frozen=True, eq=False)
class Result:
    depth: np.ndarray  # dense, with the shape, type and unit of the input
    filled: np.ndarray  # True at estimates
    method: str | None  # None if the frame passed through unfilled
    depth_scale: float  # metres per unit of `depth`
    trust_threshold: float
    _chances: np.ndarray | None = None  # the confidence of each cell of the working grid
    _stride: int = 1

    @classmethod
    def unfilled(cls, depth: np.ndarray, unit: float) -> Result:
        holes = is_hole(depth)
        return cls(without(depth, holes), np.zeros_like(holes), None, unit, TRUST_THRESHOLD)

    @cached_property
    def confidence(self) -> np.ndarray:
        """float32: the chance of being within 5% of the truth; 1 at readings."""
        if self._chances is None:
            return (~is_hole(self.depth)).astype(np.float32)
        return np.maximum(self._at_pixels(self._chances), ~self.filled, dtype=np.float32)

    @cached_property
    def trusted(self) -> np.ndarray:
        """As `depth`, but with "no reading" in place of unsure estimates."""
        if self._chances is None:
            return self.depth.copy()
        unsure = self._at_pixels((self._chances < self.trust_threshold).view(np.uint8))
        return without(self.depth, self.filled & unsure.view(bool))

    def _at_pixels(self, cells: np.ndarray) -> np.ndarray:
        pixels = cv2.resize(cells, None, fx=self._stride, fy=self._stride, interpolation=cv2.INTER_NEAREST_EXACT)
        return pixels[: self.depth.shape[0], : self.depth.shape[1]]


class Completer:
    """Fills the holes of depth frames.

    `method` "auto" is DC-NLAR with colour and SBI without. `weights` replaces the shipped weights of
    the one method that the file names. `depth_scale` is the metres per unit of uint16 depth.
    """

    def __init__(
        self,
        method: str = "auto",
        weights: str | os.PathLike[str] | Method | None = None,
        device: str = "auto",
        *,
        depth_scale: float = MILLIMETRE,
        trust_threshold: float = TRUST_THRESHOLD,
        threads: int | None = None,
        runtime: str = "auto",
    ) -> None:
        if method != "auto" and method not in METHODS:
            raise InputError(f"Unknown method {method!r}. Choose one of: auto, {', '.join(METHODS)}.")
        if runtime not in RUNTIMES:
            raise InputError(f"Unknown runtime {runtime!r}. Choose one of: {', '.join(RUNTIMES)}.")
        if not 0 <= trust_threshold <= 1:
            raise InputError(f"The trust threshold is {trust_threshold}. It is a chance: give one from 0 to 1.")
        if threads is not None and threads < 1:
            raise InputError(f"The number of threads is {threads}. Give at least 1.")
        self.method = method
        self.device = choose_device(device)
        self.depth_scale = _checked_scale(depth_scale)
        self.trust_threshold = trust_threshold

        models = {name: load_weights(f"{name}-lite")[0] for name in METHODS}
        if weights:
            model = copy.deepcopy(weights) if isinstance(weights, Method) else load_weights(weights)[0]
            if method not in ("auto", model.name):
                raise InputError(
                    f"The weights {weights} are for {model.name}, but the method is {method}. "
                    f"Choose the method {model.name} or auto, or other weights."
                )
            models[model.name] = model
        threads = threads or min(torch.get_num_threads(), _MOST_THREADS)
        self._runners = {name: Runner(model, self.device, runtime, threads) for name, model in models.items()}

    @property
    def uses_colour(self) -> bool:
        return self.method != "sbi"

    def prepare(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        """Readies this thread for frames of this size, with each method that it may need, and drops other sizes."""
        for runner in self._runners.values():
            runner.forget_other_sizes(shape)
        for name in METHODS if self.method == "auto" else [self.method]:
            self._runners[name].program(shape, dtype)

    def __call__(
        self,
        depth: np.ndarray,
        rgb: np.ndarray | None = None,
        *,
        depth_scale: float | None = None,
        has_colour: np.ndarray | None = None,
    ) -> Result:
        """`depth` is HxW, uint16 or float metres. `rgb` is HxWx3 uint8, aligned with it, and real at `has_colour`."""
        depth = _checked_depth(depth)
        scale = self.depth_scale if depth_scale is None else _checked_scale(depth_scale)
        return self.complete(Observation(depth, unit_of(depth, scale), rgb, has_colour))

    def configured(self, method: str, trust_threshold: float) -> Completer:
        """A twin with other choices, which shares the loaded and compiled networks."""
        twin = copy.copy(self)
        twin.method, twin.trust_threshold = method, trust_threshold
        return twin

    def complete(self, observation: Observation) -> Result:
        depth, rgb, has_colour, method = observation.depth, observation.rgb, observation.has_colour, self.method
        method = method if method != "auto" else "sbi" if rgb is None else "dcnlar"
        runner = self._runners[method]
        stride = runner.stride(depth.shape)
        guides = _guides(rgb, has_colour, depth, stride) if runner.method.uses_colour else ()
        # A sample nearly always settles it.
        if all(np.count_nonzero(distances(depth[::step, ::step])) < MIN_READINGS for step in (16, 1)):
            return Result.unfilled(depth, observation.unit)

        native = np.ascontiguousarray(depth, depth.dtype.newbyteorder("="))
        dense, chances = runner.program(native.shape, native.dtype)(native, *guides)
        dense = dense.astype(depth.dtype, copy=False)
        return Result(dense, is_hole(native), method, observation.unit, self.trust_threshold, chances, stride)


def _checked_scale(depth_scale: float) -> float:
    if not 0 < depth_scale < math.inf:
        raise InputError(f"The depth scale is {depth_scale}. Give the metres per unit: 0.001 for millimetres.")
    return depth_scale


def _checked_depth(depth: np.ndarray) -> np.ndarray:
    depth = np.asarray(depth)
    if depth.ndim != 2:
        raise InputError(f"Depth has the shape {depth.shape}. Give one channel, as a height x width array.")
    if depth.dtype.type not in (np.uint16, np.float16, np.float32, np.float64):
        raise InputError(f"Depth has the type {depth.dtype}. Give uint16 millimetres or float metres.")
    check_size(*depth.shape)
    return depth


def _guides(
    rgb: np.ndarray | None, has_colour: np.ndarray | None, depth: np.ndarray, stride: int
) -> tuple[np.ndarray, ...]:
    if rgb is None:
        rgb, has_colour = np.zeros((*depth.shape, 3), np.uint8), np.zeros(depth.shape, bool)
    rgb = np.asarray(rgb)
    if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
        raise InputError(f"Colour is {rgb.dtype} of shape {rgb.shape}. Give height x width x 3 uint8, in RGB order.")
    if rgb.shape[:2] != depth.shape:
        raise InputError(
            f"Colour is {rgb.shape[1]}x{rgb.shape[0]} but depth is {depth.shape[1]}x{depth.shape[0]}. "
            "Give depth that is aligned to the colour image, or no colour."
        )
    mask = np.ones(depth.shape, bool) if has_colour is None else np.asarray(has_colour, bool)
    if mask.shape != depth.shape:
        raise InputError(f"has_colour has the shape {mask.shape}. Give the depth's, {depth.shape}.")
    return np.ascontiguousarray(rgb), np.ascontiguousarray(mask[::stride, ::stride]).view(np.uint8)
