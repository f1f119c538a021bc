"""Published topics, and how to subscribe to each."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from rclpy.topic_endpoint_info import TopicEndpointInfo

from dcnlar_ros.messages.types import CAMERA_INFO, TRANSFORMS, Message
from dcnlar_ros.node.conversions import TYPES

_FIRST_MESSAGE = 1.0  # seconds, after which a topic may never send one


class Source(NamedTuple):
    topic: str
    kind: str
    reliability: ReliabilityPolicy
    durability: DurabilityPolicy

    @classmethod
    def of(cls, topic: str, publishers: list[TopicEndpointInfo]) -> Source:
        """The most that all the publishers offer: reliable gets large frames through, but hears no best effort."""
        kind, profiles = publishers[0].topic_type, [each.qos_profile for each in publishers]
        reliable = all(each.reliability == ReliabilityPolicy.RELIABLE for each in profiles)
        # A calibration may be sent only once. An old image, though, is of no use.
        latches = [each.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in profiles]
        latched = any(latches) if kind == TRANSFORMS else kind == CAMERA_INFO and all(latches)
        return cls(
            topic,
            kind,
            ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )

    def subscribe(self, node: Node, receive: Callable[[Message], None]) -> Subscription:
        history = 100 if self.kind == TRANSFORMS else 3  # each of a robot's nodes may latch some transforms
        qos = QoSProfile(depth=history, reliability=self.reliability, durability=self.durability)
        return node.create_subscription(TYPES[self.kind], self.topic, receive, qos)


class FrameIds:
    """The graph does not show a topic's frame_id, so this reads one message of each topic that is asked about."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._known: dict[Source, str] = {}
        self._asked: dict[Source, tuple[float, Subscription]] = {}

    @property
    def are_coming(self) -> bool:
        waits = (time.monotonic() - when for source, (when, _) in self._asked.items() if source not in self._known)
        return any(wait < _FIRST_MESSAGE for wait in waits)

    def get(self, source: Source) -> str | None:
        """None until its first message has come."""
        if source not in self._known and source not in self._asked:
            self._asked[source] = time.monotonic(), source.subscribe(self._node, partial(self._note, source))
        return self._known.get(source)

    def keep_only(self, sources: Collection[Source]) -> None:
        """Also ends the subscriptions that have been answered."""
        for source in [each for each in self._asked if each in self._known or each not in sources]:
            self._node.destroy_subscription(self._asked.pop(source)[1])
        self._known = {source: frame_id for source, frame_id in self._known.items() if source in sources}

    def _note(self, source: Source, message: Message) -> None:
        self._known[source] = message.header.frame_id
