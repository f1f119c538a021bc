"""Finds the camera in a bag. Unlike a live graph, a bag shows what each topic holds."""

from __future__ import annotations

import re
from collections.abc import Mapping

from dcnlar_ros.errors import InputError
from dcnlar_ros.geometry.transforms import Tree, look_up
from dcnlar_ros.messages.compressed import LossyDepthError, is_lossy
from dcnlar_ros.messages.encodings import DEPTH_TYPES, encoding_of
from dcnlar_ros.messages.topics import Camera, base_topic, cameras_by_name, choose_camera, has_drivers_name, info_topic
from dcnlar_ros.messages.types import Message
from dcnlar_ros.settings import NODE_NAME, Settings


def find_camera(images: Mapping[str, Message], infos: Mapping[str, Message], tree: Tree, settings: Settings) -> Camera:
    """`images` and `infos` hold the first message of each such topic."""
    listing = f"Its image topics are: {', '.join(sorted(images)) or 'none'}."
    given = [
        topic if not topic or topic in images or topic in infos else f"/{topic.lstrip('/')}"
        for topic in (settings.depth_topic, settings.color_topic, settings.camera_info_topic)
    ]
    for topic, present in zip(given, (images, images, infos)):
        if topic and topic not in present:
            raise InputError(f"The bag has no messages of the right type on {topic}. {listing}")

    inputs = {topic: image for topic, image in images.items() if f"/{NODE_NAME}/" not in topic}
    colours = [topic for topic, image in inputs.items() if encoding_of(image) not in DEPTH_TYPES]
    all_depths = [topic for topic, image in inputs.items() if _is_depth(topic, image)]
    depths = [topic for topic in all_depths if not is_lossy(images[topic])]
    usable = depths + colours

    def can_register(*topics: str) -> bool:
        frames = [images[topic].header.frame_id for topic in topics]
        joined = bool(settings.depth_to_color) or look_up(tree, *frames) is not None
        return joined and all(info_topic(topic, infos) for topic in topics)

    named = cameras_by_name(usable, settings.camera, can_register)
    cameras = {depth: colour for depth, colour in named.items() if depth in depths}
    if settings.camera == "auto":
        for depth in sorted(depths, key=len):  # of one image's transports, the raw one is the shortest
            if not has_drivers_name(depth) and base_topic(depth) not in map(base_topic, cameras):
                cameras[depth] = None

    camera = choose_camera(cameras, usable, infos, *given, flag="--depth-topic ")
    if is_lossy(images[camera.depth]) if camera else all_depths and not depths:
        raise LossyDepthError(camera.depth if camera else all_depths[0])
    if camera is None:
        raise InputError(
            f"The bag has no depth images. Record the depth topic, or name it with --depth-topic. {listing}"
        )
    if camera.colour:
        return camera
    frame_id = images[camera.depth].header.frame_id
    aligned = [topic for topic in colours if frame_id and images[topic].header.frame_id == frame_id]
    best = min(aligned, key=lambda topic: (encoding_of(images[topic]) == "mono8", len(topic)), default=None)
    if best is None and (device := re.match(r"/device_\d+/", camera.depth)):  # RealSense's sensors vary by model
        best = next((topic for topic in colours if topic.startswith(device[0]) and "/Color_" in topic), None)
    info = info_topic(best, infos) if best else None
    return camera._replace(colour=best, colour_info=info if info != camera.info else None)


def _is_depth(topic: str, image: Message) -> bool:
    """Infrared comes in 16 bits too."""
    is_infrared = any(part.lower() == "ir" or "infra" in part.lower() for part in topic.split("/"))
    encoding = encoding_of(image)
    return encoding in DEPTH_TYPES and not is_infrared and (encoding != "mono16" or "depth" in topic.lower())
