"""Keeps the node subscribed to its camera, whenever that starts and however it publishes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from rclpy.topic_endpoint_info import TopicEndpointInfo

from dcnlar_ros.camera.messages import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, Message
from dcnlar_ros.camera.topics import cameras_by_name, choose_camera
from dcnlar_ros.errors import InputError
from dcnlar_ros.node.conversions import TYPES
from dcnlar_ros.settings import Settings


class Source(NamedTuple):
    topic: str
    kind: str
    reliability: ReliabilityPolicy
    durability: DurabilityPolicy


class Inputs:
    def __init__(self, node: Node, settings: Settings, receive: Callable[[str, Message], None]) -> None:
        self._node, self._settings, self._receive = node, settings, receive
        self._subscriptions: dict[str, tuple[Source, Subscription]] = {}
        self._given = [
            self._resolve(topic) for topic in (settings.depth_topic, settings.color_topic, settings.camera_info_topic)
        ]
        self.problem = ""

    def topic(self, stream: str) -> str:
        return self._subscriptions[stream][0].topic if stream in self._subscriptions else ""

    def refresh(self) -> None:
        """Looks at the graph, and changes the subscriptions that no longer fit it."""
        sources = self._published()
        images = [topic for topic, source in sources.items() if source.kind != CAMERA_INFO]
        infos = sources.keys() - images
        cameras = cameras_by_name(images, self._settings.camera)
        # A camera in our own namespace comes first, and a newcomer never displaces the one in use.
        namespace = self._node.get_namespace().rstrip("/") + "/"
        cameras = {depth: colour for depth, colour in cameras.items() if depth.startswith(namespace)} or cameras
        if self.topic("depth") in cameras:
            cameras = {self.topic("depth"): cameras[self.topic("depth")]}
        try:
            camera = choose_camera(cameras, images, infos, *self._given, flag="depth_topic:=")
        except InputError as error:
            self.problem = str(error)
            return
        if camera is None or camera.depth not in images:
            wanted = f"No image is published on {camera.depth}" if camera else "No depth camera is found"
            seen = f"The image topics are: {', '.join(sorted(images))}." if images else "There are no image topics."
            self.problem = f"{wanted}. Start its driver, or set depth_topic. {seen}"
            return
        self.problem = ""
        if camera.depth != self.topic("depth"):  # nothing of another camera may stay
            while self._subscriptions:
                self._node.destroy_subscription(self._subscriptions.popitem()[1][1])
        self._follow("depth", sources[camera.depth])
        if camera.info in infos:
            self._follow("info", sources[camera.info])
        if camera.colour in images and self._settings.method != "sbi":
            self._follow("colour", sources[camera.colour])

    def _resolve(self, topic: str) -> str:
        try:
            return topic and self._node.resolve_topic_name(topic)
        except (RuntimeError, ValueError) as error:
            raise InputError(f"{topic!r} is not a valid topic name. Copy one from `ros2 topic list`.") from error

    def _published(self) -> dict[str, Source]:
        """The camera-like topics that others publish."""
        ours = {publisher.topic_name for publisher in self._node.publishers}
        sources = {}
        for topic, kinds in self._node.get_topic_names_and_types():
            if topic in ours or not {IMAGE, COMPRESSED_IMAGE, CAMERA_INFO}.intersection(kinds):
                continue
            publishers = [each for each in self._node.get_publishers_info_by_topic(topic) if each.topic_type in TYPES]
            if publishers:
                sources[topic] = _source(topic, publishers)
        return sources

    def _follow(self, stream: str, source: Source) -> None:
        if stream in self._subscriptions:
            current, subscription = self._subscriptions[stream]
            if current == source:
                return
            self._node.destroy_subscription(subscription)
        qos = QoSProfile(depth=5, reliability=source.reliability, durability=source.durability)
        subscription = self._node.create_subscription(
            TYPES[source.kind], source.topic, partial(self._receive, stream), qos
        )
        self._subscriptions[stream] = source, subscription
        self._node.get_logger().info(f"Reading {stream} from {source.topic} ({source.reliability.name.lower()})")


def _source(topic: str, publishers: list[TopicEndpointInfo]) -> Source:
    """The most that all the publishers offer: reliable gets large frames through, but hears no best effort."""
    kind, profiles = publishers[0].topic_type, [each.qos_profile for each in publishers]
    reliable = all(each.reliability == ReliabilityPolicy.RELIABLE for each in profiles)
    # A calibration may be sent only once. An old image, though, is of no use.
    latched = kind == CAMERA_INFO and all(each.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in profiles)
    return Source(
        topic,
        kind,
        ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )
