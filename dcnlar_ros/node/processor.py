"""Runs the pipeline on the newest frame in one worker, while another publishes the frame before."""

from __future__ import annotations

import math
import time
import traceback
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import partial

import numpy as np

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.outputs import Output
from dcnlar_ros.node.publishers import Publishers
from dcnlar_ros.node.status import Status
from dcnlar_ros.node.watchdog import Watchdog
from dcnlar_ros.node.worker import Worker
from dcnlar_ros.pipeline import Job, Pipeline, observe
from dcnlar_ros.settings import Settings

Task = Callable[[], None]
_TIME_TO_PUBLISH = 0.5  # seconds


class Processor:
    def __init__(self, settings: Settings, publishers: Publishers, status: Status) -> None:
        """Returns at once. `loading` is done when the networks are loaded and warm."""
        self.loading: Future[Pipeline] = Future()
        self.watchdog = Watchdog(settings.inference_timeout)
        self._publishers, self._status = publishers, status
        self._last_published = -math.inf
        self._inference: Worker[Task] = Worker("inference", self._guarded)
        self._publishing: Worker[Task] = Worker("publishing", self._guarded)
        self._inference.offer(partial(self._load, settings))  # in the thread that will use the device

    @property
    def pipeline(self) -> Pipeline:
        return self.loading.result()

    @property
    def dropped(self) -> int:
        return self._inference.dropped + self._publishing.dropped

    def offer(self, job: Job) -> None:
        if not self._publishers.wanted():
            return
        paired = time.monotonic()
        self._inference.offer(partial(self._infer, job, paired))
        if self.watchdog.is_overdue:
            self._publishing.offer(partial(self._pass_through, job, paired))

    def stop(self) -> None:
        """An inference or a compile cannot be interrupted. It runs on, and its output is dropped."""
        self._inference.stop()
        self._publishing.stop(_TIME_TO_PUBLISH)

    def _load(self, settings: Settings) -> None:
        try:
            pipeline = Pipeline(settings, background_compile=True)
            self._guarded(partial(pipeline.completer.prepare, (480, 640), np.dtype(np.uint16)))  # the usual frame
            self.loading.set_result(pipeline)
        except Exception as error:
            self.loading.set_exception(error)

    def _infer(self, job: Job, paired: float) -> None:
        output = None
        try:
            self.watchdog.start(self._kind_of(job))
            output = self.pipeline.step(job)
        except Exception as error:  # for unusable depth, `observe` raises it again
            fault = f"Inference failed ({error!r}). If that lasts, try device:=cpu or runtime:=torch."
            output = Output.passed_through(observe(job), fault)
        finally:
            self.watchdog.stop(did_infer=bool(output and output.result.method))
        self._publishing.offer(partial(self._publish, output, paired))

    def _kind_of(self, job: Job) -> Hashable:
        """What the time of its step depends on."""
        form = (getattr(job.pair.depth, name, None) for name in ("height", "width", "encoding", "format"))
        return self.pipeline.completer.method, job.pair.colour is None, *form

    def _pass_through(self, job: Job, paired: float) -> None:
        fault = (
            f"Inference hangs: it has taken over {self.watchdog.allowed:.1f} s. "
            "Restart the node, or raise inference_timeout."
        )
        self._publish(Output.passed_through(observe(job), fault), paired)

    def _publish(self, output: Output, paired: float) -> None:
        if paired > self._last_published:  # or else it is from before a hang
            self._last_published = paired
            omissions = self._publishers.publish(output)
            self._status.published(output, time.monotonic() - paired, omissions)

    def _guarded(self, task: Task) -> None:
        try:
            task()
        except InputError as error:
            self._status.failed(f"Skipped a frame. {error}")
        except Exception:  # no frame may stop the node
            self._status.failed(f"Skipped a frame. Please report this fault:\n{traceback.format_exc()}")
