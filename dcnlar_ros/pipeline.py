"""A camera's messages to outputs. It knows no ROS and no wall clock: the node, replay and `eval` all drive it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import cv2
import torch

from dcnlar_ros.completer import Completer
from dcnlar_ros.depth import unit_of
from dcnlar_ros.errors import InputError
from dcnlar_ros.geometry.transforms import parse_transform
from dcnlar_ros.messages.calibration import Calibration
from dcnlar_ros.messages.compressed import LossyDepthError, is_lossy
from dcnlar_ros.messages.encodings import check_readable, decode_colour, decode_depth, encoding_of
from dcnlar_ros.messages.outputs import Frame, Output
from dcnlar_ros.messages.pairing import Pair, Pairer, Pairing
from dcnlar_ros.messages.tf import with_transforms
from dcnlar_ros.messages.topics import Camera
from dcnlar_ros.messages.types import SECOND, Entry, Header, Message, stamp_of
from dcnlar_ros.models.grid import grid_stride
from dcnlar_ros.observation import Observation
from dcnlar_ros.settings import Settings
from dcnlar_ros.stream import Fusion


class Job(NamedTuple):
    """One depth message, its colour, and what was known of the camera when they were paired."""

    pair: Pair
    calibration: Calibration = Calibration()


class Pipeline:
    def __init__(self, settings: Settings, background_compile: bool = False) -> None:
        """`background_compile` is for live frames. It lets their rounding depend on when a compile ends."""
        torch.set_num_threads(settings.threads)
        cv2.setNumThreads(settings.threads)
        self.completer = Completer(
            settings.method,
            settings.weights,
            settings.device,
            trust_threshold=settings.trust_threshold,
            threads=settings.threads,
            runtime=settings.runtime,
            background_compile=background_compile,
        )
        self._fusion = Fusion(settings.memory)

    def reconfigure(self, settings: Settings) -> None:
        """Takes the settings that may change. A step that is under way keeps the old ones."""
        self.completer = self.completer.configured(settings.method, settings.trust_threshold)

    def step(self, job: Job | Frame) -> Output:
        """Raises InputError for unusable depth. Steps may run in parallel: only `Output.fused` needs their order.

        A live caller may `observe` a job ahead of its step, while the one before is still being completed.
        """
        frame = job if isinstance(job, Frame) else observe(job)
        result = self.completer.complete(frame.observation)
        return Output(frame, result, fusion=self._fusion)


def observe(job: Job) -> Frame:
    """Decodes the depth, and registers the colour to it. Unusable colour only costs the frame its colour."""
    (message, colour, why_no_colour, _), calibration = job
    if is_lossy(message):
        raise LossyDepthError(calibration.camera.depth)
    depth, header = decode_depth(message), Header.at(stamp_of(message), message.header.frame_id)
    unit = unit_of(depth, calibration.depth_scale, calibration.float_depth_scale)

    rgb = has_colour = camera_model = None
    with suppress(InputError):  # completing needs none, and whatever does will say why there is none
        camera_model = calibration.depth_model(depth.shape)
    if colour is not None:
        try:
            check_readable(colour)
            frame_ids, stride = (header.frame_id, colour.header.frame_id), grid_stride(*depth.shape)
            rgb, has_colour = calibration.register(depth, unit, decode_colour(colour), frame_ids, stride)
        except InputError as error:
            why_no_colour = str(error)

    observation = Observation(depth, unit, rgb, has_colour, camera_model, stamp_of(message) / SECOND)
    return Frame(observation, header, encoding_of(message), calibration, why_no_colour)


class Intake:
    """Sorts arriving messages into jobs. It decodes nothing, so it is quick enough for a callback."""

    def __init__(self, settings: Settings, camera: Camera, pairer: Pairing | None = None) -> None:
        """The default `pairer` is for a recording: it waits for the nearest colour, however late that is."""
        given = parse_transform(settings.depth_to_color) if settings.depth_to_color else None
        self.calibration = Calibration(camera, settings.depth_scale, settings.float_depth_scale, given)
        self.wants_colour = bool(camera.colour) and settings.method != "sbi"
        self.pairer = pairer or Pairer(settings.max_stamp_gap)

    def add(self, stream: str, message: Message, now: int = 0) -> list[Job]:
        """`stream` names a field of Camera, and `now` is the time of arrival in nanoseconds."""
        if stream == "depth" and not self.wants_colour:
            return self._jobs([*self.pairer.expire(math.inf), Pair(message, None, time=now)])
        if stream == "depth":
            return self._jobs(self.pairer.add_depth(message, now))
        if stream == "colour":
            return self._jobs(self.pairer.add_colour(message, now) if self.wants_colour else [])
        if stream == "colour_info":
            self.pairer.add_colour_info(message, now)
        value = with_transforms(self.calibration.transforms, message) if stream == "transforms" else message
        self.calibration = replace(self.calibration, **{stream: value})  # type: ignore[arg-type]
        return []

    def expire(self, now: float) -> list[Job]:
        """Those whose depth has waited for colour as long as it may."""
        return self._jobs(self.pairer.expire(now))

    def drain(self, entries: Iterable[Entry]) -> Iterator[tuple[int, Job]]:
        """All the jobs of a recording, each with the time at which a node of no latency would publish it."""
        streams, time = self.calibration.camera.streams, 0

        def jobs() -> Iterator[Job]:
            for entry in entries:
                yield from self.add(streams[entry.topic], entry.message, entry.time)
            yield from self.expire(math.inf)

        for job in jobs():
            time = max(time, job.pair.time)
            yield time, job

    def _jobs(self, pairs: list[Pair]) -> list[Job]:
        return [Job(pair, self.calibration) for pair in pairs]
