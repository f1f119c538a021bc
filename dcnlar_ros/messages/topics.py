"""Finds a camera among topic names, in a live graph or in a bag."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from dcnlar_ros.errors import InputError

TRANSPORTS = ("", "/compressedDepth", "/compressed")  # the best first


class Driver(NamedTuple):
    """How its topics end, under any namespace, with the best first."""

    native: tuple[str, ...]  # depth in its own camera's view, which is the wider one
    aligned: tuple[str, ...]
    colour: tuple[str, ...]


DRIVERS = {
    "realsense": Driver(
        ("depth/image_rect_raw",), ("aligned_depth_to_color/image_raw",), ("color/image_raw", "color/image_rect_raw")
    ),
    "azure_kinect": Driver(("depth/image_raw",), ("depth_to_rgb/image_raw",), ("rgb/image_raw",)),
    "openni2": Driver(
        ("depth/image_raw", "depth/image"), ("depth_registered/image_raw",), ("rgb/image_raw", "rgb/image_color")
    ),
    "orbbec": Driver(("depth/image_raw",), (), ("color/image_raw",)),
    "kinect": Driver(("depth/image_raw",), (), ("image_raw",)),
    "kinect2": Driver(("sd/image_depth_rect",), ("qhd/image_depth_rect",), ("qhd/image_color_rect",)),
    "depthai": Driver((), ("stereo/image_raw",), ("rgb/image_rect", "rgb/image_raw")),
    "zed": Driver((), ("depth/depth_registered",), ("rgb/color/rect/image", "rgb/image_rect_color")),
    "realsense_viewer": Driver(("sensor_0/Depth_0/image/data",), (), ("sensor_1/Color_0/image/data",)),
    "gazebo": Driver((), ("depth_image",), ("image",)),
}


class Camera(NamedTuple):
    depth: str
    colour: str | None
    info: str | None
    colour_info: str | None = None
    transforms: tuple[str, ...] = ()

    @property
    def streams(self) -> dict[str, str]:
        """Each topic, and which of the fields it is."""
        single = {topic: stream for stream, topic in zip(self._fields, self[:4]) if topic}
        return single | dict.fromkeys(self.transforms, "transforms")


REALSENSE = Camera(
    "/camera/camera/aligned_depth_to_color/image_raw",
    "/camera/camera/color/image_raw",
    "/camera/camera/aligned_depth_to_color/camera_info",
)


def cameras_by_name(
    images: Collection[str], driver: str = "auto", can_register: Callable[[str, str], bool] = lambda *_: False
) -> dict[str, str | None]:
    """The best depth topic of each namespace that looks like a driver's, and its colour topic.

    Native depth is the best unless choosing it would cost the colour: `can_register` says, given both topics.
    """
    choices: dict[str, list[tuple[tuple[bool, int, int], str, str | None]]] = defaultdict(list)
    for each in DRIVERS.values() if driver == "auto" else [DRIVERS[driver]]:
        for order, ending in enumerate(_with_transports(each.native + each.aligned)):
            for depth in (topic for topic in images if topic.endswith("/" + ending)):
                namespace = depth.removesuffix(ending)
                colour = _first((namespace + name for name in _with_transports(each.colour)), images)
                is_native = base_topic(ending) in each.native
                worth = 1 if not is_native else 0 if not colour or can_register(depth, colour) else 2
                choices[namespace].append(((not colour, worth, order), depth, colour))
    return dict(min(each, key=lambda choice: choice[0])[1:] for each in choices.values())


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
    info_of_depth, info_of_colour = info or info_topic(depth, infos), info_topic(its_colour or "", infos)
    return Camera(
        depth, its_colour, info_of_depth, info_of_colour if its_colour and info_of_colour != info_of_depth else None
    )


def has_drivers_name(depth: str) -> bool:
    return any(
        base_topic(depth).endswith("/" + ending)
        for driver in DRIVERS.values()
        for ending in driver.native + driver.aligned
    )


def is_rectified(image: str) -> bool:
    """By ROS's naming. RealSense's image_rect_raw is the exception: K and D describe it."""
    parts = base_topic(image).split("/")[-2:]
    return any("rect" in part.split("_") for part in parts) and not parts[-1].endswith("_raw")


def info_topic(image: str, infos: Collection[str]) -> str | None:
    """ROS puts CameraInfo beside the image; the RealSense Viewer puts it in info/."""
    base = base_topic(image)
    return _first(
        [base.rpartition("/")[0] + "/camera_info", base.removesuffix("image/data") + "info/camera_info"], infos
    )


def base_topic(image: str) -> str:
    return image.removesuffix(TRANSPORTS[1]).removesuffix(TRANSPORTS[2])


def _with_transports(endings: Iterable[str]) -> list[str]:
    return [ending + transport for ending in endings for transport in TRANSPORTS]


def _first(wanted: Iterable[str], present: Collection[str]) -> str | None:
    return next((topic for topic in wanted if topic in present), None)
