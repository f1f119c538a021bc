"""Image files as a recording: a folder of them, or one frame. They pose as a RealSense with aligned depth."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from dcnlar_ros.errors import InputError, shortage
from dcnlar_ros.messages.timing import DDS_REMEDY
from dcnlar_ros.messages.topics import REALSENSE, Camera
from dcnlar_ros.messages.types import CAMERA_INFO, IMAGE, SECOND, CameraInfo, Entry, Header, Image, Message, Unreadable
from dcnlar_ros.recordings.calibration_files import (
    FolderCalibration,
    Intrinsics,
    Unit,
    read_calibration,
    snapshot_intrinsics,
    snapshot_table,
)
from dcnlar_ros.recordings.contents import Contents, list_contents
from dcnlar_ros.recordings.images import as_depth, read_rgb, read_stored_depth
from dcnlar_ros.recordings.layout import File, Layout, find_layout, is_completed
from dcnlar_ros.recordings.names import key_of
from dcnlar_ros.settings import Settings

TOPICS = {REALSENSE.depth: IMAGE, str(REALSENSE.colour): IMAGE, str(REALSENSE.info): CAMERA_INFO}
_COLOUR_INFO = "/camera/camera/color/camera_info"


class NoFramesError(InputError):
    pass


class Folder:
    corrupt = 0  # a damaged file is passed on as Unreadable, since its stamp is known

    def __init__(self, path: Path, contents: Contents | None = None, layout: Layout | None = None) -> None:
        self.path = path
        self.contents = contents or list_contents(path)
        self.layout = layout or find_layout(path, self.contents.files)
        if not self.layout.depth:
            raise NoFramesError(
                f"{path} holds no depth images. Put them in depth/ and their colour in rgb/, "
                "or name them like 0.depth.png and 0.color.png."
            )
        self.is_video, self.has_truth = self.layout.is_video, bool(self.layout.truth)
        depth, colour = [File(*each) for each in self.layout.depth.items()], self.layout.colour
        self._files = sorted(
            [(file, str(REALSENSE.colour)) for file in colour] + [(file, REALSENSE.depth) for file in depth],
            key=lambda each: each[0].stamp,
        )
        self.span = self._files[0][0].stamp, self._files[-1][0].stamp
        self.topics = {topic: kind for topic, kind in TOPICS.items() if colour or topic != REALSENSE.colour}
        if colour and colour[0].path and snapshot_intrinsics(colour[0].path):
            self.topics[_COLOUR_INFO] = CAMERA_INFO

        self._scene = _scene_of(path)
        self._calibrations: dict[Path, FolderCalibration] = {}
        self._stated = {stamp: self._look_up(file) for stamp, file in self.layout.depth.items()}
        unit = next((unit for unit, _ in self._stated.values() if unit), None)
        self.depth_scale = unit.metres if unit else None
        self.unit_source = unit.source if unit else ""
        calibration_files = [file for each in self._calibrations.values() for file in each.files]
        self.inputs = [*self.contents.folders, *self.contents.files, *calibration_files]
        self.notes = [
            f"Ignored {file}: it is malformed, or holds no intrinsics or depth unit that we know."
            for each in self._calibrations.values()
            for file in each.ignored
        ]
        self.completed = next(filter(is_completed, self._calibrations), None)  # an output of ours that has its frames
        if self.completed:
            self.notes.append(f"{self.completed} is already completed, so its depth holds estimates.")

    @classmethod
    def of_frame(cls, depth: Path, rgb: Path | None = None, truth: Path | None = None) -> Folder:
        files = [path for path in (depth, rgb, truth) if path]
        layout = Layout({SECOND: depth}, [File(SECOND, rgb)] if rgb else [], {depth: truth} if truth else {})
        return cls(depth, Contents([*files, *map(snapshot_table, files)]), layout)

    def camera(self, settings: Settings) -> Camera:
        if not self.layout.colour:
            return REALSENSE._replace(colour=None)
        return REALSENSE._replace(colour_info=_COLOUR_INFO if _COLOUR_INFO in self.topics else None)

    def calibration(self, camera: Camera) -> list[Entry]:
        return []  # each frame brings its own

    def describe(self, topic: str) -> str:
        return str(self.path)

    def frame_name(self, stamp: int) -> str:
        file = self.layout.depth[stamp]
        return str(file.relative_to(self.path) if self.path in file.parents else file)

    def explain(self, notice: str) -> str:
        """Files have no driver to ask for a calibration, and no DDS."""
        notice = notice.replace(DDS_REMEDY, "").strip()
        return re.sub("(No|The) CameraInfo .*", "Give colour that is aligned with the depth.", notice)

    def count(self, topic: str) -> int:
        return sum(each == topic for _, each in self._files)

    def relative_scale(self, stamp: int) -> float:
        unit = self._stated[stamp][0]
        return unit.metres / self.depth_scale if unit and self.depth_scale else 1.0

    def read(self, topics: Collection[str], start: int | None = None) -> Iterator[Entry]:
        for file, topic in self._files:
            if topic not in topics or file.stamp < (start or 0):
                continue
            is_depth = topic == REALSENSE.depth
            image, info_topic = load_image(file, is_depth), str(REALSENSE.info) if is_depth else _COLOUR_INFO
            if info_topic in topics and file.path and isinstance(image, Image):
                intrinsics = snapshot_intrinsics(file.path) or (self._stated[file.stamp][1] if is_depth else None)
                size = image.header, image.height, image.width
                info = CameraInfo.pinhole(*size, *intrinsics) if intrinsics else CameraInfo(*size)
                yield Entry(info_topic, file.stamp, info)
            yield Entry(topic, file.stamp, image)

    def truth(self, stamp: int) -> Message:
        return load_image(File(stamp, self.layout.truth.get(self.layout.depth[stamp])), is_depth=True)

    def _look_up(self, depth: Path) -> tuple[Unit | None, Intrinsics | None]:
        """What the nearest folder around a depth file says."""
        unit = intrinsics = None
        key = key_of(depth.stem)
        for folder in (each for each in depth.absolute().parents if each.is_relative_to(self._scene)):
            if folder not in self._calibrations:
                self._calibrations[folder] = read_calibration(folder)
            stated = self._calibrations[folder]
            unit = unit or stated.units.get(key) or stated.units.get(None)
            intrinsics = intrinsics or stated.intrinsics.get(key) or stated.intrinsics.get(None)
        return unit, intrinsics


def _scene_of(path: Path) -> Path:
    """The outermost folder whose calibration holds for the input: its own, unless that is a part of a scene."""
    folder = path.absolute() if path.is_dir() else path.absolute().parent
    is_part = re.fullmatch(r"depth(_trusted)?|seq-\d+", folder.name.casefold())  # the last is 3DMatch's
    return folder.parent if is_part else folder


def load_image(file: File, is_depth: bool) -> Image | Unreadable:
    header = Header.at(file.stamp, "camera")
    if file.path is None:
        return Unreadable(header, f"No {'truth' if is_depth else 'colour'} image has this frame's name.")
    try:
        pixels = as_depth(read_stored_depth(file.path)) if is_depth else read_rgb(file.path)
    except (OSError, InputError) as error:
        if shortage(error):
            raise
        return Unreadable(header, f"{file.path}: {getattr(error, 'strerror', error)}")
    return Image.of(pixels, "rgb8" if not is_depth else "16UC1" if pixels.dtype == np.uint16 else "32FC1", header)
