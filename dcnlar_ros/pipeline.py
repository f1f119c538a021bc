"""A camera's messages to outputs. It knows no ROS and no wall clock: the node and replay both drive it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
import torch

from dcnlar_ros.completer import MIN_READINGS, Completer, Result
from dcnlar_ros.errors import InputError
from dcnlar_ros.geometry.clouds import nearest_points
from dcnlar_ros.geometry.transforms import grown, parse_transform
from dcnlar_ros.messages.calibration import Calibration
from dcnlar_ros.messages.compressed import LossyDepthError, is_lossy
from dcnlar_ros.messages.encodings import check_readable, decode_colour, decode_depth, encoding_of
from dcnlar_ros.messages.pairing import Pair, Pairer, Pairing
from dcnlar_ros.messages.topics import Camera
from dcnlar_ros.messages.types import (
    CAMERA_INFO,
    IMAGE,
    POINT_CLOUD,
    CameraInfo,
    Entry,
    Header,
    Image,
    Message,
    PointCloud,
    stamp_of,
)
from dcnlar_ros.models.grid import grid_stride
from dcnlar_ros.preview import side_by_side
from dcnlar_ros.settings import Settings


class Job(NamedTuple):
    pair: Pair
    calibration: Calibration = Calibration()


class Frame(NamedTuple):
    header: Header
    encoding: str
    depth: np.ndarray
    rgb: np.ndarray | None = None
    has_colour: np.ndarray | None = None  # None: wherever there is `rgb`
    why_no_colour: str = ""
    calibration: Calibration = Calibration()


@dataclass
class Output:
    frame: Frame
    result: Result
    fault: str = ""  # why the frame passed through, if that is our fault

    @classmethod
    def passed_through(cls, frame: Frame, fault: str) -> Output:
        return cls(frame, Result.unfilled(frame.depth, frame.calibration.unit(frame.depth)), fault)

    @property
    def notice(self) -> str:
        """What the user should know about this frame, if anything."""
        if self.fault:
            return f"Passing the measured depth through. {self.fault}"
        if self.result.method is None:
            return f"The frame has fewer than {MIN_READINGS} readings and passes through unfilled. Is the lens covered?"
        if self.frame.why_no_colour:
            return f"Completing without colour ({self.result.method}). {self.frame.why_no_colour}"
        return ""

    def message(self, name: str, cloud_cell: int = Settings.cloud_cell) -> Image | CameraInfo | PointCloud:
        """What goes out on the topic `name`. A cloud raises InputError if the camera is not calibrated."""
        frame, calibration = self.frame, self.frame.calibration
        if name in IMAGES:
            return Image.of(*IMAGES[name](self), frame.header)
        if name in CLOUDS:
            lens = calibration.depth_lens(frame.depth.shape)
            return PointCloud.of(
                nearest_points(CLOUDS[name](self), calibration.unit(frame.depth), lens, cloud_cell), frame.header
            )
        if calibration.info is None:
            return CameraInfo(frame.header, *frame.depth.shape[:2])
        return CameraInfo.copy_of(calibration.info, frame.header)


# Each image output's pixels and encoding, and the depth behind each cloud. They are computed only when asked for.
IMAGES: dict[str, Callable[[Output], tuple[np.ndarray, str]]] = {
    "depth": lambda out: (out.result.depth, out.frame.encoding),
    "depth_trusted": lambda out: (out.result.trusted, out.frame.encoding),
    "confidence": lambda out: (cv2.convertScaleAbs(out.result.confidence, alpha=255), "mono8"),
    "preview": lambda out: (side_by_side(out.frame.rgb, out.frame.depth, out.result.depth), "rgb8"),
}
CLOUDS: dict[str, Callable[[Output], np.ndarray]] = {
    "points_measured": lambda out: out.frame.depth,  # the input itself, so no estimate can ever clear space
    "points": lambda out: out.result.trusted,
}
OUTPUTS = {"camera_info": CAMERA_INFO} | dict.fromkeys(CLOUDS, POINT_CLOUD) | dict.fromkeys(IMAGES, IMAGE)


class Intake:
    """Sorts arriving messages into jobs. It decodes nothing, so it is quick enough for a callback."""

    def __init__(self, settings: Settings, camera: Camera, pairer: Pairing | None = None) -> None:
        given = parse_transform(settings.depth_to_color) if settings.depth_to_color else None
        self.calibration = Calibration(camera, settings.depth_scale, given)
        self.wants_colour = bool(camera.colour) and settings.method != "sbi"
        self._pairer = pairer or Pairer(settings.max_stamp_gap)

    def add(self, stream: str, message: Message) -> list[Job]:
        """`stream` names a field of Camera."""
        if stream == "depth":
            return self._jobs(self._pairer.add_depth(message) if self.wants_colour else [Pair(message, None)])
        if stream == "colour":
            return self._jobs(self._pairer.add_colour(message) if self.wants_colour else [])
        value = grown(self.calibration.transforms, message) if stream == "transforms" else message
        self.calibration = replace(self.calibration, **{stream: value})  # type: ignore[arg-type]
        return []

    def flush(self) -> list[Job]:
        return self._jobs(self._pairer.flush())

    def drain(self, entries: Iterable[Entry]) -> Iterator[tuple[int, Job]]:
        """All the jobs of a recording, each with the time at which it became ready."""
        streams, time = self.calibration.camera.streams, 0
        for topic, time, message in entries:
            yield from ((time, job) for job in self.add(streams[topic], message))
        yield from ((time, job) for job in self.flush())

    def _jobs(self, pairs: list[Pair]) -> list[Job]:
        return [Job(pair, self.calibration) for pair in pairs]


def decode(job: Job) -> Frame:
    """Raises InputError for unusable depth. Unusable colour only costs the frame its colour."""
    (message, colour, why_no_colour), calibration = job
    if is_lossy(message):
        raise LossyDepthError(calibration.camera.depth)
    depth, rgb, has_colour = decode_depth(message), None, None
    if colour is not None:
        try:
            check_readable(colour)
            frames = message.header.frame_id, colour.header.frame_id
            rgb, has_colour = calibration.line_up(depth, decode_colour(colour), frames, grid_stride(*depth.shape))
        except InputError as error:
            why_no_colour = str(error)
    header = Header.at(stamp_of(message), message.header.frame_id)
    return Frame(header, encoding_of(message), depth, rgb, has_colour, why_no_colour, calibration)


class Pipeline:
    def __init__(self, settings: Settings) -> None:
        torch.set_num_threads(settings.threads)
        cv2.setNumThreads(settings.threads)
        self.completer = Completer(
            settings.method,
            settings.weights,
            settings.device,
            depth_scale=settings.depth_scale,
            trust_threshold=settings.trust_threshold,
            threads=settings.threads,
            runtime=settings.runtime,
        )

    def complete(self, frame: Frame) -> Output:
        return Output(frame, self.completer(frame.depth, frame.rgb, has_colour=frame.has_colour))
