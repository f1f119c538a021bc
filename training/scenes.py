"""A cache of generated stereo frames on the working grid. Rendering is too slow to do per step."""

from __future__ import annotations

import ast
import inspect
import math
import multiprocessing
import os
import time
import zipfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

from dcnlar_ros.errors import InputError
from dcnlar_ros.models.grid import grid_stride
from dcnlar_ros.synthetic import render, scenes, stereo, textures
from dcnlar_ros.synthetic.render import View
from dcnlar_ros.synthetic.scenes import random_scene
from dcnlar_ros.synthetic.stereo import match_photo, match_stereo
from dcnlar_ros.synthetic.textures import TILES, pick
from training import photos
from training.data import MEASURED_PART, Frame
from training.digest import digest_of
from training.grid_scene import GridScene, grid_scene
from training.photos import photo_view

_TRAINING_SEED = 1  # validation scenes come from another stream
_MOST_PHOTOS = 1000
_SCENES_PER_WORKER = 10  # fewer do not repay its start


def load_scenes(
    cache: Path, count: int, frames: Sequence[Frame], workers: int, seconds: float = math.inf
) -> list[GridScene]:
    """The first `count` scenes, rendering those that the cache lacks. After `seconds`, those that there are."""
    deadline = time.monotonic() + seconds
    frames = photos_among(frames) if count else []
    folder = cache / scenes_key(frames)
    paths = [folder / f"{index:06d}.npz" for index in range(count)]
    if missing := [path for path in paths if not path.exists()]:
        folder.mkdir(parents=True, exist_ok=True)
        print(f"Rendering {len(missing)} scenes into {folder}", flush=True)
        work = partial(_render, frames=frames, deadline=deadline)
        workers = min(workers, len(missing) // _SCENES_PER_WORKER)
        if workers > 1:
            with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _use_one_thread) as pool:
                list(pool.map(work, [missing[first::workers] for first in range(workers)]))
        else:
            work(missing)
    return [_load(path) for path in paths if path.exists()]


def photos_among(frames: Sequence[Frame]) -> list[Frame]:
    return [frame.part(MEASURED_PART) for frame in frames[:: 1 + len(frames) // _MOST_PHOTOS]]


def scenes_key(frames: Sequence[Frame]) -> str:
    """Of all that scenes depend on: the photos, the generator's code less its comments, and how the grid reduces."""
    generator = (render, scenes, stereo, textures, photos, stereo_scene, _scene)
    code = [ast.unparse(ast.parse(inspect.getsource(each))) for each in generator]
    noise = np.random.default_rng(0).integers(0, 256, (5, 16, 16))
    truth, matched = (noise[:2] // 8 / 8).astype(np.float32)
    reduced = grid_scene(View(np.dstack(list(noise[2:])).astype(np.uint8), 1 + truth, noise[2]), matched, 2)
    return digest_of(frames, code, _TRAINING_SEED, grid_stride(480, 640), reduced)


def stereo_scene(rng: np.random.Generator, frames: Sequence[Frame], is_photo: bool) -> tuple[View, np.ndarray]:
    """One of the real frames or a generated room, and what a stereo camera measures of it."""
    if is_photo and frames:
        view = photo_view(rng, pick(rng, frames))
        return view, match_photo(rng, view)
    tiles = [pick(rng, frames).rgb for _ in range(TILES)] if frames else []
    return match_stereo(rng, random_scene(rng, photos=tiles))


def _scene(index: int, frames: Sequence[Frame]) -> GridScene:
    view, matched = stereo_scene(np.random.default_rng([_TRAINING_SEED, index]), frames, is_photo=index % 3 == 2)
    return grid_scene(view, matched, grid_stride(*matched.shape))


def _render(paths: Sequence[Path], frames: Sequence[Frame], deadline: float) -> None:
    """At least one of them."""
    for path in paths:
        unfinished = path.with_suffix(f".{os.getpid()}.part.npz")  # two runs may share the cache
        try:
            np.savez(unfinished, **_scene(int(path.stem), frames)._asdict())
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
        if time.monotonic() > deadline:
            return


def _load(path: Path) -> GridScene:
    try:
        with path.open("rb") as file:
            return GridScene(**np.load(file))
    except (EOFError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"The scene {path} is damaged. Delete it, and it is rendered again.") from error


def _use_one_thread() -> None:
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
