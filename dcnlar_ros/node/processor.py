"""Runs the pipeline on the newest frame, while one worker decodes the next and another publishes the last."""

from __future__ import annotations

import math
import time
import traceback
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import partial

import numpy as np

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.outputs import Frame, Output
from dcnlar_ros.node.publishers import Publishers
from dcnlar_ros.node.status import Status
from dcnlar_ros.node.watchdog import Watchdog
from dcnlar_ros.node.worker import Worker
from dcnlar_ros.observation import Observation
from dcnlar_ros.pipeline import Job, Pipeline, observe
from dcnlar_ros.settings import Settings

Task = Callable[[], None]
_TIME_TO_PUBLISH = 0.5  # seconds
_USUAL_FRAME = (480, 640), np.dtype(np.uint16)  # compiled at the start


class Processor:
    def __init__(self, settings: Settings, publishers: Publishers, status: Status) -> None:
        """Returns at once. `loading` is done when the networks are loaded and warm."""
        self.loading: Future[Pipeline] = Future()
        self.watchdog = Watchdog(settings.inference_timeout)
        self._publishers, self._status = publishers, status
        self._last_published, self._is_first_frame = -math.inf, True
        self._decoding: Worker[Task] = Worker("decoding", self._guarded)
        self._inference: Worker[Task] = Worker("inference", self._guarded)
        self._publishing: Worker[Task] = Worker("publishing", self._guarded)
        self._inference.offer(partial(self._load, settings))  # in the thread that will use the device

    @property
    def pipeline(self) -> Pipeline:
        return self.loading.result()

    @property
    def dropped(self) -> int:
        return self._decoding.dropped + self._inference.dropped + self._publishing.dropped

    def offer(self, job: Job) -> None:
        if self._publishers.wanted():
            self._decoding.offer(partial(self._decode, job, time.monotonic()))

    def stop(self) -> None:
        """An inference or a compile cannot be interrupted. It runs on, and its output is dropped."""
        self._decoding.stop()
        self._inference.stop()
        self._publishing.stop(_TIME_TO_PUBLISH)

    def _load(self, settings: Settings) -> None:
        try:
            pipeline = Pipeline(settings, background_compile=True)
            self._guarded(partial(pipeline.completer.prepare, *_USUAL_FRAME))
            self.loading.set_result(pipeline)
        except Exception as error:
            self.loading.set_exception(error)

    def _decode(self, job: Job, paired: float) -> None:
        frame = observe(job)
        self._inference.offer(partial(self._infer, frame, paired))
        if self.watchdog.is_overdue:
            self._publishing.offer(partial(self._pass_through, frame, paired))

    def _infer(self, frame: Frame, paired: float) -> None:
        output, depth = None, frame.observation.depth
        if self._is_first_frame and (depth.shape, depth.dtype) != _USUAL_FRAME:
            self.pipeline.completer.unload()
        self._is_first_frame = False
        try:
            self.watchdog.start(self._kind_of(frame.observation))
            output = self.pipeline.step(frame)
        except Exception as error:
            fault = f"Inference failed ({error!r}). If that lasts, try device:=cpu or runtime:=torch."
            output = Output.passed_through(frame, fault)
        finally:
            self.watchdog.stop(did_infer=bool(output and output.result.method))
        self._publishing.offer(partial(self._publish, output, paired))

    def _kind_of(self, observation: Observation) -> Hashable:
        """What the time of its step depends on."""
        return self.pipeline.completer.method, observation.rgb is None, observation.depth.shape, observation.depth.dtype

    def _pass_through(self, frame: Frame, paired: float) -> None:
        fault = (
            f"Inference hangs: it has taken over {self.watchdog.allowed:.1f} s. "
            "Restart the node, or raise inference_timeout."
        )
        self._publish(Output.passed_through(frame, fault), paired)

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
