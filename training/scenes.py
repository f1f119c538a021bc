"""A cache of generated stereo frames on the working grid. Rendering is too slow to do per step."""

from __future__ import annotations

import multiprocessing
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch

from dcnlar_ros.evaluation.metrics import is_right
from dcnlar_ros.models.grid import grid_stride, reduce_colour, reduce_depth
from dcnlar_ros.synthetic.render import View
from dcnlar_ros.synthetic.scenes import random_scene
from dcnlar_ros.synthetic.stereo import match_photo, match_stereo
from dcnlar_ros.synthetic.textures import TILES, pick
from training.data import MEASURED_PART, Frame
from training.photos import photo_view

_TRAINING_SEED = 1  # validation scenes come from another stream
_MOST_PHOTOS = 1000


class GridScene(NamedTuple):
    rgb: np.ndarray
    truth: np.ndarray  # uint16 millimetres, at one pixel of the cell: a hole, if it has any
    matched: np.ndarray  # uint16 millimetres, as the stereo camera measured it
    holes: np.ndarray  # the share of the cell's pixels that have no reading
    outliers: np.ndarray  # the share of the cell's readings that are wrong
    solid: np.ndarray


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
    height, width = matched.shape
    stride = grid_stride(height, width)

    def cells(image: np.ndarray) -> np.ndarray:
        split = image.reshape(height // stride, stride, width // stride, stride)
        return split.swapaxes(1, 2).reshape(height // stride, width // stride, -1)

    holes, wrong = cells(matched == 0), cells((matched > 0) & ~is_right(matched, view.depth))
    chosen = (holes + np.linspace(0.5, 0, stride**2)).argmax(-1)[..., None]
    colour = reduce_colour(torch.from_numpy(view.rgb), stride)[0]
    scene = GridScene(
        rgb=colour.permute(1, 2, 0).round().byte().contiguous().numpy(),
        truth=_millimetres(np.take_along_axis(cells(view.depth), chosen, -1)[..., 0]),
        matched=_millimetres(reduce_depth(torch.from_numpy(matched)[None], stride)[0].numpy()),
        holes=holes.mean(-1).astype(np.float16),
        outliers=(wrong.sum(-1) / (~holes).sum(-1).clip(min=1)).astype(np.float16),
        solid=np.take_along_axis(cells(view.solid), chosen, -1)[..., 0],
    )
    unfinished = path.with_suffix(".part.npz")
    np.savez(unfinished, **scene._asdict())
    unfinished.replace(path)


def _millimetres(metres: np.ndarray) -> np.ndarray:
    return np.rint(metres * 1000).clip(0, 60_000).astype(np.uint16)
