"""Keeps pictures of a few frames, in bounded memory, from which to show typical and worst ones."""

from __future__ import annotations

import statistics
from typing import NamedTuple

import numpy as np

from dcnlar_ros.evaluation.protocols import Trial
from dcnlar_ros.preview import panels

SHOWN = 2  # of each kind
_CANDIDATES = 16


class Picture(NamedTuple):
    label: str
    mae: float
    panels: list[np.ndarray]  # colour, before, after


class Gallery:
    def __init__(self) -> None:
        self._errors: list[float] = []
        self._worst: list[Picture] = []
        self._spread: list[Picture] = []
        self._every = 1

    def add(self, label: str, mae: float, trial: Trial, completed: np.ndarray) -> None:
        picture = Picture(label, mae, [np.array(each) for each in panels(trial.rgb, trial.depth, completed)])
        self._worst = sorted([*self._worst, picture], key=lambda each: -each.mae)[:SHOWN]
        if len(self._errors) % self._every == 0:
            self._spread.append(picture)
        if len(self._spread) > _CANDIDATES:
            self._spread, self._every = self._spread[::2], 2 * self._every
        self._errors.append(mae)

    def chosen(self) -> dict[str, list[Picture]]:
        median = statistics.median(self._errors)
        return {"Typical": sorted(self._spread, key=lambda each: abs(each.mae - median))[:SHOWN], "Worst": self._worst}
