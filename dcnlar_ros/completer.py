"""Arrays in, arrays out. The promises about pixels are kept here, whatever the method does."""

from __future__ import annotations

import copy
import math
import os
from collections.abc import Mapping

import numpy as np
import torch

from dcnlar_ros.depth import MILLIMETRE, check_size, distances, is_hole, merge, unit_of
from dcnlar_ros.errors import InputError
from dcnlar_ros.gpu_check import Mode, check_agreement, gpu_modes, sample_frame, use_first_working
from dcnlar_ros.models.config import METHODS
from dcnlar_ros.models.frame import FrameModel
from dcnlar_ros.models.network import Network
from dcnlar_ros.models.weights import load_weights
from dcnlar_ros.observation import Observation
from dcnlar_ros.result import TRUST_THRESHOLD, Cells, Result
from dcnlar_ros.runtime.device import choose_device
from dcnlar_ros.runtime.pool import ProgramPool
from dcnlar_ros.runtime.program import Arrays, signature_of
from dcnlar_ros.runtime.runner import RUNTIMES, Runner
from dcnlar_ros.runtime.torch_state import default_torch_state

MIN_READINGS = 50
_CPU = torch.device("cpu")
_MOST_THREADS = 4  # by default; the network is too small to keep more busy


class Completer:
    """Fills the holes of depth frames.

    `method` "auto" is DC-NLAR with colour and SBI without. `weights` replaces the shipped weights of
    the one method that the file names. `depth_scale` is the metres per unit of uint16 depth.
    With `background_compile`, no frame waits for a compile: plain torch serves it meanwhile.
    """

    def __init__(
        self,
        method: str = "auto",
        weights: str | os.PathLike[str] | Network | None = None,
        device: str = "auto",
        *,
        depth_scale: float = MILLIMETRE,
        trust_threshold: float = TRUST_THRESHOLD,
        threads: int | None = None,
        runtime: str = "auto",
        background_compile: bool = False,
    ) -> None:
        if method != "auto" and method not in METHODS:
            raise InputError(f"Unknown method {method!r}. Choose one of: auto, {', '.join(METHODS)}.")
        if runtime not in RUNTIMES:
            raise InputError(f"Unknown runtime {runtime!r}. Choose one of: {', '.join(RUNTIMES)}.")
        if not 0 <= trust_threshold <= 1:
            raise InputError(f"The trust threshold is {trust_threshold}. It is a probability: give one from 0 to 1.")
        if threads is not None and threads < 1:
            raise InputError(f"The number of threads is {threads}. Give at least 1.")
        self.method = method
        self.depth_scale = _checked_scale(depth_scale)
        self.trust_threshold = trust_threshold
        self._threads = threads or min(torch.get_num_threads(), _MOST_THREADS)
        self._background_compile = background_compile

        chosen, compiles = choose_device(device), runtime == "auto"
        with default_torch_state():
            networks = _load_networks(method, weights)
            if chosen == _CPU or not self._try_gpu(networks, gpu_modes(chosen, compiles), device == "cuda"):
                self._use(networks, Mode(_CPU, compiles))

    @property
    def uses_colour(self) -> bool:
        return self.method != "sbi"

    def prepare(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        """Compiles for frames of this size, with each method that it may need, and waits for that."""
        for name in METHODS if self.method == "auto" else [self.method]:
            inputs = _named_inputs(Observation(np.zeros(shape, dtype), 1.0), self._models[name])
            self._runners[name].prepare(signature_of(inputs))

    def unload(self) -> None:
        """Frees the memory of all that is compiled. What is needed again comes back from the cache."""
        self._pool.clear()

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
        method = self.method if self.method != "auto" else "sbi" if observation.rgb is None else "dcnlar"
        depth, model = observation.depth, self._models[method]
        inputs = _named_inputs(observation, model)
        if not _has_enough_readings(depth):
            return Result.unfilled(depth, observation.unit)
        outputs = self._runners[method](inputs)
        if not math.isfinite(outputs["checksum"][0]):
            raise InputError(f"The estimate of {method} is not finite. Give other weights, or choose another device.")
        cells = Cells(outputs["confidence"], outputs["outlier"], model.outlier_threshold, model.stride(depth.shape))
        dense = _from_runtime(outputs["dense"], depth)
        return Result(dense, is_hole(depth), method, observation.unit, self.trust_threshold, cells)

    def _use(self, networks: Mapping[str, Network], mode: Mode) -> None:
        self.device, self._pool = mode.device, ProgramPool()
        self._models = {name: FrameModel(network) for name, network in networks.items()}
        self._runners = {
            name: Runner(
                model,
                mode.device,
                self._pool,
                # Tracing a paper preset for the CPU takes minutes.
                compiles=mode.compiles and (mode.device != _CPU or model.network.config.preset != "paper"),
                threads=self._threads,
                in_background=self._background_compile,
            )
            for name, model in self._models.items()
        }

    def _try_gpu(self, networks: Mapping[str, Network], modes: list[Mode], is_required: bool) -> bool:
        """Uses the first of the modes in which both methods agree with the CPU, if there is one."""

        def samples(mode: Mode) -> list[Result]:
            self._use(copy.deepcopy(networks), mode)
            return [self.configured(name, self.trust_threshold).complete(sample_frame()) for name in METHODS]

        def use(mode: Mode) -> None:
            for result, on_cpu in zip(samples(mode), expected):
                check_agreement(result, on_cpu)

        expected = samples(Mode(_CPU, compiles=False))
        return use_first_working(modes, use, is_required)


def _load_networks(method: str, weights: str | os.PathLike[str] | Network | None) -> dict[str, Network]:
    networks = {name: load_weights(f"{name}-lite")[0] for name in METHODS}
    if weights:
        network = copy.deepcopy(weights) if isinstance(weights, Network) else load_weights(weights)[0]
        if method not in ("auto", network.config.method):
            raise InputError(
                f"The weights {weights} are for {network.config.method}, but the method is {method}. "
                f"Choose the method {network.config.method} or auto, or other weights."
            )
        networks[network.config.method] = network
    return networks


def _has_enough_readings(depth: np.ndarray) -> bool:
    """A sample nearly always settles it."""
    return any(np.count_nonzero(distances(depth[::step, ::step])) >= MIN_READINGS for step in (16, 1))


def _to_runtime(depth: np.ndarray) -> np.ndarray:
    """Runtimes have the two types of ROS: 16 bits, which they take as int16, and float32."""
    if depth.dtype.type is np.uint16:
        return np.ascontiguousarray(depth, np.uint16).view(np.int16)
    return np.ascontiguousarray(depth) if depth.dtype == np.float32 else distances(depth)


def _from_runtime(dense: np.ndarray, depth: np.ndarray) -> np.ndarray:
    if depth.dtype.type is np.uint16:
        return dense.view(np.uint16).astype(depth.dtype, copy=False)
    return dense if depth.dtype == np.float32 else merge(depth, dense).astype(depth.dtype, copy=False)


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


def _named_inputs(observation: Observation, model: FrameModel) -> Arrays:
    depth, rgb, has_colour = observation.depth, observation.rgb, observation.has_colour
    if not model.network.config.uses_colour:
        return {"depth": _to_runtime(depth)}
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
    if has_colour is not None and np.shape(has_colour) != depth.shape:
        raise InputError(f"has_colour has the shape {np.shape(has_colour)}. Give the depth's, {depth.shape}.")
    cells = np.s_[:: model.stride(depth.shape), :: model.stride(depth.shape)]
    mask = np.ones(depth[cells].shape, bool) if has_colour is None else np.asarray(has_colour, bool)[cells]
    return {
        "depth": _to_runtime(depth),
        "rgb": np.ascontiguousarray(rgb),
        "has_colour": np.ascontiguousarray(mask).view(np.uint8),
    }
