"""Keeps pictures of a few frames, in bounded memory, from which to show typical and worst ones."""

from __future__ import annotations

import statistics
from typing import NamedTuple

import cv2
import numpy as np

from dcnlar_ros.evaluation.protocols import Trial
from dcnlar_ros.evaluation.side_view import side_views
from dcnlar_ros.messages.outputs import Output
from dcnlar_ros.preview import panels

SHOWN = 2  # of each kind
_CANDIDATES = 16


class Picture(NamedTuple):
    """Its images are JPEG files."""

    label: str
    mae: float
    untouched: dict[str, bytes]  # the frame as it was recorded, and what becomes of it, by caption
    before: bytes  # the trial's input
    after: bytes


class Gallery:
    def __init__(self) -> None:
        self._errors: list[float] = []
        self._worst: list[Picture] = []
        self._spread: list[Picture] = []
        self._every = 1

    def add(self, label: str, mae: float, output: Output, trial: Trial, completed: np.ndarray) -> None:
        is_candidate = len(self._errors) % self._every == 0
        self._errors.append(mae)
        if not is_candidate and mae <= self._worst[-1].mae:
            return
        before, after = map(_jpeg, panels(None, trial.depth, completed)[1:])
        picture = Picture(label, mae, _untouched(output), before, after)
        self._worst = sorted([*self._worst, picture], key=lambda each: -each.mae)[:SHOWN]
        if is_candidate:
            self._spread.append(picture)
        if len(self._spread) > _CANDIDATES:
            self._spread, self._every = self._spread[::2], 2 * self._every

    def chosen(self) -> dict[str, list[Picture]]:
        median = statistics.median(self._errors)
        return {"Typical": sorted(self._spread, key=lambda each: abs(each.mae - median))[:SHOWN], "Worst": self._worst}


def _untouched(output: Output) -> dict[str, bytes]:
    seen = output.observation
    images = panels(seen.rgb, seen.depth, output.result.trusted, output.fused.clean)
    pictures = dict(zip(("Colour", "Raw depth", "Trusted", "Clean"), images))
    pictures |= zip(("Raw cloud from the side", "Clean cloud from the side"), side_views(seen, output.fused))
    if seen.rgb is None:
        del pictures["Colour"]
    return {caption: _jpeg(image) for caption, image in pictures.items()}


def _jpeg(rgb: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes()
