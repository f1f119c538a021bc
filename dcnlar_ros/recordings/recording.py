"""What a bag and a folder have in common."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Protocol

from dcnlar_ros.messages.topics import Camera
from dcnlar_ros.messages.types import Entry, Message
from dcnlar_ros.settings import Settings


class Recording(Protocol):
    path: Path
    topics: dict[str, str]  # each image, CameraInfo and static transform topic, and its type
    depth_scale: float | None  # metres per 16-bit unit, if the recording says
    unit_source: str  # how it says so
    inputs: list[Path]  # every file and folder that it is made of, which no output may touch
    notes: list[str]  # what the user should know of how it was read
    is_video: bool  # or else a set of unrelated frames
    has_truth: bool
    span: tuple[int, int]  # its first and last time
    corrupt: int  # how many messages `read` has left out

    def camera(self, settings: Settings) -> Camera: ...

    def calibration(self, camera: Camera) -> list[Entry]:
        """What a live node would have been sent before the first frame, wherever it lies in the recording."""

    def describe(self, topic: str) -> str:
        """What the user knows the topic as."""

    def frame_name(self, stamp: int) -> str:
        """What the user knows the depth frame with this stamp as."""

    def explain(self, notice: str) -> str:
        """A notice of the pipeline's, with a remedy that suits this kind of recording."""

    def count(self, topic: str) -> int: ...

    def relative_scale(self, stamp: int) -> float:
        """This depth frame's unit over `depth_scale`. BOP gives each frame its own."""

    def read(self, topics: Collection[str], start: int | None = None) -> Iterator[Entry]:
        """In order of time."""

    def truth(self, stamp: int) -> Message:
        """The true depth image for the depth frame with this stamp, if `has_truth`."""
