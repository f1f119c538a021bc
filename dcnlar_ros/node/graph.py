"""Finds the camera among the topics that are being published."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from rclpy.topic_endpoint_info import TopicEndpointInfo

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.topics import Camera, cameras_by_name, choose_camera, info_topic
from dcnlar_ros.messages.types import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, TRANSFORMS
from dcnlar_ros.node.conversions import TYPES
from dcnlar_ros.settings import NODE_NAME, Settings


class Source(NamedTuple):
    topic: str
    kind: str
    reliability: ReliabilityPolicy
    durability: DurabilityPolicy


class Finder:
    def __init__(self, node: Node, settings: Settings) -> None:
        self._node, self._settings = node, settings
        self._given = [
            self._resolve(topic) for topic in (settings.depth_topic, settings.color_topic, settings.camera_info_topic)
        ]
        self._tf_static = self._resolve("/tf_static")
        self._in_use = ""  # a depth topic
        self._others: set[str] = set()  # those of other cameras that have run beside it

    def find(self, is_streaming: bool) -> tuple[Camera, dict[str, Source]]:
        """The camera, and what is published. Raises InputError while there is no one camera."""
        sources = self._published()
        images = [topic for topic, source in sources.items() if source.kind in (IMAGE, COMPRESSED_IMAGE)]
        infos = [topic for topic, source in sources.items() if source.kind == CAMERA_INFO]
        has_transform = self._tf_static in sources or bool(self._settings.depth_to_color)

        def can_register(*topics: str) -> bool:
            return has_transform and all(info_topic(topic, infos) for topic in topics)

        cameras = cameras_by_name(images, self._settings.camera, can_register)
        cameras = {depth: cameras[depth] for depth in self._ours(cameras, is_streaming)}
        camera = choose_camera(cameras, images, infos, *self._given, flag="depth_topic:=")
        if camera is None or camera.depth not in images:
            missing = camera.depth if camera else self._in_use
            wanted = f"No image is published on {missing}" if missing else "No depth camera is found"
            seen = f"The image topics are: {', '.join(sorted(images))}." if images else "There are no image topics."
            raise InputError(f"{wanted}. Start its driver, or set depth_topic. {seen}")
        self._in_use = camera.depth
        return camera._replace(transforms=(self._tf_static,)), sources

    def _ours(self, depths: Collection[str], is_streaming: bool) -> list[str]:
        """No newcomer displaces the camera in use, even while that restarts. One in our namespace comes first."""
        own = self._node.get_namespace()
        rivals = {space for name, space in self._node.get_node_names_and_namespaces() if name == NODE_NAME} - {own, "/"}
        near = [depth for depth in depths if _is_under(depth, own)]
        free = [depth for depth in depths if not any(_is_under(depth, space) for space in rivals)]
        candidates = near or free
        if self._in_use in candidates:
            if is_streaming:  # or else it may have crashed, and the newcomer is its successor
                self._others.update(set(depths) - {self._in_use})
            return [self._in_use]
        return [depth for depth in candidates if depth not in self._others]

    def _published(self) -> dict[str, Source]:
        """The topics of use to us that others publish."""
        ours = {publisher.topic_name for publisher in self._node.publishers}
        sources = {}
        for topic, kinds in self._node.get_topic_names_and_types():
            if topic in ours or not (
                {IMAGE, COMPRESSED_IMAGE, CAMERA_INFO}.intersection(kinds) or topic == self._tf_static
            ):
                continue
            publishers = self._node.get_publishers_info_by_topic(topic)
            if publishers := [each for each in publishers if each.topic_type in TYPES and each.node_name != NODE_NAME]:
                sources[topic] = _source(topic, publishers)
        return sources

    def _resolve(self, topic: str) -> str:
        try:
            return topic and self._node.resolve_topic_name(topic)
        except (RuntimeError, ValueError) as error:
            raise InputError(f"{topic!r} is not a valid topic name. Copy one from `ros2 topic list`.") from error


def _is_under(topic: str, namespace: str) -> bool:
    return topic.startswith(namespace.rstrip("/") + "/")


def _source(topic: str, publishers: list[TopicEndpointInfo]) -> Source:
    """The most that all the publishers offer: reliable gets large frames through, but hears no best effort."""
    kind, profiles = publishers[0].topic_type, [each.qos_profile for each in publishers]
    reliable = all(each.reliability == ReliabilityPolicy.RELIABLE for each in profiles)
    # A calibration may be sent only once. An old image, though, is of no use.
    latches = [each.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in profiles]
    latched = any(latches) if kind == TRANSFORMS else kind == CAMERA_INFO and all(latches)
    return Source(
        topic,
        kind,
        ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )
