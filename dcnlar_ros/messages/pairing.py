"""Gives each depth frame the colour frame with the nearest stamp. Knows no wall clock."""

from __future__ import annotations

from collections import deque
from itertools import pairwise
from typing import NamedTuple, Protocol

from dcnlar_ros.messages.types import SECOND, Message, stamp_of

PATIENCE = 2  # how many later depth frames may arrive while one waits for its colour
_COLOURS_KEPT = 8
_LONGEST_LAG = 0.25 * SECOND  # colour that trails by more than this, plus a frame, is not waited for


class Pair(NamedTuple):
    depth: Message
    colour: Message | None
    why_alone: str = ""


class Pairing(Protocol):
    def add_colour(self, colour: Message) -> list[Pair]: ...

    def add_depth(self, depth: Message) -> list[Pair]: ...

    def flush(self) -> list[Pair]: ...


class Pairer:
    """Every depth frame comes out exactly once and in order, as soon as no better colour can come."""

    def __init__(self, max_gap: float) -> None:
        self._max_gap = max_gap * SECOND
        self._colours: deque[Message] = deque(maxlen=_COLOURS_KEPT)
        self._waiting: deque[Message] = deque()
        self._last_depth = 0
        self._depths_since_colour = 0

    def add_colour(self, colour: Message) -> list[Pair]:
        pairs = []
        if self._colours and (now := stamp_of(colour)) < (before := stamp_of(self._colours[-1])):
            # Time went back, as when a bag loops: what is left of the old pass must not meet the new one.
            while self._waiting and stamp_of(self._waiting[0]) > (now + before) / 2:
                pairs.append(self._release())
            self._colours.clear()
        self._colours.append(colour)
        self._depths_since_colour = 0
        return pairs + self._settled()

    def add_depth(self, depth: Message) -> list[Pair]:
        pairs = []
        now, before = stamp_of(depth), self._last_depth
        if now < before:
            pairs = self.flush()
            if self._colours and stamp_of(self._colours[-1]) > (now + before) / 2:
                self._colours.clear()
        self._last_depth = now
        self._waiting.append(depth)
        self._depths_since_colour += 1
        return pairs + self._settled()

    def flush(self) -> list[Pair]:
        """Stops waiting, as at the end of a stream."""
        return [self._release() for _ in range(len(self._waiting))]

    def _settled(self) -> list[Pair]:
        pairs = []
        while self._waiting and (len(self._waiting) > PATIENCE or not self._may_get_better(self._waiting[0])):
            pairs.append(self._release())
        return pairs

    @property
    def _colour_stopped(self) -> bool:
        return self._depths_since_colour > PATIENCE

    def _may_get_better(self, depth: Message) -> bool:
        if self._colour_stopped:
            return False
        if not self._colours:
            return True
        if self._unstamped:
            return False
        stamps = [stamp_of(colour) for colour in self._colours]
        # The shortest interval, since a lost frame makes the others look longer.
        period = min((later - earlier for earlier, later in pairwise(stamps)), default=0)
        return period / 2 < stamp_of(depth) - stamps[-1] < _LONGEST_LAG + period

    @property
    def _unstamped(self) -> bool:
        """Some drivers stamp every colour frame 0. Such frames pair by arrival."""
        return len(self._colours) > 1 and stamp_of(self._colours[-1]) == 0

    def _release(self) -> Pair:
        depth = self._waiting.popleft()
        while len(self._colours) > 3 and stamp_of(self._colours[2]) <= stamp_of(depth):
            self._colours.popleft()  # frames are large, and three tell the period
        alone = Pair(depth, None, "No colour is arriving. Check color_topic, or set method to sbi.")
        if not self._colours:
            return alone
        if self._unstamped:
            return alone if self._colour_stopped else Pair(depth, self._colours[-1])
        nearest = min(reversed(self._colours), key=lambda colour: abs(stamp_of(colour) - stamp_of(depth)))
        if abs(stamp_of(nearest) - stamp_of(depth)) <= self._max_gap:
            return Pair(depth, nearest)
        gap = abs(stamp_of(self._colours[-1]) - stamp_of(depth))
        too_far = (
            f"Colour is stamped {gap / 1e6:.0f} ms from depth. "
            f"Synchronise the camera's streams, or raise max_stamp_gap from {self._max_gap / SECOND:g} s."
        )
        return alone if self._colour_stopped else Pair(depth, None, too_far)
