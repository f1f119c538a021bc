"""Folders of images: TUM's layout, and rgb/ or color/ beside depth/. They pose as a RealSense."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.compressed import read_colour, read_depth
from dcnlar_ros.messages.topics import REALSENSE, Camera
from dcnlar_ros.messages.types import CAMERA_INFO, IMAGE, SECOND, CameraInfo, Entry, Header, Image, Message, Unreadable
from dcnlar_ros.settings import Settings

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
TOPICS = {REALSENSE.depth: IMAGE, str(REALSENSE.colour): IMAGE, str(REALSENSE.info): CAMERA_INFO}
_TUM_SCALE = 1 / 5000
_TUM_INTRINSICS = (525.0, 525.0, 319.5, 239.5)  # the data set's default for all its cameras
_TIMESTAMP = re.compile(r"\d{1,10}\.\d+")


class File(NamedTuple):
    stamp: int
    path: Path | None  # None: the depth frame has no such partner


class Folder:
    corrupt = 0  # a damaged file is passed on as Unreadable, since its stamp is known

    def __init__(self, path: Path) -> None:
        self.path = path
        self._children = {child.name.casefold(): child for child in path.iterdir()}
        self._is_tum = "depth.txt" in self._children
        self.depth_scale = _TUM_SCALE if self._is_tum else None
        if self._is_tum:
            depth, colour, self.is_video = self._listed("depth.txt"), self._listed("rgb.txt"), True
        else:
            depth, colour, self.is_video = _match(
                self._images("depth", "truth"), self._images("rgb", "color", "colour")
            )
        if not depth:
            raise InputError(f"{path} holds no depth images. Put 16-bit PNGs in depth/, and their colour in rgb/.")
        self.depth_files = {file.stamp: file.path for file in depth if file.path}
        self._files = sorted(
            [(file, str(REALSENSE.colour)) for file in colour] + [(file, REALSENSE.depth) for file in depth],
            key=lambda each: each[0].stamp,
        )
        self.has_depth = self._is_tum or "depth" in self._children  # or else its truth stands in
        self._truths = self._images("truth") if self.has_depth else {}
        self.has_truth = bool(self._truths)
        self._intrinsics = self._read_intrinsics()
        self.topics = {topic: kind for topic, kind in TOPICS.items() if colour or topic != REALSENSE.colour}
        self.span = self._files[0][0].stamp, self._files[-1][0].stamp

    def camera(self, settings: Settings) -> Camera:
        return REALSENSE if REALSENSE.colour in self.topics else REALSENSE._replace(colour=None)

    def calibration(self, camera: Camera) -> list[Entry]:
        return []  # each frame brings its own

    def describe(self, topic: str) -> str:
        return str(self.path)

    def count(self, topic: str) -> int:
        return sum(each == topic for _, each in self._files)

    def read(self, topics: Collection[str], start: int | None = None) -> Iterator[Entry]:
        for file, topic in self._files:
            if topic not in topics or file.stamp < (start or 0):
                continue
            image = load_image(file, is_depth=topic == REALSENSE.depth)
            if topic == REALSENSE.depth and REALSENSE.info in topics and isinstance(image, Image):
                yield Entry(str(REALSENSE.info), file.stamp, self._info(image, self.depth_files[file.stamp]))
            yield Entry(topic, file.stamp, image)

    def truth(self, stamp: int) -> Message:
        path = self._truths.get(_key(self.depth_files[stamp].stem))
        return load_image(File(stamp, path), is_depth=True)

    def _images(self, *names: str) -> dict[str, Path]:
        """The images of the first of these subfolders that exists, in natural order."""
        folder = next((self._children[name] for name in names if name in self._children), None)
        images: dict[str, Path] = {}
        for path in sorted(folder.iterdir(), key=_natural) if folder and folder.is_dir() else ():
            if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith("."):
                other = images.setdefault(_key(path.stem), path)
                if other != path:
                    raise InputError(f"{other} and {path.name} name the same frame. Remove or rename one.")
        return images

    def _listed(self, name: str) -> list[File]:
        """TUM's index: on each line, a time in seconds and a path."""
        if name not in self._children:
            return []
        index = self._children[name]
        files: dict[int, Path] = {}
        for number, line in enumerate(index.read_text("utf-8-sig", "replace").splitlines(), 1):
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            fields = re.fullmatch(r"\s*(\d{1,10}(?:\.\d+)?)\s+(.+?)\s*", line)
            relative = Path(fields[2].replace("\\", "/")) if fields else Path()
            if not fields or relative.is_absolute() or ".." in relative.parts:
                raise InputError(
                    f"Line {number} of {index} is {line[:80]!r}. Write seconds, then a path inside the folder."
                )
            first, *rest = relative.parts or ("",)
            path = self._children.get(first.casefold(), self.path / first).joinpath(*rest)
            if files.setdefault(_nanoseconds(fields[1]), path) != path:
                raise InputError(f"Line {number} of {index} repeats the time {fields[1]}. Give each frame its own.")
        return [File(*each) for each in files.items()]

    def _read_intrinsics(self) -> dict[str, tuple[float, ...]]:
        if "intrinsics.json" not in self._children:
            return {}
        path = self._children["intrinsics.json"]
        try:
            table = json.loads(path.read_bytes(), parse_constant=lambda _: None).items()  # NaN is no number
            return {_key(name): (float(fx), float(fy), float(cx), float(cy)) for name, (fx, fy, cx, cy) in table}
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f'Cannot read {path} ({error}). Write it as {{"NAME": [fx, fy, cx, cy], ...}}.') from error

    def _info(self, image: Image, path: Path) -> CameraInfo:
        intrinsics = self._intrinsics.get(_key(path.stem), _TUM_INTRINSICS if self._is_tum else None)
        size = image.header, image.height, image.width
        return CameraInfo.pinhole(*size, *intrinsics) if intrinsics else CameraInfo(*size)


