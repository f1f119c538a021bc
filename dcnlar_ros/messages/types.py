"""The shape of the messages that we read. rclpy's and rosbags' classes fit it, and so do these."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

Message = Any  # one of the kinds below, of whichever library
IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
SECOND = 10**9
_DATATYPES = {"uint8": 2, "float32": 7}  # of a PointField


@dataclass
class Time:
    sec: int
    nanosec: int


@dataclass
class Header:
    stamp: Time
    frame_id: str

    @classmethod
    def at(cls, nanoseconds: int, frame_id: str) -> Header:
        return cls(Time(*divmod(nanoseconds, SECOND)), frame_id)


@dataclass
class Image:
    header: Header
    height: int
    width: int
    encoding: str
    is_bigendian: int
    step: int
    data: np.ndarray

    @classmethod
    def of(cls, pixels: np.ndarray, encoding: str, header: Header) -> Image:
        pixels = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<"))
        height, width = pixels.shape[:2]
        return cls(header, height, width, encoding, 0, pixels[0].nbytes, pixels.reshape(-1).view(np.uint8))


@dataclass
class RegionOfInterest:
    x_offset: int = 0
    y_offset: int = 0
    height: int = 0
    width: int = 0
    do_rectify: bool = False


@dataclass
class CameraInfo:
    """With the defaults, it says "uncalibrated"."""

    header: Header
    height: int
    width: int
    distortion_model: str = ""
    d: np.ndarray = field(default_factory=lambda: np.zeros(0))
    k: np.ndarray = field(default_factory=lambda: np.zeros(9))
    r: np.ndarray = field(default_factory=lambda: np.zeros(9))
    p: np.ndarray = field(default_factory=lambda: np.zeros(12))
    binning_x: int = 0
    binning_y: int = 0
    roi: RegionOfInterest = field(default_factory=RegionOfInterest)

    @classmethod
    def pinhole(cls, header: Header, height: int, width: int, fx: float, fy: float, cx: float, cy: float) -> CameraInfo:
        p = np.array([[fx, 0, cx, 0], [0, fy, cy, 0], [0, 0, 1, 0]], float)
        return cls(header, height, width, "plumb_bob", np.zeros(5), p[:, :3].ravel(), np.eye(3).ravel(), p.ravel())

    @classmethod
    def copy_of(cls, info: Message, header: Header) -> CameraInfo:
        """Also of ROS 1's, whose matrices have capital names."""
        d, k, r, p = (np.array(getattr(info, name if hasattr(info, name) else name.upper()), float) for name in "dkrp")
        roi = RegionOfInterest(*(getattr(info.roi, name) for name in RegionOfInterest.__annotations__))
        binning = info.binning_x, info.binning_y
        return cls(header, info.height, info.width, info.distortion_model, d, k, r, p, *binning, roi)


@dataclass
class PointField:
    name: str
    offset: int
    datatype: int = _DATATYPES["float32"]
    count: int = 1


@dataclass
class PointCloud:
    header: Header
    width: int
    row_step: int
    data: np.ndarray
    height: int = 1
    fields: tuple[PointField, ...] = (PointField("x", 0), PointField("y", 4), PointField("z", 8))
    is_bigendian: bool = False
    point_step: int = 12
    is_dense: bool = True

    @classmethod
    def of(cls, points: np.ndarray, header: Header) -> PointCloud:
        return cls(
            header, len(points), 12 * len(points), np.ascontiguousarray(points, "<f4").reshape(-1).view(np.uint8)
        )

    @classmethod
    def organised(cls, points: np.ndarray, header: Header) -> PointCloud:
        """From HxW little-endian records, some of which may be NaN."""
        (height, width), kind = points.shape, points.dtype
        assert kind.fields
        fields = tuple(PointField(name, each[1], _DATATYPES[each[0].name]) for name, each in kind.fields.items())
        data = points.reshape(-1).view(np.uint8)
        return cls(header, width, width * kind.itemsize, data, height, fields, False, kind.itemsize, is_dense=False)


@dataclass
class Unreadable:
    """Stands in for an image file that is missing or damaged."""

    header: Header
    cause: str


class Entry(NamedTuple):
    topic: str
    time: int  # when it was recorded, in nanoseconds
    message: Message


def stamp_of(message: Message) -> int:
    """In nanoseconds."""
    return message.header.stamp.sec * SECOND + message.header.stamp.nanosec
