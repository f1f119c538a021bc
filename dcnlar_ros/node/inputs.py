"""Keeps the node subscribed to its camera, whenever that starts and however it publishes."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.subscription import Subscription

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.topics import REALSENSE, Camera
from dcnlar_ros.messages.types import Message
from dcnlar_ros.node.graph import Finder
from dcnlar_ros.node.sources import Source
from dcnlar_ros.node.status import Status
from dcnlar_ros.node.synchroniser import pairer_for
from dcnlar_ros.pipeline import Intake, Job
from dcnlar_ros.settings import Settings

_STREAMING = 0.25  # seconds since the last depth frame, at most


class Inputs:
    def __init__(self, node: Node, settings: Settings, status: Status, offer: Callable[[Job], None]) -> None:
        self.settings, self.problem, self.last_depth = settings, "", time.monotonic()
        self._node, self._status, self._offer = node, status, offer
        self._finder = Finder(node, settings)
        self._intake = Intake(settings, REALSENSE)
        self._subscriptions: dict[str, tuple[Source, Subscription]] = {}
        self._deadline = node.create_timer(1.0, self._expire, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self.refresh()

    def topic(self, stream: str) -> str:
        return self._subscriptions[stream][0].topic if stream in self._subscriptions else ""

    def refresh(self) -> None:
        """Looks at the graph, and changes the subscriptions that no longer fit it."""
        sources = self._finder.published()
        if self._finder.tf_static in sources:  # the choice of depth topic depends on it
            self._follow("transforms", sources[self._finder.tf_static])
        try:
            is_streaming = time.monotonic() - self.last_depth < _STREAMING
            camera = self._finder.find(sources, self._intake.calibration.transforms, is_streaming)
        except InputError as error:
            self.problem = str(error)
            return
        self.problem = ""
        if camera.depth != self.topic("depth"):
            self._change_camera(camera)
        self._intake.calibration = replace(self._intake.calibration, camera=camera)
        self._intake.wants_colour = self.settings.method != "sbi"
        for topic, stream in reversed(camera.streams.items()):  # the calibration should come before the first frame
            if not self._intake.wants_colour and stream not in ("depth", "info"):
                self._drop(stream)
            elif topic in sources:
                self._follow(stream, sources[topic])

    def close(self) -> None:
        self._finder.close()
        self._node.destroy_timer(self._deadline)
        for stream in list(self._subscriptions):
            self._drop(stream)

    def _change_camera(self, camera: Camera) -> None:
        """Nothing of another camera may stay. The transforms are the robot's."""
        for stream in self._subscriptions.keys() - {"transforms"}:
            self._drop(stream)
        transforms = self._intake.calibration.transforms
        self._intake = Intake(self.settings, camera, pairer_for(self.settings))
        self._intake.calibration = replace(self._intake.calibration, transforms=transforms)
        self._status.camera_changed()

    def _receive(self, stream: str, message: Message) -> None:
        self._status.count(stream)
        if stream == "depth":
            self.last_depth = time.monotonic()
        self._dispatch(self._intake.add(stream, message, time.monotonic_ns()))

    def _expire(self) -> None:
        self._dispatch(self._intake.expire(time.monotonic_ns()))

    def _dispatch(self, jobs: list[Job]) -> None:
        """Hands the jobs on, and sets the timer for the depth that still waits for colour."""
        for job in jobs:
            self._offer(job)
        if (deadline := self._intake.pairer.deadline) == math.inf:
            self._deadline.cancel()
        else:
            self._deadline.timer_period_ns = max(int(deadline) - time.monotonic_ns(), 1)
            self._deadline.reset()

    def _drop(self, stream: str) -> None:
        if stream in self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop(stream)[1])

    def _follow(self, stream: str, source: Source) -> None:
        if stream in self._subscriptions and self._subscriptions[stream][0] == source:
            return
        self._drop(stream)
        self._subscriptions[stream] = source, source.subscribe(self._node, partial(self._receive, stream))
        self._node.get_logger().info(f"Reading {stream} from {source.topic} ({source.reliability.name.lower()})")
