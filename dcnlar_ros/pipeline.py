"""A camera's messages to outputs. It knows no ROS and no wall clock: the node and replay both drive it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch

from dcnlar_ros.camera.encodings import check_readable, decode_colour, decode_depth, encoding_of
from dcnlar_ros.camera.messages import CAMERA_INFO, IMAGE, CameraInfo, Entry, Header, Image, Message, stamp_of
from dcnlar_ros.camera.pairing import Pair, Pairer
from dcnlar_ros.camera.topics import Camera
from dcnlar_ros.completer import MIN_READINGS, Completer, Result
from dcnlar_ros.errors import InputError
from dcnlar_ros.preview import side_by_side
from dcnlar_ros.settings import Settings


class Job(NamedTuple):
    pair: Pair
    info: Message | None


class Frame(NamedTuple):
    header: Header
    encoding: str
    depth: np.ndarray
    rgb: np.ndarray | None
    why_no_colour: str
    info: Message | None


@dataclass
class Output:
    frame: Frame
    result: Result

    @property
    def notice(self) -> str:
        """What the user should know about this frame, if anything."""
        if self.result.method is None:
            return f"The frame has fewer than {MIN_READINGS} readings and passes through unfilled. Is the lens covered?"
        if self.frame.why_no_colour:
            return f"Completing without colour ({self.result.method}). {self.frame.why_no_colour}"
        return ""

    def message(self, name: str) -> Image | CameraInfo:
        """What goes out on the topic `name`."""
        frame = self.frame
        if name in IMAGES:
            return Image.of(*IMAGES[name](self), frame.header)
        if frame.info is None:
            return CameraInfo(frame.header, *frame.depth.shape[:2])
        return CameraInfo.copy_of(frame.info, frame.header)


# Each image output's pixels and encoding, computed only when asked for.
IMAGES: dict[str, Callable[[Output], tuple[np.ndarray, str]]] = {
    "depth": lambda out: (out.result.depth, out.frame.encoding),
    "depth_trusted": lambda out: (out.result.trusted, out.frame.encoding),
    "confidence": lambda out: (cv2.convertScaleAbs(out.result.confidence, alpha=255), "mono8"),
    "preview": lambda out: (side_by_side(out.frame.rgb, out.frame.depth, out.result.depth), "rgb8"),
}
OUTPUTS = {"camera_info": CAMERA_INFO} | dict.fromkeys(IMAGES, IMAGE)


class Intake:
    """Sorts arriving messages into jobs. It decodes nothing, so it is quick enough for a callback."""

    def __init__(self, settings: Settings, has_colour: bool = True) -> None:
        self._pairer = Pairer(settings.max_stamp_gap)
        self._wants_colour = has_colour and settings.method != "sbi"
        self._info: Message | None = None

    def add(self, stream: str, message: Message) -> list[Job]:
        """`stream` is "depth", "colour" or "info"."""
        if stream == "info":
            self._info = message
            return []
        if not self._wants_colour:
            return self._jobs([Pair(message, None)] if stream == "depth" else [])
        return self._jobs((self._pairer.add_depth if stream == "depth" else self._pairer.add_colour)(message))

    def flush(self) -> list[Job]:
        return self._jobs(self._pairer.flush())

    def drain(self, entries: Iterable[Entry], camera: Camera) -> Iterator[tuple[int, Job]]:
        """All the jobs of a recording, each with the time at which it became ready."""
        streams, time = camera.streams, 0
        for topic, time, message in entries:
            yield from ((time, job) for job in self.add(streams[topic], message))
        yield from ((time, job) for job in self.flush())

    def _jobs(self, pairs: list[Pair]) -> list[Job]:
        return [Job(pair, self._info) for pair in pairs]


def decode(job: Job) -> Frame:
    """Raises InputError for unusable depth. Unusable colour only costs the frame its colour."""
    message, colour, why_no_colour = job.pair
    depth, rgb = decode_depth(message), None
    if colour is not None:
        try:
            rgb = _aligned(colour, message.header.frame_id, *depth.shape)
        except InputError as error:
            why_no_colour = str(error)
    header = Header.at(stamp_of(message), message.header.frame_id)
    return Frame(header, encoding_of(message), depth, rgb, why_no_colour, job.info)


def _aligned(colour: Message, frame_id: str, height: int, width: int) -> np.ndarray:
    check_readable(colour)
    if colour.header.frame_id != frame_id:
        raise InputError(
            f"Colour is in the frame {colour.header.frame_id!r} and depth in {frame_id!r}, so they do not line up. "
            "Have the driver align depth to colour (RealSense: align_depth.enable:=true)."
        )
    rgb = decode_colour(colour)
    if rgb.shape[:2] == (height, width):
        return rgb
    if abs(rgb.shape[1] * height / (rgb.shape[0] * width) - 1) > 0.01:
        raise InputError(
            f"Colour is {rgb.shape[1]}x{rgb.shape[0]} and depth is {width}x{height}, so their views differ. "
            "Set both streams to the same aspect ratio."
        )
    return cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)


class Pipeline:
    def __init__(self, settings: Settings) -> None:
        torch.set_num_threads(settings.threads)
        self.completer = Completer(
            settings.method,
            settings.weights,
            settings.device,
            depth_scale=settings.depth_scale,
            trust_threshold=settings.trust_threshold,
        )

    def warm_up(self) -> None:
        """The first call of each method loads its kernels."""
        depth = np.tile(np.arange(320, dtype=np.uint16), (240, 1))  # the working grid of a VGA frame
        self.completer(depth)
        if self.completer.uses_colour:
            self.completer(depth, np.zeros((*depth.shape, 3), np.uint8))

    def complete(self, frame: Frame) -> Output:
        return Output(frame, self.completer(frame.depth, frame.rgb))
