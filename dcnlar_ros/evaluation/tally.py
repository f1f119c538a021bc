"""Adds up one method's figures over the frames of a recording."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import cv2
import numpy as np

from dcnlar_ros.completer import Result
from dcnlar_ros.depth import nearest_fill
from dcnlar_ros.evaluation.metrics import errors, flicker, flying_pixels, is_right
from dcnlar_ros.evaluation.protocols import Trial

DISTANCES = (1, 2, 4, 8, 16, 32, 64)  # pixels from a reading: where each band starts
_CONFIDENCE_BINS = 10


def distance_bands(trial: Trial) -> np.ndarray:
    """The band of each scored pixel."""
    distance = cv2.distanceTransform((trial.depth == 0).view(np.uint8), cv2.DIST_L2, 5)
    return np.digitize(distance[trial.scored], DISTANCES[1:])


class Tally:
    def __init__(self) -> None:
        self.frames: dict[str, list[float]] = defaultdict(list)
        self._by_distance = np.zeros((2, len(DISTANCES)))
        self._by_confidence = np.zeros((3, _CONFIDENCE_BINS))
        self._previous_error: np.ndarray = np.zeros(0)

    def start_run(self) -> None:
        """The next frame does not follow the last one."""
        self._previous_error = np.zeros(0)

    def add(self, trial: Trial, bands: np.ndarray, outcome: np.ndarray | Result, scale: float, seconds: float) -> None:
        """`scale` is the metres per unit of the trial."""
        dense = outcome.depth if isinstance(outcome, Result) else outcome
        if not dense.all():  # what a peer leaves empty takes its nearest neighbour's value
            dense = nearest_fill(dense)
        estimate, truth = scale * dense[trial.scored].astype(float), scale * trial.truth[trial.scored].astype(float)
        error = np.full(dense.shape, np.nan, np.float32)
        error[trial.scored] = estimate / truth - 1
        flying = flying_pixels(dense, np.where(trial.truth > 0, trial.truth, trial.depth))
        figures = errors(estimate, truth)._asdict() | {
            "mid_air": flying[trial.scored].mean(),  # the name that `eval --json` gives flying pixels
            "flicker": flicker(error, self._previous_error),
            "trusted": np.nan,
            "trusted_right": np.nan,
            "milliseconds": 1e3 * seconds,
        }
        self._previous_error = error
        self._by_distance += [np.bincount(bands, each, len(DISTANCES)) for each in (None, np.abs(estimate - truth))]
        if isinstance(outcome, Result):
            estimated = outcome.filled[trial.scored]
            right, confidence = is_right(estimate, truth)[estimated], outcome.confidence[trial.scored][estimated]
            trusted = confidence >= outcome.trust_threshold
            figures["trusted"] = _mean(trusted)
            figures["trusted_right"] = _mean(right[trusted])
            bins = (confidence * _CONFIDENCE_BINS).astype(int)
            self._by_confidence += [np.bincount(bins, each, _CONFIDENCE_BINS) for each in (None, confidence, right)]
        for name, value in figures.items():
            self.frames[name].append(np.nan if value is None else float(value))

    def summary(self) -> dict[str, Any]:
        """Means over frames, but the median time. None stands for "does not apply"."""
        figures = {name: _mean(np.array(values)[~np.isnan(values)]) for name, values in self.frames.items()}
        return figures | {
            "milliseconds": float(np.median(self.frames["milliseconds"])),
            "error_by_distance": [
                {"from_pixels": start, "mae": total / count}
                for start, (count, total) in zip(DISTANCES, self._by_distance.T.tolist())
                if count
            ],
            "reliability": [
                {"confidence": confidence / count, "right": right / count, "pixels": int(count)}
                for count, confidence, right in self._by_confidence.T.tolist()
                if count
            ],
        }


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if values.size else None
