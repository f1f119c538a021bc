"""Figures that need no truth, of the frames as they were recorded: what each output covers, drops and steadies."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from dcnlar_ros.depth import BEYOND_RANGE, MILLIMETRE, distances, is_hole
from dcnlar_ros.evaluation.metrics import is_right
from dcnlar_ros.messages.outputs import Output

if TYPE_CHECKING:
    from dcnlar_ros.evaluation.realsense import Chain

RAW, CHAINS = "Raw", ("RealSense chain", "…with hole filling")
_LEAST_AGREEING = 0.7  # of the readings that two consecutive frames both have
_SAMPLE = np.s_[::2, ::2]


class Untouched:
    def __init__(self) -> None:
        self._frames: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self._previous: dict[str, np.ndarray] = {}
        self._chain: Chain | None = None

    def start_run(self) -> None:
        """The next frame does not follow the last one."""
        self._previous = {}

    def add(self, output: Output) -> None:
        """Takes frames in order."""
        depth, unit = output.observation.depth, output.observation.unit
        ours = {RAW: depth, "Trusted": output.result.trusted, "Clean": output.fused.clean}
        images = {name: distances(image[_SAMPLE]) * unit for name, image in ours.items()}
        if not (self._previous and _follows(images[RAW], self._previous[RAW])):
            self._previous, self._chain = {}, None
        images |= self._filtered(output)

        holes, raw = is_hole(depth[_SAMPLE]), images[RAW]
        for name, image in images.items():
            figures = self._frames[name]
            figures["covered"].append(_share(image[holes] > 0))
            figures["rejected"].append(1 - _share(is_right(image, raw)[raw > 0]))
            noise, flicker = _change(image, self._previous[name]) if self._previous else (np.nan, np.nan)
            figures["noise"].append(noise)
            figures["flicker"].append(flicker)
        self._previous = images

    def summary(self) -> dict[str, dict[str, float | None]]:
        """Means over frames. None stands for "does not apply"."""
        return {
            name: {key: None if np.isnan(each).all() else float(np.nanmean(each)) for key, each in figures.items()}
            for name, figures in self._frames.items()
        }

    def _filtered(self, output: Output) -> dict[str, np.ndarray]:
        """In metres. Empty without pyrealsense2, which the other peers' note names."""
        depth, model = output.observation.depth, output.observation.camera_model
        if self._chain is None:
            with suppress(ImportError):
                from dcnlar_ros.evaluation.realsense import Chain

                self._chain = Chain(depth.shape[0], depth.shape[1], model.fx if model else None)
        if self._chain is None:
            return {}
        millimetres = np.rint(distances(depth) * (output.observation.unit / MILLIMETRE)).clip(0, BEYOND_RANGE)
        filtered = self._chain(millimetres.astype(np.uint16))
        return {name: image[_SAMPLE] * np.float32(MILLIMETRE) for name, image in zip(CHAINS, filtered)}


def _follows(raw: np.ndarray, previous: np.ndarray) -> bool:
    """Nothing else tells whether a folder's numbered files are a film."""
    return raw.shape == previous.shape and _share(is_right(raw, previous)[(raw > 0) & (previous > 0)]) > _LEAST_AGREEING


def _change(image: np.ndarray, previous: np.ndarray) -> tuple[float, float]:
    """The median relative change, and the share of the view that appears, vanishes or jumps."""
    both = (image > 0) & (previous > 0)
    noise = float(np.median(np.abs(image[both] / previous[both] - 1))) if both.any() else np.nan
    return noise, _share(~is_right(image, previous))


def _share(chosen: np.ndarray) -> float:
    return float(chosen.mean()) if chosen.size else np.nan
