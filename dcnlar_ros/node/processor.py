"""Runs the pipeline on the newest frame, and publishes meanwhile."""

from __future__ import annotations

import math
import queue
import time
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.encodings import decode_depth
from dcnlar_ros.messages.outputs import Output
from dcnlar_ros.node.publishers import Publishers
from dcnlar_ros.node.status import Status
from dcnlar_ros.node.worker import Worker
from dcnlar_ros.pipeline import Job, Pipeline, observe
from dcnlar_ros.settings import Settings

_COMPILE_TIME = 60.0  # seconds before a first frame of some size counts as hanging
_STOP_TIME = 10.0


class Timed(NamedTuple):
    arrived: float  # monotonic
    item: Any


class Processor:
    def __init__(self, settings: Settings, outputs: Publishers, status: Status) -> None:
        """Returns once the models are loaded and warm."""
        self.pipeline = Pipeline(settings)
        self._timeout, self._outputs, self._status = settings.inference_timeout, outputs, status
        self._hangs_after = math.inf  # when the inference in hand is overdue
        self._preparing_since = math.inf
        self._last_published = -math.inf
        self._prepared_for: object = None
        self._bypass: Worker[Timed] = Worker("bypass", self._guarded(self._pass_through))
        self._inference: Worker[Timed | Callable[[], None]] = Worker("inference", self._guarded(self._infer))
        self._publishing: Worker[Timed] = Worker("publishing", self._guarded(self._publish))
        self._workers = self._bypass, self._inference, self._publishing
        self._warm_up()

    @property
    def dropped(self) -> int:
        return sum(worker.dropped for worker in self._workers)

    @property
    def is_compiling(self) -> bool:
        return time.monotonic() - self._preparing_since > 0.5

    def offer(self, job: Job) -> None:
        now = time.monotonic()
        if self._outputs.wanted():
            self._inference.offer(Timed(now, job))
            if now > self._hangs_after:
                self._bypass.offer(Timed(now, job))

    def stop(self) -> None:
        for worker in self._workers:
            worker.stop(min(time.monotonic() + _STOP_TIME, self._hangs_after))

    def _warm_up(self) -> None:
        """In the inference thread, which owns the device."""
        done: queue.SimpleQueue[None] = queue.SimpleQueue()

        def run() -> None:
            try:
                self.pipeline.completer.prepare((480, 640), np.dtype(np.uint16))  # the most common frame
            finally:
                done.put(None)

        self._inference.offer(run)
        done.get()

    def _pass_through(self, job: Timed) -> None:
        fault = f"Inference hangs: it has taken over {self._timeout:g} s. Restart the node, or raise inference_timeout."
        self._publishing.offer(job._replace(item=Output.passed_through(observe(job.item), fault)))

    def _infer(self, task: Timed | Callable[[], None]) -> None:
        if callable(task):
            return task()
        try:
            self._preparing_since, self._hangs_after = time.monotonic(), time.monotonic() + _COMPILE_TIME
            self._prepare(task.item)
            self._preparing_since, self._hangs_after = math.inf, time.monotonic() + self._timeout
            output = self.pipeline.step(task.item)
        except Exception as error:  # for unusable depth, `observe` raises again
            fault = f"Inference failed ({error!r}). If that lasts, try device:=cpu or runtime:=torch."
            output = Output.passed_through(observe(task.item), fault)
        finally:
            self._preparing_since = self._hangs_after = math.inf
        self._publishing.offer(task._replace(item=output))

    def _prepare(self, job: Job) -> None:
        completer, message = self.pipeline.completer, job.pair.depth
        form = completer, *(getattr(message, name, None) for name in ("height", "width", "encoding", "format"))
        if form != self._prepared_for:
            depth = decode_depth(message)
            completer.prepare(depth.shape, depth.dtype)
            self._prepared_for = form

    def _publish(self, output: Timed) -> None:
        if output.arrived > self._last_published:  # or else it is from before a hang
            self._last_published = output.arrived
            lacking = self._outputs.publish(output.item)
            self._status.published(output.item, time.monotonic() - output.arrived, lacking)

    def _guarded(self, work: Callable[[Any], None]) -> Callable[[Any], None]:
        def guarded(item: Any) -> None:
            try:
                work(item)
            except InputError as error:
                self._status.failed(f"Skipped a frame. {error}")
            except Exception:  # no frame may stop the node
                self._status.failed(f"Skipped a frame. Please report this fault:\n{traceback.format_exc()}")

        return guarded
