"""The time that a command has, and how it pauses."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from training.parallel import in_any_process

# The most that a run which fits the time spends on each of these, as a share of it. The rest goes to the steps.
READING, RENDERING, VALIDATING, REPORTING = 0.08, 0.12, 0.15, 0.08
_TIME_TO_EXIT = 8.0  # seconds


class Paused(BaseException):
    """Like KeyboardInterrupt, it can arise anywhere, and is no error for a library to handle."""

    def __init__(self, step: int | None = None) -> None:
        """With no `step`, this command has not moved the run on."""
        super().__init__(
            "Paused, since preparing took all the time. Run the command again, best with more --minutes."
            if step is None
            else f"Paused at step {step}. Run the same command to go on."
        )


class Budget:
    def __init__(self, minutes: float, started: float, cuts_short: bool) -> None:
        """`started` is by `time.monotonic`. Without `cuts_short`, each piece of work must itself be sized to fit."""
        self.seconds = 60 * minutes
        self.deadline = started + self.seconds - min(_TIME_TO_EXIT, self.seconds / 10)
        self.is_interrupted = False
        self._cuts_short = cuts_short and 0 < minutes < math.inf

    @property
    def left(self) -> float:
        return self.deadline - time.monotonic()

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """For work that can be done again. If the time runs out in one process, all leave the block with Paused."""

        def pause() -> None:
            raise Paused

        is_late = False
        try:
            with _handling(pause, signal.SIGALRM):
                try:
                    signal.setitimer(signal.ITIMER_REAL, max(self.left, 1e-3) if self._cuts_short else 0)
                    yield
                finally:
                    signal.setitimer(signal.ITIMER_REAL, 0)
        except Paused:
            is_late = True
        if in_any_process(is_late):
            raise Paused

    @contextmanager
    def noting_interrupts(self) -> Iterator[None]:
        """Ctrl-C and `kill` only set `is_interrupted`, so that the step in hand is finished and saved."""
        with _handling(lambda: setattr(self, "is_interrupted", True), signal.SIGINT, signal.SIGTERM):
            yield


@contextmanager
def _handling(act: Callable[[], None], *signals: signal.Signals) -> Iterator[None]:
    previous = {each: signal.signal(each, lambda *_: act()) for each in signals}
    try:
        yield
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler)
