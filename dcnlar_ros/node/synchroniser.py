"""Pairing by message_filters, for sync_policy approximate and exact."""

from __future__ import annotations

import math

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.pairing import Pair, Pairer, Pairing
from dcnlar_ros.messages.types import SECOND, Message, stamp_of
from dcnlar_ros.settings import Settings

_QUEUE_SIZE = 20  # over half a second at 30 Hz


def pairer_for(settings: Settings) -> Pairing:
    if settings.sync_policy == "nearest":
        return Pairer(settings.max_stamp_gap, settings.max_color_wait)
    return Synchroniser(settings)


class Synchroniser:
    """Depth that it leaves unpaired for max_color_wait goes on alone."""

    def __init__(self, settings: Settings) -> None:
        try:
            import message_filters
        except ImportError as error:
            raise InputError(
                f"sync_policy {settings.sync_policy} needs ROS's message_filters. Install it, or choose nearest."
            ) from error
        self._filters, self._settings = message_filters, settings
        self._waiting: list[Pair] = []  # each as it would go on alone
        self._ready: list[Pair] = []
        self._last_depth = -math.inf
        self._start()

    @property
    def deadline(self) -> float:
        return self._waiting[0].time + self._settings.max_color_wait * SECOND if self._waiting else math.inf

    def add_depth(self, depth: Message, now: int) -> list[Pair]:
        if stamp_of(depth) < self._last_depth:  # its queues would stay full of a looping bag's last pass
            self._ready = self.expire(math.inf)
            self._start()
        self._last_depth = stamp_of(depth)
        why = f"sync_policy {self._settings.sync_policy} found no colour in time. Choose nearest, which says why."
        self._waiting.append(Pair(depth, None, why, now))
        self._depth.signalMessage(depth)
        return self.expire(now)

    def add_colour(self, colour: Message, now: int) -> list[Pair]:
        self._colour.signalMessage(colour)
        return self.expire(now)

    def add_colour_info(self, info: Message, now: int) -> None:
        """It plays no part here."""

    def expire(self, now: float) -> list[Pair]:
        ready, self._ready = self._ready, []
        while self._waiting and now >= self.deadline:
            ready.append(self._waiting.pop(0))
        return ready

    def _start(self) -> None:
        self._depth, self._colour = streams = [self._filters.SimpleFilter() for _ in range(2)]
        if self._settings.sync_policy == "exact":
            synchroniser = self._filters.TimeSynchronizer(streams, _QUEUE_SIZE)
        else:
            synchroniser = self._filters.ApproximateTimeSynchronizer(streams, _QUEUE_SIZE, self._settings.max_stamp_gap)
        synchroniser.registerCallback(self._paired)

    def _paired(self, depth: Message, colour: Message) -> None:
        for place, waiting in enumerate(self._waiting):
            if waiting.depth is depth:
                self._ready += [*self._waiting[:place], waiting._replace(colour=colour, why_alone="")]
                del self._waiting[: place + 1]
                return
