"""Finds the camera among the topics that are being published."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from rclpy.node import Node

from dcnlar_ros.errors import InputError
from dcnlar_ros.geometry.transforms import Tree, look_up
from dcnlar_ros.messages.topics import Camera, cameras_by_name, choose_camera, info_topic
from dcnlar_ros.messages.types import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE
from dcnlar_ros.node.conversions import TYPES
from dcnlar_ros.node.sources import FrameIds, Source
from dcnlar_ros.settings import NODE_NAME, Settings


class Finder:
    def __init__(self, node: Node, settings: Settings) -> None:
        self._node, self._settings = node, settings
        self._given = [
            self._resolve(topic) for topic in (settings.depth_topic, settings.color_topic, settings.camera_info_topic)
        ]
        self.tf_static = self._resolve("/tf_static")
        self._frame_ids = FrameIds(node)
        self._in_use = ""  # a depth topic
        self._others: set[str] = set()  # those of other cameras that have run beside it

    def published(self) -> dict[str, Source]:
        """The topics of use to us that others publish."""
        ours = {publisher.topic_name for publisher in self._node.publishers}
        sources = {}
        for topic, kinds in self._node.get_topic_names_and_types():
            if topic in ours or not (
                {IMAGE, COMPRESSED_IMAGE, CAMERA_INFO}.intersection(kinds) or topic == self.tf_static
            ):
                continue
            publishers = self._node.get_publishers_info_by_topic(topic)
            if publishers := [each for each in publishers if each.topic_type in TYPES and each.node_name != NODE_NAME]:
                sources[topic] = Source.of(topic, publishers)
        return sources

    def find(self, sources: Mapping[str, Source], transforms: Tree, is_streaming: bool) -> Camera:
        """Raises InputError while there is no one camera."""
        self._frame_ids.keep_only(sources.values())
        images = [topic for topic, source in sources.items() if source.kind in (IMAGE, COMPRESSED_IMAGE)]
        infos = [topic for topic, source in sources.items() if source.kind == CAMERA_INFO]
        aligned = cameras_by_name(images, self._settings.camera)  # native only where there is no other

        def can_register(depth: str, colour: str) -> bool:
            if not (info_topic(depth, infos) and info_topic(colour, infos)):
                return False
            if self._settings.depth_to_color:
                return True
            if self._settings.depth_topic or depth in aligned:  # there is no choice to make
                return False
            source, target = (self._frame_ids.get(sources[topic]) for topic in (depth, colour))
            return source is not None and target is not None and look_up(transforms, source, target) is not None

        cameras = cameras_by_name(images, self._settings.camera, can_register)
        if self._frame_ids.are_coming and (transforms or self.tf_static in sources):
            # Or the outputs would begin in the aligned view, only to change to the native one.
            raise InputError("Waiting for the camera's first frames, to choose between native and aligned depth.")
        cameras = {depth: cameras[depth] for depth in self._ours(cameras, is_streaming)}
        camera = choose_camera(cameras, images, infos, *self._given, flag="depth_topic:=")
        if camera is None or camera.depth not in images:
            missing = camera.depth if camera else self._in_use
            wanted = f"No image is published on {missing}" if missing else "No depth camera is found"
            seen = f"The image topics are: {', '.join(sorted(images))}." if images else "There are no image topics."
            raise InputError(f"{wanted}. Start its driver, or set depth_topic. {seen}")
        self._in_use = camera.depth
        return camera

    def close(self) -> None:
        self._frame_ids.keep_only(())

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

    def _resolve(self, topic: str) -> str:
        try:
            return topic and self._node.resolve_topic_name(topic)
        except (RuntimeError, ValueError) as error:
            raise InputError(f"{topic!r} is not a valid topic name. Copy one from `ros2 topic list`.") from error


def _is_under(topic: str, namespace: str) -> bool:
    return topic.startswith(namespace.rstrip("/") + "/")
