"""Reads ROS 1 bags, ROS 2 bags and RealSense Viewer recordings."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from dcnlar_ros.camera.messages import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, CameraInfo, Entry, Message
from dcnlar_ros.camera.topics import Camera
from dcnlar_ros.errors import InputError
from dcnlar_ros.recordings.finding import find_camera
from dcnlar_ros.settings import Settings

BAG_SUFFIXES = (".bag", ".mcap", ".db3")
_VIEWER_TOPIC = re.compile(r"/device_\d+/sensor_\d+/(\w+)/(image/data|info/camera_info)")
_VIEWER_UNIT = re.compile(r"/device_\d+/sensor_\d+/option/Depth[ _]Units/value")


class Bag:
    is_video = True
    has_truth = False

    def __init__(self, path: Path, reader: rosbag1.Reader | rosbag2.Reader) -> None:
        self.path, self.reader = path, reader
        self.is_ros1 = isinstance(reader, rosbag1.Reader)
        # We parse only standard types, so the bag's own definitions may be missing or unknown.
        self.types = get_typestore(Stores.ROS1_NOETIC if self.is_ros1 else Stores.ROS2_HUMBLE)
        kinds = (IMAGE, COMPRESSED_IMAGE, CAMERA_INFO)
        self.topics = {
            each.topic: each.msgtype for each in reader.connections if each.msgtype in kinds and each.msgcount
        }
        self.span = reader.start_time, reader.end_time
        self.corrupt = 0
        self.depth_scale = self._viewer_unit()

    def camera(self, settings: Settings) -> Camera:
        first = {topic: entry.message for topic in self.topics for entry in islice(self.read([topic]), 1)}
        self.corrupt = 0
        infos = [topic for topic in first if self.topics[topic] == CAMERA_INFO]
        images = {topic: message for topic, message in first.items() if topic not in infos}
        return find_camera(images, infos, settings)

    def describe(self, topic: str) -> str:
        return topic

    def count(self, topic: str) -> int:
        return sum(each.msgcount for each in self.reader.connections if each.topic == topic)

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
        with _explaining_damage(self.path):
            yield from self.reader.messages(connections, start)

    def parse(self, connection: Connection, data: bytes) -> Message | None:
        """None, and counted, if the message is corrupt."""
        viewer = _VIEWER_TOPIC.fullmatch(connection.topic)
        message = self._deserialize(data, connection.msgtype)
        if message is None and viewer:  # newer versions append a float that they do not declare
            message = self._deserialize(data[:-4], connection.msgtype)
        if message is None or not 0 <= message.header.stamp.sec < 2**31 - 4:
            self.corrupt += 1
            return None
        if connection.msgtype == CAMERA_INFO:
            message = CameraInfo.copy_of(message, message.header)
            if viewer and not message.p.any():
                message.p.reshape(3, 4)[:, :3] = message.k.reshape(3, 3)
                message.r[::4] = 1
        elif viewer and not viewer[1].startswith("Depth"):
            message.header.frame_id = viewer[1]  # the Viewer calls every frame "0", aligned or not
        return message

    def _deserialize(self, data: bytes, kind: str) -> Message | None:
        with suppress(SerdeError, ValueError):
            return (self.types.deserialize_ros1 if self.is_ros1 else self.types.deserialize_cdr)(data, kind)
        return None

    def _viewer_unit(self) -> float | None:
        for connection in self.reader.connections:
            if _VIEWER_UNIT.fullmatch(connection.topic):
                for _, _, data in self.raw([connection]):
                    if unit := self._deserialize(data, connection.msgtype):
                        return float(f"{unit.data:.6g}")
        return None


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    if path.is_file() and path.suffix not in (*BAG_SUFFIXES, ".BAG"):
        raise InputError(f"{path} is not a bag. Give a bag's folder, or a file ending in {', '.join(BAG_SUFFIXES)}.")
    with _explaining_damage(path):
        reader = rosbag1.Reader(path) if path.is_file() and path.suffix.lower() == ".bag" else rosbag2.Reader(path)
        reader.open()
    with closing(reader):
        yield Bag(path, reader)


@contextmanager
def _explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise
    except Exception as error:  # each storage and each codec raises its own type
        remedy = (
            "Run `rosbag reindex` on a copy of it."
            if path.suffix.lower() == ".bag"
            else "Repair a copy of it with `mcap recover` or sqlite3's `.recover`, then run `ros2 bag reindex`."
        )
        cause = str(error).rstrip(".")
        raise InputError(f"The bag {path} is truncated, unindexed or damaged ({cause}). {remedy}") from error
