"""Decoding, inference and publishing, each in a thread of its own so that they overlap."""

from __future__ import annotations

import math
import queue
import time
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dcnlar_ros.errors import InputError
from dcnlar_ros.node.outputs import Outputs
from dcnlar_ros.node.stage import Stage
from dcnlar_ros.node.status import Status
from dcnlar_ros.pipeline import Frame, Job, Output, Pipeline, decode
from dcnlar_ros.settings import Settings

_COMPILE_TIME = 60.0  # seconds before a first frame of some size counts as hanging
_STOP_TIME = 10.0


class Timed(NamedTuple):
    arrived: float  # monotonic
    item: Any


class Line:
    def __init__(self, settings: Settings, outputs: Outputs, status: Status) -> None:
        """Returns once the models are loaded and warm."""
        self.pipeline = Pipeline(settings)
        self._timeout, self._outputs, self._status = settings.inference_timeout, outputs, status
        self._hangs_after = math.inf  # when the inference in hand is overdue
        self._preparing_since = math.inf
        self._last_published = -math.inf
        self._decoding: Stage[Timed] = Stage("decoding", self._guarded(self._decode))
        self._inference: Stage[Timed | Callable[[], None]] = Stage("inference", self._guarded(self._infer))
        self._publishing: Stage[Timed] = Stage("publishing", self._guarded(self._publish))
        self._stages = self._decoding, self._inference, self._publishing
        self._warm_up()

    @property
    def dropped(self) -> int:
        return sum(stage.dropped for stage in self._stages)

    @property
    def is_compiling(self) -> bool:
        return time.monotonic() - self._preparing_since > 0.5

    def offer(self, job: Job) -> None:
        self._decoding.offer(Timed(time.monotonic(), job))

    def stop(self) -> None:
        for stage in self._stages:
            stage.stop(min(time.monotonic() + _STOP_TIME, self._hangs_after))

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

    def _decode(self, job: Timed) -> None:
        frame = decode(job.item)
        self._status.decoded(frame)
        if not self._outputs.wanted():
            return
        self._inference.offer(job._replace(item=frame))
        if time.monotonic() > self._hangs_after:
            fault = (
                f"Inference hangs: it has taken over {self._timeout:g} s. Restart the node, or raise inference_timeout."
            )
            self._publishing.offer(job._replace(item=Output.passed_through(frame, fault)))

    def _infer(self, task: Timed | Callable[[], None]) -> None:
        if callable(task):
            return task()
        frame: Frame = task.item
        try:
            self._preparing_since, self._hangs_after = time.monotonic(), time.monotonic() + _COMPILE_TIME
            self.pipeline.completer.prepare(frame.depth.shape, frame.depth.dtype)
            self._preparing_since, self._hangs_after = math.inf, time.monotonic() + self._timeout
            output = self.pipeline.complete(frame)
        except Exception as error:
            output = Output.passed_through(
                frame, f"Inference failed ({error!r}). If that lasts, try device:=cpu or runtime:=torch."
            )
        self._preparing_since = self._hangs_after = math.inf
        self._publishing.offer(task._replace(item=output))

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
