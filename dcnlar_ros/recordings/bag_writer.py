"""Writes a bag in the format of another, so that whatever plays that one plays this one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import yaml
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection, ConnectionExtRosbag2, MessageDefinition, MessageDefinitionFormat
from rosbags.rosbag2.metadata import dump_qos_v8, dump_qos_v9
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Writer

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.types import CameraInfo, Message
from dcnlar_ros.recordings.bag import Bag

_ROOT = "rosbag2_bagfile_information"
_NO_DEFINITION = MessageDefinition(MessageDefinitionFormat.NONE, "")


class BagWriter:
    def __init__(self, source: Bag, new_topics: Mapping[str, str], writer: Any, connect: Callable[..., Connection]):
        self._source, self._writer = source, writer
        self._copies = {each.id: connect(each.topic, each.msgtype, each) for each in source.reader.connections}
        self._new = {topic: connect(topic, kind, None) for topic, kind in new_topics.items()}

    def copy(self, connection: Connection, time: int, data: bytes) -> None:
        self._writer.write(self._copies[connection.id], time, data)

    def write(self, topic: str, time: int, message: Message) -> None:
        connection, types = self._new[topic], self._source.types
        if not self._source.is_ros1:
            self._writer.write(connection, time, types.serialize_cdr(message, connection.msgtype))
            return
        message = replace(message, header=SimpleNamespace(seq=0, **vars(message.header)))
        if isinstance(message, CameraInfo):
            message = SimpleNamespace(D=message.d, K=message.k, R=message.r, P=message.p, **vars(message))
        self._writer.write(connection, time, types.serialize_ros1(message, connection.msgtype))


@contextmanager
def bag_like(source: Bag, path: Path, new_topics: Mapping[str, str]) -> Iterator[BagWriter]:
    """A writer that has the source's connections, and the new topics."""
    with (_ros1_writer if source.is_ros1 else _ros2_writer)(source, path) as (writer, connect):
        yield BagWriter(source, new_topics, writer, connect)


@contextmanager
def _ros1_writer(source: Bag, path: Path) -> Iterator[tuple[Any, Callable[..., Connection]]]:
    known: dict[object, Connection] = {}

    def connect(topic: str, kind: str, like: Any) -> Connection:
        if like is None:
            return writer.add_connection(topic, kind, typestore=source.types)
        key = (topic, kind, like.msgdef, like.digest, like.ext)  # a restarted publisher repeats its connection
        if key not in known:
            definition = {"msgdef": like.msgdef.data, "md5sum": like.digest}
            known[key] = writer.add_connection(topic, kind, **definition, **like.ext._asdict())
        return known[key]

    with rosbag1.Writer(path) as writer:
        yield writer, connect


@contextmanager
def _ros2_writer(source: Bag, path: Path) -> Iterator[tuple[Any, Callable[..., Connection]]]:
    is_bare = source.path.is_file()
    metadata = {} if is_bare else yaml.safe_load((source.path / "metadata.yaml").read_bytes())[_ROOT]
    version = metadata.get("version", 8)
    storage = metadata.get("storage_identifier", "mcap" if source.path.suffix == ".mcap" else "sqlite3")
    if storage == "sqlite3" and set("?#%").intersection(str(path)):
        raise InputError("An sqlite3 bag cannot be written under a path with ?, # or %. Choose another output.")
    folder = path.with_name(path.name + ".parts") if is_bare else path
    writer = rosbag2.Writer(
        folder, version=9 if version >= 9 else 8, storage_plugin=rosbag2.StoragePlugin[storage.upper()]
    )
    if mode := metadata.get("compression_mode"):
        writer.set_compression(rosbag2.CompressionMode[mode.upper()], rosbag2.CompressionFormat.ZSTD)
    writer.custom_data = metadata.get("custom_data") or {}
    has_definitions = any(each.msgdef != _NO_DEFINITION for each in source.reader.connections)

    def connect(topic: str, kind: str, like: Any) -> Connection:
        if like is None and has_definitions:
            return writer.add_connection(topic, kind, typestore=source.types)
        # Writer.add_connection insists on a definition and a hash, which Humble's bags do not have.
        ext = like.ext if like else ConnectionExtRosbag2("cdr", [])
        definition, digest = (like.msgdef, like.digest) if like else (_NO_DEFINITION, "")
        connection = Connection(len(writer.connections) + 1, topic, kind, definition, digest, 0, ext, writer)
        assert writer.storage is not None
        if kind not in writer.added_types and (definition != _NO_DEFINITION or storage == "mcap"):
            writer.storage.add_msgtype(connection)
            writer.added_types.add(kind)
        profiles = list(ext.offered_qos_profiles)
        qos = yaml.safe_dump(dump_qos_v9(profiles)) if version >= 9 else dump_qos_v8(profiles)
        writer.storage.add_connection(connection, qos)
        writer.connections.append(connection)
        writer.counts[connection.id] = 0
        return connection

    with writer:
        if isinstance(writer.storage, Sqlite3Writer):  # images are written far faster to large pages
            writer.storage.conn.executescript("PRAGMA page_size = 65536; VACUUM")
        yield writer, connect
    if is_bare:
        next(folder.glob(f"*{source.path.suffix}")).rename(path)
    elif version < 8:
        _downgrade(writer.metapath, max(version, 5))


def _downgrade(path: Path, version: int) -> None:
    """Version 8 only adds keys to Humble's version 5."""
    metadata = yaml.safe_load(path.read_bytes())[_ROOT] | {"version": version}
    del metadata["ros_distro"]
    if version < 7:
        for topic in metadata["topics_with_message_count"]:
            del topic["topic_metadata"]["type_description_hash"]
    if version < 6:
        del metadata["custom_data"]
    path.write_text(yaml.safe_dump({_ROOT: metadata}), "utf-8")
