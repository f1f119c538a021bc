"""The node. Callbacks only sort messages; the worker completes and publishes."""

from __future__ import annotations

import time
import traceback
from dataclasses import fields

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from dcnlar_ros.camera.messages import Message
from dcnlar_ros.errors import InputError
from dcnlar_ros.node.conversions import TYPES, to_ros
from dcnlar_ros.node.inputs import Inputs
from dcnlar_ros.node.status import Status
from dcnlar_ros.node.worker import Worker
from dcnlar_ros.pipeline import OUTPUTS, Intake, Job, Pipeline, decode
from dcnlar_ros.settings import NODE_NAME, Settings

_LOOK_EVERY = 0.25  # seconds between looks at the graph; also how long a last frame waits for colour
_SILENCE = 2.0  # seconds without depth before we say so


class CompletionNode(Node):
    def __init__(self) -> None:
        super().__init__(NODE_NAME)
        self._settings = settings = self._read_settings()
        self._inputs = Inputs(self, settings, self._receive)
        self._intake = Intake(settings)
        self._status = Status(self)
        self._worker = Worker(settings, self._complete)
        self._outputs = {name: self.create_publisher(TYPES[kind], f"~/{name}", 5) for name, kind in OUTPUTS.items()}
        self._last_depth = time.monotonic()
        # Steady, so that they also tick while simulated time stands still.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(_LOOK_EVERY, self._look_around, clock=steady)
        self.create_timer(1.0, self._report, clock=steady)
        self.get_logger().info(f"Ready: method {settings.method} on {self._worker.pipeline.completer.device}")
        self._inputs.refresh()

    def stop(self) -> None:
        """Lets the frame in hand finish while its publishers still exist."""
        self._worker.stop()

    def _read_settings(self) -> Settings:
        values = {}
        for each in fields(Settings):
            # Any type is let in, because Settings explains a wrong one better than rclpy does.
            about = ParameterDescriptor(description=each.metadata["about"], read_only=True, dynamic_typing=True)
            values[each.name] = self.declare_parameter(each.name, each.default, about).value
        return Settings(**values)

    def _receive(self, stream: str, message: Message) -> None:
        self._status.count(stream)
        if stream == "depth":
            self._last_depth = time.monotonic()
        self._offer(self._intake.add(stream, message))

    def _look_around(self) -> None:
        camera = self._inputs.topic("depth")
        self._inputs.refresh()
        if self._inputs.topic("depth") != camera:
            self._intake = Intake(self._settings)
        if time.monotonic() - self._last_depth > _LOOK_EVERY:
            self._offer(self._intake.flush())

    def _offer(self, jobs: list[Job]) -> None:
        for job in jobs:
            self._worker.offer(job)

    def _wanted(self) -> list[str]:
        return [name for name, publisher in self._outputs.items() if publisher.get_subscription_count()]

    def _complete(self, pipeline: Pipeline, job: Job) -> None:
        started = time.monotonic()
        try:
            frame = decode(job)
            if wanted := self._wanted():
                output = pipeline.complete(frame)
                for name in wanted:
                    self._outputs[name].publish(to_ros(output.message(name), OUTPUTS[name]))
                self._status.completed(output, time.monotonic() - started)
        except InputError as error:
            self._status.failed(str(error))
        except Exception:  # no frame may stop the node
            self._status.failed(f"Please report this fault:\n{traceback.format_exc()}")

    def _report(self) -> None:
        if time.monotonic() - self._last_depth > _SILENCE:
            silent = f"No depth is arriving on {self._inputs.topic('depth')}. Check the camera and its driver."
            why_idle = self._inputs.problem or silent
        elif not self._wanted():
            why_idle = f"No output has a subscriber. Subscribe to {self._outputs['depth'].topic_name}, for example."
        else:
            why_idle = ""
        self._status.report(why_idle, dropped=self._worker.dropped, device=self._worker.pipeline.completer.device)
