"""Reads the real frames and hole masks of a data folder (docs/training.md gives its layout)."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from dcnlar_ros.camera.compressed import read_colour, read_depth
from dcnlar_ros.errors import InputError

# Scenes of sensors/ that validate. Neither they nor SUN's, which are scored, lend training a mask.
VALIDATION_SCENES = ("lingbot", "sr300")


class Frame(NamedTuple):
    rgb: np.ndarray
    depth: np.ndarray  # uint16 millimetres


def read_frames(folder: Path, depth_folder: str, prefixes: tuple[str, ...] = ("",)) -> list[Frame]:
    paths = [path for path in sorted((folder / depth_folder).glob("*.png")) if path.name.startswith(prefixes)]
    if not paths:
        raise InputError(f"{folder / depth_folder} holds no frames. Point --data at a folder as in docs/training.md.")
    return [
        Frame(read_colour((folder / "rgb" / f"{path.stem}.jpg").read_bytes()), read_depth(path.read_bytes()))
        for path in paths
    ]


def read_nyu(data: Path, split: str) -> list[Frame]:
    """Without the white border of the colour images."""
    frames = read_frames(data / "nyu" / split, "truth")
    return [Frame(*(np.ascontiguousarray(image[6:-6, 8:-8]) for image in frame)) for frame in frames]


def read_masks(data: Path) -> list[list[np.ndarray]]:
    """Real holes, grouped by camera so that one with many frames does not crowd out the rest."""
    cameras: dict[str, list[np.ndarray]] = {}
    for path in sorted((data / "masks").glob("*.png")):
        if not path.name.startswith(VALIDATION_SCENES) and "sunorig" not in path.name:
            cameras.setdefault(path.name.split("_")[0], []).append(read_colour(path.read_bytes())[..., 0] > 127)
    return list(cameras.values())
