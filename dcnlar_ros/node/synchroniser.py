"""Pairing by message_filters, for sync_policy approximate and exact."""

from __future__ import annotations

import math

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.pairing import PATIENCE, Pair, Pairer, Pairing
from dcnlar_ros.messages.types import Message, stamp_of
from dcnlar_ros.settings import Settings

_QUEUE_SIZE = 10


def pairer_for(settings: Settings) -> Pairing:
    return Pairer(settings.max_stamp_gap) if settings.sync_policy == "nearest" else Synchroniser(settings)


class Synchroniser:
    """Depth that it leaves unpaired goes on alone, so that the output never waits for colour."""

    def __init__(self, settings: Settings) -> None:
        try:
            import message_filters
        except ImportError as error:
            raise InputError(
                f"sync_policy {settings.sync_policy} needs ROS's message_filters. Install it, or choose nearest."
            ) from error
        self._filters, self._settings = message_filters, settings
        self._waiting: list[Message] = []
        self._ready: list[Pair] = []
        self._last_depth = -math.inf
        self._start()

    def add_colour(self, colour: Message) -> list[Pair]:
        self._colour.signalMessage(colour)
        return self._take()

    def add_depth(self, depth: Message) -> list[Pair]:
        if stamp_of(depth) < self._last_depth:  # its queues would stay full of a looping bag's last pass
            self._release(len(self._waiting))
            self._start()
        self._last_depth = stamp_of(depth)
        self._waiting.append(depth)
        self._depth.signalMessage(depth)
        self._release(len(self._waiting) - PATIENCE)
        return self._take()

    def flush(self) -> list[Pair]:
        self._release(len(self._waiting))
        return self._take()

    def _start(self) -> None:
        self._depth, self._colour = streams = [self._filters.SimpleFilter() for _ in range(2)]
        if self._settings.sync_policy == "exact":
            synchroniser = self._filters.TimeSynchronizer(streams, _QUEUE_SIZE)
        else:
            synchroniser = self._filters.ApproximateTimeSynchronizer(streams, _QUEUE_SIZE, self._settings.max_stamp_gap)
        synchroniser.registerCallback(self._paired)

    def _paired(self, depth: Message, colour: Message) -> None:
        for place, waiting in enumerate(self._waiting):
            if waiting is depth:
                self._release(place)
                self._ready.append(Pair(self._waiting.pop(0), colour))
                return

    def _release(self, count: int) -> None:
        why = f"sync_policy {self._settings.sync_policy} found no colour for it. Check the stamps, or choose nearest."
        self._ready += [Pair(self._waiting.pop(0), None, why) for _ in range(count)]

    def _take(self) -> list[Pair]:
        ready, self._ready = self._ready, []
        return ready
