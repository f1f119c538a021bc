"""When a camera's frames come, and what that says about a depth frame that found no colour."""

from __future__ import annotations

import math
from collections import deque
from itertools import islice, pairwise
from statistics import median
from typing import NamedTuple

from dcnlar_ros.messages.types import SECOND

COLOUR_KEPT = 0.6 * SECOND  # live: half a second for late depth, and room for jitter
DDS_REMEDY = "If DDS loses them, give the driver our fastdds.xml (docs/node.md, Large frames and DDS)."
_REMEMBERED = 192  # stamps of each stream
_RECENT = 20  # intervals; few enough to follow a change of frame rate
_LONGEST_DELAY = 5 * SECOND  # beyond it, the two streams have different clocks
_LONG_INTERVAL = 1.5  # times the usual one


class Arrival(NamedTuple):
    time: int  # in nanoseconds, by the receiver's clock
    stamp: int


class StreamTiming:
    """The latest arrivals of one stream, since its stamps last went back."""

    def __init__(self) -> None:
        self.stamps: deque[int] = deque(maxlen=_REMEMBERED)
        self.latest: Arrival | None = None

    def add(self, arrival: Arrival) -> None:
        if self.stamps and arrival.stamp < self.stamps[-1]:
            self.stamps.clear()
        self.stamps.append(arrival.stamp)
        self.latest = arrival

    @property
    def intervals(self) -> list[int]:
        """The recent ones."""
        return [
            later - earlier for later, earlier in islice(pairwise(reversed(self.stamps)), _RECENT) if later > earlier
        ]

    @property
    def period(self) -> float:
        """The usual interval, or 0 if none is known."""
        return median(self.intervals or [0])

    def has_stopped(self, now: int) -> bool:
        return self.latest is None or now - self.latest.time > max(COLOUR_KEPT, 2 * (self.period or SECOND))


class Timing:
    """Tells delay from a gap between the stamps, from a slow stream, and from lost frames."""

    def __init__(self, max_gap: float, max_wait: float) -> None:
        """Both are in nanoseconds."""
        self.depth, self.colour, self.colour_info = StreamTiming(), StreamTiming(), StreamTiming()
        self._max_gap, self._max_wait = max_gap, max_wait

    def why_alone(self, depth: Arrival) -> str:
        colour, stamps = self.colour.latest, self.colour.stamps
        if colour is None or self.colour.has_stopped(depth.time):
            return "No colour is arriving. Check color_topic, or set method to sbi."
        # How long after a depth frame the colour with its stamp comes. An offset between the stamps looks the same.
        delay = (colour.time - colour.stamp) - (depth.time - depth.stamp)
        gap = min(abs(stamp - depth.stamp) for stamp in stamps)
        is_overdue = self._max_wait < math.inf and depth.stamp > colour.stamp  # live, and no later colour has come
        if abs(delay) > _LONGEST_DELAY and gap > SECOND:
            return self._other_clock(delay)
        if is_overdue and delay > self._max_wait / 2 and not self._max_gap < gap < self.colour.period:
            remedy = f"Depth waits only {self._max_wait / SECOND:g} s for it: raise max_color_wait."
            return self._delayed("Colour", "depth", delay, remedy)
        if gap <= self._max_gap and delay < -COLOUR_KEPT / 2:
            return self._delayed("Depth", "colour", -delay, "Colour is kept for 0.5 s: speed up the depth's path.")
        if len(stamps) == 1 and gap < SECOND and not self._share_stamps():
            return self._stamp_gap(gap)
        if is_overdue or stamps[0] < depth.stamp < colour.stamp or self._max_gap < gap < self.colour.period:
            return self._why_between_colours(depth, gap)
        if self._share_stamps():
            return "The colour stream begins after this frame, or ends before it."
        return self._other_clock(delay)

    def _other_clock(self, delay: float) -> str:
        return (
            f"No colour is stamped near this frame: as they arrive, colour's stamps are {abs(delay) / 1e6:.0f} ms "
            f"{'behind' if delay > 0 else 'ahead of'} depth's. If that lasts, have the driver stamp both by one clock."
        )

    def _delayed(self, late: str, early: str, delay: float, remedy: str) -> str:
        message = f"{late} arrives {delay / 1e6:.0f} ms later than its {early}. {remedy}"
        return (
            message if self._share_stamps() else f"{message} If both arrive on time, their stamps are that far apart."
        )

    def _why_between_colours(self, depth: Arrival, gap: int) -> str:
        period, announced = self.colour.period, self.colour_info.period
        # A CameraInfo is small, and gets through where its image does not.
        if 0 < _LONG_INTERVAL * announced < period and not self.colour_info.has_stopped(depth.time):
            return (
                f"Colour frames are being lost: {SECOND / period:.0f} arrive each second, "
                f"for {SECOND / announced:.0f} CameraInfos. {DDS_REMEDY}"
            )
        before = max((each for each in self.colour.stamps if each < depth.stamp), default=depth.stamp)
        after = min((each for each in self.colour.stamps if each > depth.stamp), default=depth.stamp)
        if after - before <= _LONG_INTERVAL * min(self.colour.intervals, default=0):  # no frame is missing here
            if period > _LONG_INTERVAL * (self.depth.period or math.inf):
                return (
                    f"Colour is slower than depth: {SECOND / period:.2g} Hz beside {SECOND / self.depth.period:.2g} "
                    "Hz. Raise the colour stream's frame rate."
                )
            if gap > self._max_gap:
                return self._stamp_gap(gap)
        if after == depth.stamp:  # only the next colour frame will tell which
            return f"This frame's colour is lost, or over {self._max_wait / SECOND:g} s late. {DDS_REMEDY}"
        return f"Colour frames are being lost: the nearest is {gap / 1e6:.0f} ms away. {DDS_REMEDY}"

    def _stamp_gap(self, gap: int) -> str:
        return (
            f"Colour is stamped {gap / 1e6:.0f} ms from depth. "
            f"Synchronise the camera's streams, or raise max_stamp_gap from {self._max_gap / SECOND:g} s."
        )

    def _share_stamps(self) -> bool:
        """Equal stamps prove that the two streams have one clock."""
        return not set(self.colour.stamps).isdisjoint(self.depth.stamps)
