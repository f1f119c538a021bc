"""The thread that owns the device. It holds one waiting job at most: the newest."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from dcnlar_ros.pipeline import Job, Pipeline
from dcnlar_ros.settings import Settings


class Worker:
    def __init__(self, settings: Settings, work: Callable[[Pipeline, Job], None]) -> None:
        """Returns once the models are loaded and warm. `work` handles its own errors."""
        self.dropped = 0
        self._work = work
        self._waiting: Job | None = None
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, "completion")
        self.pipeline = self._thread.submit(Pipeline, settings).result()
        self._thread.submit(self.pipeline.warm_up).result()

    def offer(self, job: Job) -> None:
        with self._lock:
            replaced, self._waiting = self._waiting, job
        if replaced is None:
            self._thread.submit(self._run_newest)
        else:
            self.dropped += 1

    def stop(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _run_newest(self) -> None:
        with self._lock:
            job, self._waiting = self._waiting, None
        assert job is not None
        self._work(self.pipeline, job)
