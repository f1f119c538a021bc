"""Writes a bag in the format of another, so that whatever plays that one plays this one."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import cast

import yaml
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection, ConnectionExtRosbag1, ConnectionExtRosbag2

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.outputs import OUTPUTS
from dcnlar_ros.messages.types import CameraInfo, Message
from dcnlar_ros.recordings.bag import Bag
from dcnlar_ros.recordings.bag_storage import METADATA, ROOT, read_metadata
from dcnlar_ros.settings import NODE_NAME

RECORDED = ("depth", "depth_trusted", "confidence", "camera_info")
CLEAN = ("depth_clean", "points_clean")
_TOPICS = {name: f"/{NODE_NAME}/{name}" for name in RECORDED + CLEAN}
_NO_HASH = "RIHS00_" + 64 * "0"  # rosbags insists on a hash, and Humble's bags have none

Writer = rosbag1.Writer | rosbag2.Writer
Connect = Callable[[str, str, Connection | None], Connection]  # a topic, its type, and the connection that it copies


class BagWriter:
    def __init__(self, source: Bag, writer: Writer, connect: Connect, names: Iterable[str]) -> None:
        self._source, self._writer = source, writer
        self._copies = {each.id: connect(each.topic, each.msgtype, each) for each in source.reader.connections}
        self._new = {name: connect(_TOPICS[name], OUTPUTS[name], None) for name in names}

    def copy(self, connection: Connection, time: int, data: bytes) -> None:
        self._writer.write(self._copies[connection.id], time, data)

    def write(self, time: int, name: str, message: Message) -> None:
        self._writer.write(self._new[name], time, self._serialize(message, OUTPUTS[name]))

    def _serialize(self, message: Message, kind: str) -> memoryview:
        if not self._source.is_ros1:
            return self._source.types.serialize_cdr(message, kind)
        message = replace(message, header=SimpleNamespace(seq=0, **vars(message.header)))
        if isinstance(message, CameraInfo):
            message = SimpleNamespace(D=message.d, K=message.k, R=message.r, P=message.p, **vars(message))
        return self._source.types.serialize_ros1(message, kind)


@contextmanager
def bag_like(source: Bag, path: Path, names: Iterable[str]) -> Iterator[BagWriter]:
    """A writer that has the source's connections, and those of the outputs that are named."""
    if any(each.topic in _TOPICS.values() for each in source.reader.connections):
        raise InputError(f"{source.path} already has topics under /{NODE_NAME}. Complete the original recording.")
    try:
        with (_ros1_writer if source.is_ros1 else _ros2_writer)(source, path) as (writer, connect):
            yield BagWriter(source, writer, connect, names)
    except sqlite3.OperationalError as error:
        raise InputError(f"Cannot write {path.name} ({error}). Free some space, or write to another disk.") from error


def own_bag_files(path: Path) -> list[Path]:
    """If `path` is a completed bag, its files. ROS's recorder numbers its own, so they never count."""
    metadata = read_metadata(path)
    if _TOPICS["confidence"] not in str(metadata.get("topics_with_message_count")):
        return []
    names = [_plain(path.name) + storage + packing for storage in (".mcap", ".db3") for packing in ("", ".zstd")]
    return [path / name for name in (METADATA, *names)]


@contextmanager
def _ros1_writer(source: Bag, path: Path) -> Iterator[tuple[Writer, Connect]]:
    writer = rosbag1.Writer(path)
    add_connection = cache(writer.add_connection)

    def connect(topic: str, kind: str, like: Connection | None) -> Connection:
        if like is None:
            return writer.add_connection(topic, kind, typestore=source.types)
        ext = cast(ConnectionExtRosbag1, like.ext)
        return add_connection(  # a restarted publisher repeats its connection
            topic, kind, msgdef=like.msgdef.data, md5sum=like.digest, callerid=ext.callerid, latching=ext.latching
        )

    with writer:
        yield writer, connect


@contextmanager
def _ros2_writer(source: Bag, path: Path) -> Iterator[tuple[Writer, Connect]]:
    is_bare = source.path.is_file()
    metadata = {} if is_bare else read_metadata(source.path)
    version, mode = metadata.get("version", 8), (metadata.get("compression_mode") or "none").upper()
    storage = metadata.get("storage_identifier", "mcap" if source.path.suffix.lower() == ".mcap" else "sqlite3")
    has_definitions = any(each.msgdef.data for each in source.reader.connections)

    def connect(topic: str, kind: str, like: Connection | None) -> Connection:
        if like is None and (has_definitions or mode == "FILE"):
            return writer.add_connection(topic, kind, typestore=source.types)
        if like is None:
            return writer.add_connection(topic, kind, msgdef="", rihs01=_NO_HASH)
        for known in writer.connections:  # a restarted publisher repeats its connection
            if (known.topic, known.msgtype, known.ext) == (topic, kind, like.ext):
                return known
        ext, definition = cast(ConnectionExtRosbag2, like.ext), like.msgdef.data
        if not definition and mode == "FILE" and kind in source.types.types:  # an empty one would stay in the file
            definition, _ = source.types.generate_msgdef(kind, ros_version=2)
        return writer.add_connection(
            topic,
            kind,
            msgdef=definition,
            rihs01=like.digest or _NO_HASH,
            serialization_format=ext.serialization_format,
            offered_qos_profiles=ext.offered_qos_profiles,
        )

    # rosbags opens sqlite3 files by URI, where #, ? and % have a meaning. So it gets a plain name, through a link.
    with TemporaryDirectory() as links, TemporaryDirectory(dir=path.parent) as scratch:
        Path(links, "output").symlink_to(Path(scratch).absolute())
        folder = Path(links, "output", _plain(path.stem if is_bare else path.name))
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer = rosbag2.Writer(folder, version=9 if version >= 9 else 8, storage_plugin=plugin)
        writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
        for key, value in (metadata.get("custom_data") or {}).items():
            writer.set_custom_data(key, str(value))
        with writer:
            _run_sql(folder, "PRAGMA page_size = 65536; VACUUM")  # images are written far faster to large pages
            yield writer, connect
        _run_sql(
            folder,
            f"""DELETE FROM message_definitions WHERE encoded_message_definition = '';
            UPDATE message_definitions SET type_description_hash = replace(type_description_hash, '{_NO_HASH}', '');
            UPDATE topics SET type_description_hash = replace(type_description_hash, '{_NO_HASH}', '');
            UPDATE metadata SET metadata = replace(metadata, '{_NO_HASH}', '""')""",
        )
        _finish_metadata(folder, version)
        (next(each for each in folder.iterdir() if each.name != METADATA) if is_bare else folder).rename(path)


def _run_sql(folder: Path, script: str) -> None:
    for file in folder.glob("*.db3"):
        with closing(sqlite3.connect(file)) as database:
            database.executescript(script)


def _finish_metadata(folder: Path, version: int) -> None:
    """rosbags writes version 8 or 9, and version 8 only adds keys to Humble's version 5."""
    metadata = read_metadata(folder)
    metadata["version"] = max(version, 5)
    for topic in metadata["topics_with_message_count"]:
        digest = topic["topic_metadata"].pop("type_description_hash")
        if version >= 7:
            topic["topic_metadata"]["type_description_hash"] = digest.replace(_NO_HASH, "")
    for key, since in (("custom_data", 6), ("ros_distro", 8)):
        if version < since:
            del metadata[key]
    (folder / METADATA).write_text(yaml.safe_dump({ROOT: metadata}), "utf-8")


def _plain(name: str) -> str:
    return re.sub("[#?%]", "_", name)
