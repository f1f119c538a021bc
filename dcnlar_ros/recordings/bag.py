"""Reads ROS 1 bags, ROS 2 bags and the recordings of the RealSense SDK and its Viewer."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import reduce
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

from rosbags import rosbag1
from rosbags.interfaces import Connection
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from dcnlar_ros.errors import InputError
from dcnlar_ros.geometry.transforms import Tree
from dcnlar_ros.messages.tf import inverted, with_transforms
from dcnlar_ros.messages.topics import Camera
from dcnlar_ros.messages.types import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    SECOND,
    TRANSFORMS,
    CameraInfo,
    Entry,
    Header,
    Message,
)
from dcnlar_ros.recordings.bag_storage import Reader, explaining_damage, read_metadata
from dcnlar_ros.recordings.contents import list_contents
from dcnlar_ros.recordings.finding import find_camera
from dcnlar_ros.settings import Settings

_MOST_TRANSFORMS = 1000  # messages read ahead; a robot sends a few
_VIEWER_TOPIC = re.compile(r"/device_\d+/sensor_\d+/(\w+)/(image/data|info/camera_info|tf/0)")
_VIEWER_UNIT = re.compile(r"/device_\d+/sensor_\d+/option/Depth[ _]Units/value")


class Bag:
    is_video = True
    has_truth = False
    unit_source = "stated in the recording"

    def __init__(self, path: Path, reader: Reader) -> None:
        self.path, self.reader = path, reader
        self.is_ros1 = isinstance(reader, rosbag1.Reader)
        # We parse only standard types, so the bag's own definitions may be missing or unknown.
        self.types = get_typestore(Stores.ROS1_NOETIC if self.is_ros1 else Stores.ROS2_HUMBLE)
        if TRANSFORMS not in self.types.types:
            self.types.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TRANSFORMS))
        self.topics = {each.topic: kind for each in reader.connections if each.msgcount and (kind := _kind(each))}
        self.span = reader.start_time, reader.end_time
        self.corrupt = 0
        self.notes: list[str] = []
        folder = path if path.is_dir() else path.parent
        self.inputs = [path, *(list_contents(folder).files if read_metadata(folder) else [])]
        self.depth_scale = self._viewer_unit()
        # The Viewer's .bag calls every frame "0", aligned or not. Its .db3 names them, as ROS does.
        self._names_frames = "/tf_static" in self.topics

    def camera(self, settings: Settings) -> Camera:
        images = {topic: message for topic, _, message in self._firsts(self._of_kind(IMAGE, COMPRESSED_IMAGE))}
        infos = {topic: message for topic, _, message in self._firsts(self._of_kind(CAMERA_INFO))}
        transforms = self._of_kind(TRANSFORMS)
        tree: Tree = reduce(
            with_transforms, (entry.message for entry in islice(self.read(transforms), _MOST_TRANSFORMS)), {}
        )
        self.corrupt = 0
        return find_camera(images, infos, tree, settings)._replace(transforms=tuple(transforms))

    def calibration(self, camera: Camera) -> list[Entry]:
        infos = self._firsts(topic for topic in (camera.info, camera.colour_info) if topic)
        transforms = list(islice(self.read(camera.transforms), _MOST_TRANSFORMS))
        self.corrupt = 0  # they are read again
        return infos + transforms

    def describe(self, topic: str) -> str:
        return topic

    def frame_name(self, stamp: int) -> str:
        return f"Stamp {stamp / SECOND:.3f} s"

    def explain(self, notice: str) -> str:
        return notice

    def count(self, topic: str) -> int:
        return sum(each.msgcount for each in self.reader.connections if each.topic == topic)

    def relative_scale(self, stamp: int) -> float:
        return 1.0

    def read(self, topics: Collection[str], start: int | None = None) -> Iterator[Entry]:
        connections = [each for each in self.reader.connections if each.topic in topics]
        for connection, time, data in self.raw(connections, start) if connections else ():
            if (message := self.parse(connection, data)) is not None:
                yield Entry(connection.topic, time, message)

    def truth(self, stamp: int) -> Message:
        raise InputError("A bag holds no truth. Use --protocol hidden.")

    def raw(
        self, connections: Collection[Connection], start: int | None = None
    ) -> Iterator[tuple[Connection, int, bytes]]:
        with explaining_damage(self.path):
            yield from self.reader.messages(connections, start)

    def parse(self, connection: Connection, data: bytes) -> Message | None:
        """None, and counted, if the message is corrupt."""
        viewer = _VIEWER_TOPIC.fullmatch(connection.topic)
        message = self._deserialize(data, connection.msgtype)
        if message is None and viewer:  # newer versions append a float that they do not declare
            message = self._deserialize(data[:-4], connection.msgtype)
        if message is not None and _kind(connection) == TRANSFORMS:
            return self._viewer_transform(viewer[1], message) if viewer else message
        if message is None or not 0 <= message.header.stamp.sec < 2**31 - 4:
            self.corrupt += 1
            return None
        if connection.msgtype == CAMERA_INFO:
            message = CameraInfo.copy_of(message, message.header)
            if viewer and not message.p.any():
                message.p.reshape(3, 4)[:, :3] = message.k.reshape(3, 3)
                message.r[::4] = 1
        elif viewer and not self._names_frames and not viewer[1].startswith("Depth"):
            message.header.frame_id = viewer[1]
        return message

    def _of_kind(self, *kinds: str) -> list[str]:
        return [topic for topic, kind in self.topics.items() if kind in kinds]

    def _firsts(self, topics: Iterable[str]) -> list[Entry]:
        return [entry for topic in topics for entry in islice(self.read([topic]), 1)]

    def _viewer_transform(self, stream: str, transform: Message) -> Message:
        """As a TFMessage. The Viewer's takes points from the device to a stream, so it is turned round."""
        if stream.startswith("Depth"):
            depth = self._firsts(topic for topic in self._of_kind(IMAGE) if f"/{stream}/" in topic)
            stream = depth[0].message.header.frame_id if depth else stream
        link = SimpleNamespace(header=Header.at(0, "device"), child_frame_id=stream, transform=inverted(transform))
        return SimpleNamespace(transforms=[link])

    def _deserialize(self, data: bytes, kind: str) -> Message | None:
        with suppress(SerdeError, ValueError):
            return (self.types.deserialize_ros1 if self.is_ros1 else self.types.deserialize_cdr)(data, kind)
        return None

    def _viewer_unit(self) -> float | None:
        """A .bag holds it as a float, and a .db3 as text."""
        connections = [each for each in self.reader.connections if _VIEWER_UNIT.fullmatch(each.topic)]
        for connection, _, data in self.raw(connections) if connections else ():
            with suppress(AttributeError, KeyError, ValueError):
                unit = float(self._deserialize(data, connection.msgtype).data)  # type: ignore[union-attr]
                if 0 < unit < 1:
                    return float(f"{unit:.6g}")
        return None


def _kind(connection: Connection) -> str | None:
    """The type of message that we read the topic as, if we do."""
    is_static = connection.msgtype == TRANSFORMS and connection.topic.endswith("/tf_static")
    if is_static or (_VIEWER_TOPIC.fullmatch(connection.topic) and connection.msgtype == "geometry_msgs/msg/Transform"):
        return TRANSFORMS
    return connection.msgtype if connection.msgtype in (IMAGE, COMPRESSED_IMAGE, CAMERA_INFO) else None