def load_image(file: File, is_depth: bool) -> Image | Unreadable:
    if file.path is None:
        return Unreadable(
            Header.at(file.stamp, ""), f"No {'truth' if is_depth else 'colour'} image has this frame's name."
        )
    try:
        pixels = (read_depth if is_depth else read_colour)(file.path.read_bytes())
    except (OSError, InputError) as error:
        return Unreadable(Header.at(file.stamp, ""), f"{file.path}: {getattr(error, 'strerror', error)}")
    # In a folder, images of one size count as aligned.
    header = Header.at(file.stamp, f"camera_{pixels.shape[1]}x{pixels.shape[0]}")
    return Image.of(pixels, {"uint8": "rgb8", "uint16": "16UC1", "float32": "32FC1"}[pixels.dtype.name], header)


def _match(depth: dict[str, Path], colour: dict[str, Path]) -> tuple[list[File], list[File], bool]:
    """Pairs by name, at 30 frames a second; or by time, if the names are times that do not all agree."""
    if colour and not depth.keys() <= colour.keys() and all(map(_TIMESTAMP.fullmatch, [*depth, *colour])):
        timed = [[File(_nanoseconds(name), path) for name, path in images.items()] for images in (depth, colour)]
        return timed[0], timed[1], True
    stamps = {name: SECOND + index * SECOND // 30 for index, name in enumerate(depth)}
    colours = [File(stamp, colour.get(name)) for name, stamp in stamps.items()] if colour else []
    return [File(stamp, depth[name]) for name, stamp in stamps.items()], colours, False


def _key(stem: str) -> str:
    """`Depth_007` and `rgb_007` are the same frame."""
    return re.sub(r"^(depth|rgb|colou?r|truth)[-_. ]*|[-_. ]*(depth|rgb|colou?r|truth)$", "", stem.casefold().strip())


def _natural(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path.name.casefold())]


def _nanoseconds(seconds: str) -> int:
    return int(Decimal(seconds) * SECOND)
