"""Finds a camera among topic names, in a live graph or in a bag."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from dcnlar_ros.errors import InputError

TRANSPORTS = ("", "/compressedDepth", "/compressed")  # the best first


class Driver(NamedTuple):
    """How its topics end, under any namespace. The best comes first: aligned depth, rectified colour."""

    depth: tuple[str, ...]
    colour: tuple[str, ...]


DRIVERS = {
    "realsense": Driver(
        ("aligned_depth_to_color/image_raw", "depth/image_rect_raw"), ("color/image_raw", "color/image_rect_raw")
    ),
    "azure_kinect": Driver(("depth_to_rgb/image_raw", "depth/image_raw"), ("rgb/image_raw",)),
    "openni2": Driver(
        ("depth_registered/image_raw", "depth/image_raw", "depth/image"), ("rgb/image_raw", "rgb/image_color")
    ),
    "orbbec": Driver(("depth/image_raw",), ("color/image_raw",)),
    "kinect": Driver(("depth/image_raw",), ("image_raw",)),
    "kinect2": Driver(("qhd/image_depth_rect",), ("qhd/image_color_rect",)),
    "depthai": Driver(("stereo/image_raw",), ("rgb/image_rect", "rgb/image_raw")),
    "zed": Driver(("depth/depth_registered",), ("rgb/color/rect/image", "rgb/image_rect_color")),
    "realsense_viewer": Driver(("sensor_0/Depth_0/image/data",), ("sensor_1/Color_0/image/data",)),
    "gazebo": Driver(("depth_image",), ("image",)),
}


class Camera(NamedTuple):
    depth: str
    colour: str | None
    info: str | None

    @property
    def streams(self) -> dict[str, str]:
        """Each topic, and which of the three it is."""
        return {topic: stream for stream, topic in self._asdict().items() if topic}


REALSENSE = Camera(
    "/camera/camera/aligned_depth_to_color/image_raw",
    "/camera/camera/color/image_raw",
    "/camera/camera/aligned_depth_to_color/camera_info",
)


def cameras_by_name(images: Collection[str], driver: str = "auto") -> dict[str, str | None]:
    """The best depth topic of each namespace that looks like a driver's, and its colour topic."""
    found: dict[str, tuple[str, str | None]] = {}
    for each in DRIVERS.values() if driver == "auto" else [DRIVERS[driver]]:
        for ending in _with_transports(each.depth):
            for depth in sorted(topic for topic in images if topic.endswith("/" + ending)):
                namespace = depth.removesuffix(ending)
                colour = _first((namespace + name for name in _with_transports(each.colour)), images)
                if namespace not in found or (colour and not found[namespace][1] and depth == found[namespace][0]):
                    found[namespace] = depth, colour
    return dict(found.values())


def choose_camera(
    cameras: Mapping[str, str | None],
    images: Collection[str],
    infos: Collection[str],
    depth: str = "",
    colour: str = "",
    info: str = "",
    *,
    flag: str,
) -> Camera | None:
    """The one camera that fits the topics which the user gave. `flag` is how the user names depth."""
    if not depth:
        fitting = [topic for topic in cameras if colour and cameras[topic] == colour] or list(cameras)
        if len(fitting) > 1:
            choices = "".join(f"\n  {flag}{shlex.quote(topic)}" for topic in sorted(fitting))
            raise InputError(f"There are several depth cameras. Choose one:{choices}")
        if not fitting:
            return None
        (depth,) = fitting
    # A depth topic that is not its camera's best still has that camera's colour.
    beside = [topic for topic in images if topic == depth or topic not in cameras]
    its_colour = colour or cameras.get(depth) or cameras_by_name(beside).get(depth)
    return Camera(depth, its_colour, info or _first(_info_topics(depth), infos))


def has_drivers_name(depth: str) -> bool:
    return any(base_topic(depth).endswith("/" + ending) for driver in DRIVERS.values() for ending in driver.depth)


def _info_topics(image: str) -> list[str]:
    """ROS puts CameraInfo beside the image; the RealSense Viewer puts it in info/."""
    base = base_topic(image)
    return [base.rpartition("/")[0] + "/camera_info", base.removesuffix("image/data") + "info/camera_info"]


def base_topic(image: str) -> str:
    return image.removesuffix(TRANSPORTS[1]).removesuffix(TRANSPORTS[2])


def _with_transports(endings: Iterable[str]) -> list[str]:
    return [ending + transport for ending in endings for transport in TRANSPORTS]


def _first(wanted: Iterable[str], present: Collection[str]) -> str | None:
    return next((topic for topic in wanted if topic in present), None)
