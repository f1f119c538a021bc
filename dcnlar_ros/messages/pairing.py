"""Gives each depth frame the colour frame with the nearest stamp. The caller says what time it is, in nanoseconds."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple, Protocol

from dcnlar_ros.messages.timing import COLOUR_KEPT, Arrival, Timing
from dcnlar_ros.messages.types import SECOND, Message, stamp_of

_MOST_BYTES = 256 << 20  # held of each stream, should the other one never catch up
_INTERVALS_TO_KNOW_PERIOD = 8  # some of them may span lost frames


class Pair(NamedTuple):
    depth: Message
    colour: Message | None
    why_alone: str = ""
    time: int = 0  # when the later of the two arrived


class Pairing(Protocol):
    @property
    def deadline(self) -> float:
        """When `expire` next has something to release."""

    def add_depth(self, depth: Message, now: int) -> list[Pair]: ...

    def add_colour(self, colour: Message, now: int) -> list[Pair]: ...

    def add_colour_info(self, info: Message, now: int) -> None: ...

    def expire(self, now: float) -> list[Pair]:
        """Releases the depth that has waited long enough. At the end of a stream, `now` is infinite."""


class _Held(NamedTuple):
    time: int
    stamp: int
    message: Message


class _Queue(deque[_Held]):
    @property
    def is_full(self) -> bool:
        return bool(self) and len(self) * len(getattr(self[-1].message, "data", b"")) > _MOST_BYTES


class Pairer:
    """Every depth frame comes out exactly once and in order, as soon as no nearer colour can come."""

    def __init__(self, max_gap: float, max_wait: float = math.inf) -> None:
        """Both are in seconds. Without `max_wait` it suits a recording, where the time of arrival does not count."""
        self._max_gap, self._max_wait = max_gap * SECOND, max_wait * SECOND
        self._is_live = max_wait < math.inf
        self._timing = Timing(self._max_gap, self._max_wait)
        self._waiting, self._colours = _Queue(), _Queue()
        self._forgotten = -math.inf  # the stamp of the latest colour that was dropped before its depth came

    @property
    def deadline(self) -> float:
        return self._waiting[0].time + self._max_wait if self._waiting else math.inf

    def add_depth(self, depth: Message, now: int) -> list[Pair]:
        pairs, stamp, before = self.expire(now), stamp_of(depth), self._timing.depth.latest
        if before and stamp < before.stamp:
            # Time went back, as when a bag loops: what is left of the old pass must not meet the new one.
            pairs += self.expire(math.inf)
            if self._colours and self._colours[-1].stamp > (stamp + before.stamp) / 2:
                self._forget_colours()
        self._timing.depth.add(Arrival(now, stamp))
        self._waiting.append(_Held(now, stamp, depth))
        return pairs + self._settled()

    def add_colour(self, colour: Message, now: int) -> list[Pair]:
        pairs, stamp = self.expire(now), stamp_of(colour)
        if self._colours and stamp < (before := self._colours[-1].stamp):
            while self._waiting and self._waiting[0].stamp > (stamp + before) / 2:
                pairs.append(self._release())
            self._forget_colours()
        self._timing.colour.add(Arrival(now, stamp))
        self._colours.append(_Held(now, stamp, colour))
        while len(self._colours) > 2 and (
            self._colours.is_full or self._is_unstamped or (self._is_live and self._colours[0].time < now - COLOUR_KEPT)
        ):
            self._forgotten = self._colours.popleft().stamp
        return pairs + self._settled()

    def add_colour_info(self, info: Message, now: int) -> None:
        self._timing.colour_info.add(Arrival(now, stamp_of(info)))

    def expire(self, now: float) -> list[Pair]:
        pairs = []
        while self._waiting and now >= self.deadline:
            pairs.append(self._release())
        return pairs

    def _settled(self) -> list[Pair]:
        pairs = []
        while self._waiting and (self._waiting.is_full or not self._is_worth_waiting(self._waiting[0])):
            pairs.append(self._release())
        return pairs

    def _is_worth_waiting(self, depth: _Held) -> bool:
        if not self._nearer_may_come(depth):
            return False
        if not self._is_live:
            return True
        if not self._colours:  # the streams may only just have begun
            return depth.stamp - self._timing.depth.stamps[0] < COLOUR_KEPT
        # Colour that has stopped, or is far behind, would only add latency.
        return depth.stamp - self._colours[-1].stamp < self._max_wait + self._timing.colour.period + COLOUR_KEPT

    def _nearer_may_come(self, depth: _Held) -> bool:
        if not self._colours:
            return True
        behind = depth.stamp - self._colours[-1].stamp
        if behind <= 0 or self._is_unstamped:
            return False
        if not self._is_live:
            return True
        # Live, the frame rate tells when the next colour will be stamped, which saves waiting for it.
        intervals = self._timing.colour.intervals
        if len(intervals) < _INTERVALS_TO_KNOW_PERIOD:
            intervals += self._timing.depth.intervals or [0]
        ahead = min(intervals) - behind
        return ahead < behind and ahead <= self._max_gap

    @property
    def _is_unstamped(self) -> bool:
        """Some drivers stamp every colour frame 0. Such frames pair by arrival."""
        depth = self._timing.depth.latest
        is_past_zero = len(self._colours) > 1 or (depth is not None and depth.stamp >= SECOND)  # simulations begin at 0
        return bool(self._colours) and self._colours[-1].stamp == 0 and is_past_zero

    def _release(self) -> Pair:
        depth = self._waiting.popleft()
        if (colour := self._partner(depth)) is None:
            return Pair(depth.message, None, self._why_alone(depth), depth.time)
        return Pair(depth.message, colour.message, "", max(depth.time, colour.time))

    def _partner(self, depth: _Held) -> _Held | None:
        if self._is_unstamped:
            return self._colours[-1] if self._is_fresh(self._colours[-1], depth) else None
        while len(self._colours) > 2 and self._colours[1].stamp <= depth.stamp:
            self._colours.popleft()  # no later depth frame is nearer to it
        if not self._colours or (self._is_live and self._nearer_may_come(depth)):
            return None  # what is at hand belongs to an earlier frame
        nearest = min(self._colours, key=lambda colour: abs(colour.stamp - depth.stamp))
        gap = abs(nearest.stamp - depth.stamp)
        return nearest if gap <= min(self._max_gap, abs(self._forgotten - depth.stamp)) else None

    def _is_fresh(self, colour: _Held, depth: _Held) -> bool:
        """By arrival: it is the colour of this depth frame or of the one before."""
        return depth.time - colour.time <= max(self._max_gap, 1.5 * self._timing.depth.period)

    def _why_alone(self, depth: _Held) -> str:
        if self._is_unstamped and not self._timing.colour.has_stopped(depth.time):
            return "Colour has no stamps, and none arrived just before this frame. Raise its frame rate."
        return self._timing.why_alone(Arrival(depth.time, depth.stamp))

    def _forget_colours(self) -> None:
        self._colours.clear()
        self._forgotten = -math.inf
