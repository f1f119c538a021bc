"""Chooses the frames of a recording to score."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from dcnlar_ros.messages.topics import Camera
from dcnlar_ros.messages.types import stamp_of
from dcnlar_ros.pipeline import Intake, Job
from dcnlar_ros.recordings.recording import Recording
from dcnlar_ros.settings import Settings

RUN_LENGTH = 5
DEFAULT_FRAMES = 150
_MOST_LATE_FRAMES = 30


def frame_limit(recording: Recording, camera: Camera, frames: int | None) -> int | None:
    """How many frames to sample, or None for all. By default only video is sampled; 0 asks for all."""
    if frames is None:
        frames = DEFAULT_FRAMES if recording.is_video else 0
    return frames if 0 < frames < recording.count(camera.depth) else None


def runs(recording: Recording, camera: Camera, settings: Settings, limit: int | None) -> Iterator[tuple[int, Job]]:
    """Jobs, each with the number of its run of consecutive frames."""

    calibration = recording.calibration(camera)

    def jobs(start: int | None) -> Iterator[Job]:
        return (
            job for _, job in Intake(settings, camera).drain(chain(calibration, recording.read(camera.streams, start)))
        )

    if limit is None:
        for index, job in enumerate(jobs(None)):
            yield (0 if recording.is_video else index), job
        return
    length = min(RUN_LENGTH, limit) if recording.is_video else 1
    first, last = recording.span
    taken = set()
    for run, share in enumerate(np.linspace(0, 1, limit // length, endpoint=False)):
        following = jobs(first + int(share * (last - first)))
        if run and recording.is_video and camera.colour:
            following = _past_the_seek(following)
        for job in islice(following, length):
            if (stamp := stamp_of(job.pair.depth)) not in taken:  # runs meet where the depth has a gap
                taken.add(stamp)
                yield run, job


def _past_the_seek(jobs: Iterator[Job]) -> Iterator[Job]:
    """Late depth has left its colour before the seek, and the first frame that finds one may have its neighbour's."""
    without_colour = []
    for job in islice(jobs, _MOST_LATE_FRAMES):
        if job.pair.colour is not None:
            return jobs
        without_colour.append(job)
    return chain(without_colour[1:], jobs)
