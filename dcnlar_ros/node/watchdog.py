"""Tells a step that hangs from one that is merely slow."""

from __future__ import annotations

import math
import time
from collections.abc import Hashable

_FIRST_STEP = 60.0  # seconds
_SLOWDOWN = 3  # times the step before


class Watchdog:
    def __init__(self, timeout: float) -> None:
        self.allowed = self._timeout = timeout  # seconds, for the step in hand
        self._durations: dict[Hashable, float] = {}  # of the latest step of each kind
        self._kind: Hashable = None
        self._started = math.inf

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() - self._started > self.allowed

    @property
    def is_in_long_first_step(self) -> bool:
        return time.monotonic() - self._started > 0.5 and self._kind not in self._durations

    def start(self, kind: Hashable) -> None:
        """Steps of one kind take about as long as each other."""
        usual = _SLOWDOWN * self._durations[kind] if kind in self._durations else _FIRST_STEP
        self._kind, self.allowed, self._started = kind, max(usual, self._timeout), time.monotonic()

    def stop(self, did_infer: bool) -> None:
        if did_infer:
            self._durations[self._kind] = time.monotonic() - self._started
        self._started = math.inf
