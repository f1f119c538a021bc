"""Frames, folders and bags for the tests."""

from types import SimpleNamespace

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from dcnlar_ros.messages.topics import REALSENSE
from dcnlar_ros.messages.types import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    SECOND,
    TRANSFORMS,
    CameraInfo,
    Header,
    Image,
)

PERIOD = SECOND // 30


def box_and_wall(index=0, height=48, width=64):
    """Depth in millimetres with holes, colour, and the truth. The box moves with `index`."""
    truth = np.tile(np.linspace(2500, 3000, width), (height, 1)).astype(np.uint16)
    rgb = np.full((height, width, 3), (200, 180, 90), np.uint8)
    left = width // 3 + index % 8
    box = np.s_[height // 4 : -height // 4, left : left + width // 3]
    truth[box], rgb[box] = 1000, (150, 30, 30)
    depth = truth.copy()
    depth[box[0], left - width // 16 : left] = 0
    depth[2 : height // 8, -width // 5 : -3] = 0
    return depth, rgb, truth


def image(pixels, encoding, stamp=SECOND, frame_id="optical"):
    return Image.of(pixels, encoding, Header.at(stamp, frame_id))


def compressed(data, form, stamp=SECOND):
    return SimpleNamespace(header=Header.at(stamp, "optical"), format=form, data=np.frombuffer(data, np.uint8))


def transforms(*links):
    """A TFMessage. A link is (parent, child, (x, y, z, qx, qy, qz, qw))."""

    def stamped(parent, child, pose):
        shift, turn = (SimpleNamespace(**dict(zip("xyzw", map(float, part)))) for part in (pose[:3], pose[3:]))
        transform = SimpleNamespace(translation=shift, rotation=turn)
        return SimpleNamespace(header=Header.at(0, parent), child_frame_id=child, transform=transform)

    return SimpleNamespace(transforms=[stamped(*link) for link in links])


def pinhole(shape, focal, stamp=SECOND, frame_id="optical"):
    height, width = shape[:2]
    return CameraInfo.pinhole(
        Header.at(stamp, frame_id), height, width, focal, focal, width / 2 - 0.5, height / 2 - 0.5
    )


def points_of(cloud):
    return np.frombuffer(cloud.data, "<f4").reshape(cloud.width, 3)


def encode(suffix, pixels):
    return cv2.imencode(suffix, pixels)[1].tobytes()


def camera_messages(frames, topics=REALSENSE, **size):
    """(topic, time, message), as a driver with aligned depth sends them."""
    for index in range(frames):
        depth, rgb, _ = box_and_wall(index, **size)
        stamp = SECOND + index * PERIOD
        yield topics.info, stamp, CameraInfo.pinhole(Header.at(stamp, "optical"), *depth.shape, 50, 50, 32, 24)
        yield topics.colour, stamp + 1, image(rgb, "rgb8", stamp)
        yield topics.depth, stamp + 2, image(depth, "16UC1", stamp)


def kind_of(message):
    if hasattr(message, "transforms"):
        return TRANSFORMS
    return CAMERA_INFO if hasattr(message, "k") else IMAGE if hasattr(message, "encoding") else COMPRESSED_IMAGE


def write_bag(path, messages, storage="mcap", compression=None, version=9):
    """A message may also be (type, bytes). Every bag gets a message of a type that nobody knows."""
    types = get_typestore(Stores.ROS1_NOETIC if storage == "ros1" else Stores.ROS2_JAZZY)
    types.register(get_types_from_msg("int32 secret", "acme/msg/Odd"))
    if storage == "ros1":
        writer = rosbag1.Writer(path)
    else:
        writer = rosbag2.Writer(path, version=version, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)

    def serialise(message):
        if storage != "ros1":
            return types.serialize_cdr(message, kind_of(message))
        fields = vars(message) | {name.upper(): value for name, value in vars(message).items()}
        fields["header"] = SimpleNamespace(seq=7, **vars(message.header))
        return types.serialize_ros1(SimpleNamespace(**fields), kind_of(message))

    connections = {}
    with writer:
        for topic, time, message in [("/odd", SECOND, ("acme/msg/Odd", b"\0\1\0\0odd!")), *messages]:
            kind, data = message if isinstance(message, tuple) else (kind_of(message), serialise(message))
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=types)
            writer.write(connections[topic], time, data)
    return path


def read_bag(path, topic=None):
    """A topic's messages, or (topic, time, bytes) for everything."""
    with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
        if topic is None:
            return [(each.topic, time, bytes(data)) for each, time, data in reader.messages()]
        return [reader.deserialize(data, each.msgtype) for each, _, data in reader.messages() if each.topic == topic]


def write_folder(path, frames=3, truth=False):
    for index in range(frames):
        depth, rgb, exact = box_and_wall(index)
        for name, pixels in {"depth": depth, "rgb": rgb[..., ::-1], **({"truth": exact} if truth else {})}.items():
            (path / name).mkdir(parents=True, exist_ok=True)
            (path / name / f"{index}.png").write_bytes(encode(".png", pixels))
    return path


def write_files(path, files):
    """Each is text, or pixels in OpenCV's order of channels."""
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            (path / name).write_text(content, "utf-8", newline="")
        elif name.endswith(".npy"):
            np.save(path / name, content)
        else:
            (path / name).write_bytes(
                content.tobytes() if name.endswith(".raw") else encode(f".{name.split('.')[-1]}", content)
            )
    return path


def snapshot(path):
    """All that lies under it, to compare with later."""
    return {str(each.relative_to(path)): each.is_file() and each.read_bytes() for each in path.rglob("*")}


def read_image(path):
    if path.suffix == ".npy":
        return np.load(path)
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
