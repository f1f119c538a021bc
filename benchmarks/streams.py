"""Frames, camera streams and tables for the benchmarks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from dcnlar_ros.messages.topics import Camera
from dcnlar_ros.messages.types import CAMERA_INFO, IMAGE, SECOND, CameraInfo, Entry, Header, Image
from training.data import Frame

Size = tuple[int, int]
SIZES = [(320, 240), (640, 480), (848, 480), (847, 479), (1280, 720), (1920, 1080)]
CAMERA = Camera(
    *(
        f"/camera/{name}"
        for name in ("depth/image_rect_raw", "color/image_raw", "depth/camera_info", "color/camera_info")
    )
)
TOPICS = {topic: CAMERA_INFO if "info" in stream else IMAGE for topic, stream in CAMERA.streams.items()}
D435_TRANSFORM = "0.015 0 0 0 0 0 1"


def resized(frame: Frame, size: Size, many_holes: bool = False) -> Frame:
    """With many holes, half of the frame is missing."""
    depth = cv2.resize(frame.depth, size, interpolation=cv2.INTER_NEAREST)
    if many_holes:
        depth *= cv2.resize(np.random.default_rng(0).normal(size=(24, 32)), size, interpolation=cv2.INTER_CUBIC) < 0.4
    return Frame(cv2.resize(frame.rgb, size), depth)


def stream(frames: Sequence[Frame], count: int, size: Size, colour_size: Size | None = None) -> Iterator[Entry]:
    """At 30 Hz. With a `colour_size`, colour is in a frame of its own and has a D435's narrower view."""
    depths, colours = (
        [resized(each, size).depth for each in frames],
        [resized(each, colour_size or size).rgb for each in frames],
    )
    colour_frame, colour_focal = ("colour", 0.72) if colour_size else ("depth", 0.5)
    for index in range(count):
        stamp = SECOND + index * SECOND // 30
        for topics, images, encoding, frame_id, focal in (
            ((CAMERA.colour_info, CAMERA.colour), colours, "rgb8", colour_frame, colour_focal),
            ((CAMERA.info, CAMERA.depth), depths, "16UC1", "depth", 0.5),
        ):
            pixels, header = images[index % len(images)], Header.at(stamp, frame_id)
            height, width = pixels.shape[:2]
            info = CameraInfo.pinhole(header, height, width, focal * width, focal * width, width / 2, height / 2)
            yield Entry(topics[0], stamp, info)
            yield Entry(topics[1], stamp, Image.of(pixels, encoding, header))


def write_bag(path: Path, topics: Mapping[str, str], entries: Iterable[Entry], storage: StoragePlugin) -> None:
    types = get_typestore(Stores.ROS2_JAZZY)
    with Writer(path, version=9, storage_plugin=storage) as writer:
        connections = {topic: writer.add_connection(topic, kind, typestore=types) for topic, kind in topics.items()}
        for topic, time, message in entries:
            writer.write(connections[topic], time, types.serialize_cdr(message, topics[topic]))


def print_heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{each:.1f}" if isinstance(each, float) else str(each) for each in cells), "|", flush=True)
