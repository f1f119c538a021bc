"""Arrays in, arrays out. The promises about pixels are kept here, whatever the method does."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dcnlar_ros.camera.depth import MILLIMETRE, as_readings, check_size, distances, is_hole, without
from dcnlar_ros.errors import InputError
from dcnlar_ros.methods.frame import FrameModel
from dcnlar_ros.methods.weights import METHODS, load_weights
from dcnlar_ros.runtime.device import choose_device
from dcnlar_ros.runtime.eager import EagerRunner

MIN_READINGS = 50
TRUST_THRESHOLD = 0.9
_SUREST_ESTIMATE = 254 / 255  # only a reading is certain, even after rounding to a byte


@dataclass(frozen=True, eq=False)
class Result:
    depth: np.ndarray  # dense, with the shape, type and unit of the input
    confidence: np.ndarray  # float32: the chance of being within 5% of the truth; 1 at readings
    filled: np.ndarray  # True at estimates
    method: str | None  # None if the frame had too few readings and passed through
    depth_scale: float  # metres per unit of `depth`
    trust_threshold: float

    @cached_property
    def trusted(self) -> np.ndarray:
        """As `depth`, but with "no reading" in place of unsure estimates."""
        return without(self.depth, self.confidence < self.trust_threshold)


class Completer:
    """Fills the holes of depth frames.

    `method` "auto" is DC-NLAR with colour and SBI without. `weights` replaces the shipped weights of
    the one method that the file names. `depth_scale` is the metres per unit of uint16 depth.
    """

    def __init__(
        self,
        method: str = "auto",
        weights: str | os.PathLike[str] | None = None,
        device: str = "auto",
        *,
        depth_scale: float = MILLIMETRE,
        trust_threshold: float = TRUST_THRESHOLD,
    ) -> None:
        if method != "auto" and method not in METHODS:
            raise InputError(f"Unknown method {method!r}. Choose one of: auto, {', '.join(METHODS)}.")
        if not 0 <= trust_threshold <= 1:
            raise InputError(f"The trust threshold is {trust_threshold}. It is a chance: give one from 0 to 1.")
        self.method = method
        self.device = choose_device(device)
        self.depth_scale = _checked_scale(depth_scale)
        self.trust_threshold = trust_threshold

        needed = list(METHODS) if method == "auto" else [method]
        models = {}
        if weights:
            model, _ = load_weights(weights)
            if model.name not in needed:
                raise InputError(
                    f"The weights {weights} are for {model.name}, but the method is {method}. "
                    f"Choose the method {model.name} or auto, or other weights."
                )
            models[model.name] = model
        models |= {name: load_weights(f"{name}-lite")[0] for name in needed if name not in models}
        self._runners = {name: EagerRunner(FrameModel(model), self.device) for name, model in models.items()}

    @property
    def uses_colour(self) -> bool:
        return self.method != "sbi"

    def __call__(self, depth: np.ndarray, rgb: np.ndarray | None = None, *, depth_scale: float | None = None) -> Result:
        """`depth` is HxW, uint16 or float metres. `rgb` is HxWx3 uint8, aligned with it."""
        depth = _checked_depth(depth)
        colour = [_checked_colour(rgb, depth)] if rgb is not None and self.uses_colour else []
        scale = self.depth_scale if depth_scale is None else _checked_scale(depth_scale)
        scale = scale if depth.dtype.kind == "u" else 1.0

        holes, readings = is_hole(depth), distances(depth)
        if np.count_nonzero(readings > 0) < MIN_READINGS:
            certain = (~holes).astype(np.float32)
            return Result(without(depth, holes), certain, np.zeros_like(holes), None, scale, self.trust_threshold)

        method = self.method if self.method != "auto" else "dcnlar" if colour else "sbi"
        estimate, chance = self._runners[method](readings, *colour)
        dense = depth.copy()
        np.copyto(dense, as_readings(estimate, depth.dtype), where=holes)
        confidence = np.maximum(chance.clip(0, _SUREST_ESTIMATE), ~holes, dtype=np.float32)
        return Result(dense, confidence, holes, method, scale, self.trust_threshold)


def _checked_scale(depth_scale: float) -> float:
    if not 0 < depth_scale < math.inf:
        raise InputError(f"The depth scale is {depth_scale}. Give the metres per unit: 0.001 for millimetres.")
    return depth_scale


def _checked_depth(depth: np.ndarray) -> np.ndarray:
    depth = np.asarray(depth)
    if depth.ndim != 2:
        raise InputError(f"Depth has the shape {depth.shape}. Give one channel, as a height x width array.")
    if depth.dtype.kind != "f" and depth.dtype.type is not np.uint16:
        raise InputError(f"Depth has the type {depth.dtype}. Give uint16 millimetres or float metres.")
    check_size(*depth.shape)
    return depth


def _checked_colour(rgb: np.ndarray, depth: np.ndarray) -> np.ndarray:
    rgb = np.asarray(rgb)
    if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
        raise InputError(f"Colour is {rgb.dtype} of shape {rgb.shape}. Give height x width x 3 uint8, in RGB order.")
    if rgb.shape[:2] != depth.shape:
        raise InputError(
            f"Colour is {rgb.shape[1]}x{rgb.shape[0]} but depth is {depth.shape[1]}x{depth.shape[0]}. "
            "Give depth that is aligned to the colour image, or no colour."
        )
    return rgb
