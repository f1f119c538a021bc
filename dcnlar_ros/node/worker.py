"""A thread with one job to do. It holds one waiting item at most: the newest."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Worker(Generic[Item]):
    def __init__(self, name: str, work: Callable[[Item], None]) -> None:
        """`work` handles its own errors."""
        self.dropped = 0
        self._work = work
        self._waiting: list[Item] = []
        self._stopping = False
        self._changed = threading.Condition()
        # A daemon, so that one which hangs cannot keep the process alive.
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def offer(self, item: Item) -> None:
        with self._changed:
            self.dropped += len(self._waiting)
            self._waiting = [item]
            self._changed.notify()

    def stop(self, wait: float = 0.0) -> None:
        """Waits at most this many seconds for the item in hand."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join(wait)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._stopping)
                if self._stopping:
                    return
                item = self._waiting.pop()
            self._work(item)
