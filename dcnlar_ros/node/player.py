"""Publishes a recording as a live camera would."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping

from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from dcnlar_ros.messages.types import CAMERA_INFO, SECOND, TRANSFORMS, Entry, Header, Message, stamp_of
from dcnlar_ros.node.conversions import TYPES, to_ros

_LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Player(Node):
    def __init__(
        self, name: str, topics: Mapping[str, str], namespace: str | None = None, image_qos: QoSProfile | None = None
    ) -> None:
        super().__init__(name, namespace=namespace)
        self._kinds, self._outputs = topics, {}
        for topic, kind in topics.items():
            if kind not in TYPES:
                self.get_logger().warning(f"Leaving out {topic}, which needs {kind}. Give the node depth_to_color.")
                continue
            # A calibration may have been recorded only once, so a late subscriber must still get it.
            qos = _LATCHED if kind in (CAMERA_INFO, TRANSFORMS) else image_qos or 10
            name = "/tf_static" if kind == TRANSFORMS and not topic.endswith("/tf_static") else topic
            try:
                self._outputs[topic] = self.create_publisher(TYPES[kind], name, qos)
            except InvalidTopicNameException:
                self.get_logger().warning(f"Leaving out {topic!r}, which is not a valid ROS 2 topic name.")
        self.topics = list(self._outputs)

    def wait_until_delivered(self) -> None:
        for publisher in self._outputs.values():
            publisher.wait_for_all_acked(Duration(seconds=1))

    def wait_for_listener(self, seconds: float) -> bool:
        """What is sent before discovery has finished is lost, which a short recording cannot afford."""
        deadline = time.monotonic() + seconds
        while not any(publisher.get_subscription_count() for publisher in self._outputs.values()):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        time.sleep(0.5)  # for its other subscriptions
        return True

    def play(
        self,
        entries: Iterable[Entry],
        rate: float = 1.0,
        restamp: bool = False,
        sent: Callable[[str, Message], None] = lambda topic, message: None,
    ) -> None:
        """`restamp` moves the stamps to the present, keeping the offsets between the streams."""
        first, first_stamp = None, 0
        for entry in entries:
            if first is None:
                first, started, wall_start = entry, time.monotonic(), time.time_ns()
            message = to_ros(entry.message, self._kinds[entry.topic])
            if (
                restamp and hasattr(message, "header") and (recorded := stamp_of(entry.message))
            ):  # 0 means unstamped, and stays so
                first_stamp = first_stamp or recorded
                stamp = wall_start + int((recorded - first_stamp) / rate)
                moved = Header.at(max(stamp, 0), "").stamp
                message.header.stamp.sec, message.header.stamp.nanosec = moved.sec, moved.nanosec
            time.sleep(max(0, started + (entry.time - first.time) / SECOND / rate - time.monotonic()))
            sent(entry.topic, message)
            self._outputs[entry.topic].publish(message)
