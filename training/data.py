"""What training has to learn from, and our own layout of it (docs/training.md)."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dcnlar_ros.depth import distances
from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.compressed import read_colour, read_depth

# Scenes of sensors/ that validate. Neither they nor SUN's, which are scored, lend training a mask.
VALIDATION_SCENES = ("lingbot", "sr300")
# Of stereo_2006/. Scenes whose names differ only by a number show the same things.
VALIDATION_STEREO = ("Aloe", "Bowling", "Lampshade", "Midd")
# Parts of a 320x240 NYU frame. Outside the second, its dense depth is itself a smooth fill.
WITHOUT_WHITE_BORDER = np.s_[6:-6, 8:-8]
MEASURED_PART = np.s_[23:-7, 21:-20]


class Frame(NamedTuple):
    rgb: np.ndarray
    depth: np.ndarray  # uint16 millimetres
    has_colour: np.ndarray | None = None  # None: everywhere

    def part(self, window: tuple[slice, ...]) -> Frame:
        return Frame._make(None if image is None else image[window] for image in self)


class StereoFrame(NamedTuple):
    rgb: np.ndarray
    matched: np.ndarray  # uint16 millimetres
    truth: np.ndarray  # the same; 0 where it is unknown


class Corpus(NamedTuple):
    """Dense frames are 320x240 and have depth everywhere. Raw frames are as a camera gave them."""

    dense: Sequence[Frame] = ()
    dense_validation: Sequence[Frame] = ()
    raw: Sequence[Frame] = ()
    raw_validation: Sequence[Frame] = ()
    raw_test: Sequence[Frame] = ()
    masks: Sequence[Sequence[np.ndarray]] = ()
    stereo: Sequence[StereoFrame] = ()
    stereo_validation: Sequence[StereoFrame] = ()


def read_our_layout(data: Path) -> Corpus:
    names = {path.stem for path in (data / "sensors" / "depth").glob("*.png")}
    teaching = tuple(name for name in names if not name.startswith(VALIDATION_SCENES))
    scenes = {path.stem for path in (data / "stereo_2006" / "depth").glob("*.png")}
    held_back = {name for name in scenes if name.startswith(VALIDATION_STEREO)}
    return Corpus(
        dense=read_frames(data / "nyu" / "train", "truth"),
        dense_validation=read_frames(data / "nyu" / "val", "truth"),
        raw=read_frames(data / "sensors", "depth", teaching) if teaching else (),
        raw_validation=read_frames(data / "sensors", "depth", VALIDATION_SCENES),
        masks=_read_masks(data),
        stereo=_read_stereo(data / "stereo_2006", scenes - held_back),
        stereo_validation=_read_stereo(data / "stereo_2006", held_back),
    )


def read_frames(folder: Path, depth_folder: str, prefixes: tuple[str, ...] = ("",)) -> list[Frame]:
    paths = [path for path in sorted((folder / depth_folder).glob("*.png")) if path.name.startswith(prefixes)]
    if not paths:
        raise InputError(f"{folder / depth_folder} holds no frames. Point --data at a folder as in docs/training.md.")
    return [
        Frame(
            read_colour((folder / "rgb" / f"{path.stem}.jpg").read_bytes()),
            distances(read_depth(path.read_bytes())).astype(np.uint16),
        )
        for path in paths
    ]


def _read_stereo(folder: Path, names: set[str]) -> list[StereoFrame]:
    if not names:
        return []
    matched, truth = (read_frames(folder, each, tuple(f"{name}." for name in names)) for each in ("depth", "truth"))
    frames = [StereoFrame(frame.rgb, frame.depth, exact.depth) for frame, exact in zip(matched, truth)]
    return frames + [_deepened(frame) for frame in frames]


def _deepened(frame: StereoFrame) -> StereoFrame:
    """These scenes are so shallow that few false matches are 5% off. This gives one the range of a room."""
    middle = np.median(frame.truth[frame.truth > 0])
    matched, truth = ((middle * (each / middle) ** 2.5).clip(0, 60_000).astype(np.uint16) for each in frame[1:])
    return StereoFrame(frame.rgb, matched, truth)


def _read_masks(data: Path) -> list[list[np.ndarray]]:
    """Real holes, grouped by camera so that one with many frames does not crowd out the rest."""
    cameras: dict[str, list[np.ndarray]] = {}
    for path in sorted((data / "masks").glob("*.png")):
        if not path.name.startswith(VALIDATION_SCENES) and "sunorig" not in path.name:
            cameras.setdefault(path.name.split("_")[0], []).append(read_colour(path.read_bytes())[..., 0] > 127)
    return list(cameras.values())
