"""Keeps the node subscribed to its camera, whenever that starts and however it publishes."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.topics import REALSENSE
from dcnlar_ros.messages.types import TRANSFORMS, Message
from dcnlar_ros.node.conversions import TYPES
from dcnlar_ros.node.graph import Finder, Source
from dcnlar_ros.node.status import Status
from dcnlar_ros.node.synchroniser import pairer_for
from dcnlar_ros.pipeline import Intake, Job
from dcnlar_ros.settings import Settings

_LAST_FRAME_WAITS = 0.25  # seconds, for its colour


class Inputs:
    def __init__(self, node: Node, settings: Settings, status: Status, offer: Callable[[Job], None]) -> None:
        self.settings, self.problem, self.last_depth = settings, "", time.monotonic()
        self._node, self._status, self._offer = node, status, offer
        self._finder = Finder(node, settings)
        self._intake = Intake(settings, REALSENSE)
        self._subscriptions: dict[str, tuple[Source, Subscription]] = {}
        self.refresh()

    def topic(self, stream: str) -> str:
        return self._subscriptions[stream][0].topic if stream in self._subscriptions else ""

    def refresh(self) -> None:
        """Looks at the graph, and changes the subscriptions that no longer fit it."""
        is_streaming = time.monotonic() - self.last_depth < _LAST_FRAME_WAITS
        if not is_streaming:
            for job in self._intake.flush():
                self._offer(job)
        try:
            camera, sources = self._finder.find(is_streaming)
        except InputError as error:
            self.problem = str(error)
            return
        self.problem = ""
        if camera.depth != self.topic("depth"):  # nothing of another camera may stay
            self.close()
            self._intake = Intake(self.settings, camera, pairer_for(self.settings))
        self._intake.calibration = replace(self._intake.calibration, camera=camera)
        self._intake.wants_colour = self.settings.method != "sbi"
        for topic, stream in reversed(camera.streams.items()):  # the calibration should come before the first frame
            if not self._intake.wants_colour and stream not in ("depth", "info"):
                self._drop(stream)
            elif topic in sources:
                self._follow(stream, sources[topic])

    def close(self) -> None:
        for stream in list(self._subscriptions):
            self._drop(stream)

    def _receive(self, stream: str, message: Message) -> None:
        self._status.count(stream)
        if stream == "depth":
            self.last_depth = time.monotonic()
        for job in self._intake.add(stream, message):
            self._offer(job)

    def _drop(self, stream: str) -> None:
        if stream in self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop(stream)[1])

    def _follow(self, stream: str, source: Source) -> None:
        if stream in self._subscriptions and self._subscriptions[stream][0] == source:
            return
        self._drop(stream)
        history = 100 if source.kind == TRANSFORMS else 3  # each of a robot's nodes may latch some transforms
        qos = QoSProfile(depth=history, reliability=source.reliability, durability=source.durability)
        receive = partial(self._receive, stream)
        self._subscriptions[stream] = (
            source,
            self._node.create_subscription(TYPES[source.kind], source.topic, receive, qos),
        )
        self._node.get_logger().info(f"Reading {stream} from {source.topic} ({source.reliability.name.lower()})")
