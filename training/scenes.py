"""A cache of generated stereo frames on the working grid. Rendering is too slow to do per step."""

from __future__ import annotations

import multiprocessing
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

from dcnlar_ros.models.grid import grid_stride
from dcnlar_ros.synthetic.render import View
from dcnlar_ros.synthetic.scenes import random_scene
from dcnlar_ros.synthetic.stereo import match_photo, match_stereo
from dcnlar_ros.synthetic.textures import TILES, pick
from training.data import MEASURED_PART, Frame
from training.grid_scene import GridScene, grid_scene
from training.photos import photo_view

_TRAINING_SEED = 1  # validation scenes come from another stream
_MOST_PHOTOS = 1000


def load_scenes(folder: Path, count: int, frames: Sequence[Frame], workers: int) -> list[GridScene]:
    """The first `count` scenes, rendering those that `folder` does not hold yet."""
    frames = [frame.part(MEASURED_PART) for frame in frames[:: 1 + len(frames) // _MOST_PHOTOS]] if count else []
    folder = folder / ("with-photos" if frames else "plain")
    paths = [folder / f"{index:06d}.npz" for index in range(count)]
    missing = [path for path in paths if not path.exists()]
    if missing:
        folder.mkdir(parents=True, exist_ok=True)
        print(f"Rendering {len(missing)} scenes into {folder}", flush=True)
        with multiprocessing.get_context("spawn").Pool(workers) as pool:
            pool.map(partial(_render, frames=frames), missing)
    return [GridScene(**np.load(path)) for path in paths]


def stereo_scene(rng: np.random.Generator, frames: Sequence[Frame], is_photo: bool) -> tuple[View, np.ndarray]:
    """One of the real frames or a generated room, and what a stereo camera measures of it."""
    if is_photo and frames:
        view = photo_view(rng, pick(rng, frames))
        return view, match_photo(rng, view)
    photos = [pick(rng, frames).rgb for _ in range(TILES)] if frames else []
    return match_stereo(rng, random_scene(rng, photos=photos))


def _render(path: Path, frames: Sequence[Frame]) -> None:
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    rng = np.random.default_rng([_TRAINING_SEED, int(path.stem)])
    view, matched = stereo_scene(rng, frames, is_photo=int(path.stem) % 3 == 2)
    scene = grid_scene(view, matched, grid_stride(*matched.shape))
    unfinished = path.with_suffix(".part.npz")
    np.savez(unfinished, **scene._asdict())
    unfinished.replace(path)
