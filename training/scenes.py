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

from dcnlar_ros.methods.grid import grid_stride, reduce_depth, reduce_mean
from dcnlar_ros.synthetic.scenes import random_scene
from dcnlar_ros.synthetic.stereo import match_stereo

_TRAINING_SEED = 1  # validation scenes come from another stream


class GridScene(NamedTuple):
    rgb: np.ndarray
    truth: np.ndarray  # uint16 millimetres, at one pixel of the cell: a hole, if it has any
    matched: np.ndarray  # uint16 millimetres, as the stereo camera measured it
    holes: np.ndarray  # the share of the cell's pixels that have no reading
    solid: np.ndarray


def load_scenes(folder: Path, count: int, photos: Sequence[np.ndarray], workers: int) -> list[GridScene]:
    """The first `count` scenes, rendering those that `folder` does not hold yet."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{index:06d}.npz" for index in range(count)]
    missing = [path for path in paths if not path.exists()]
    if missing:
        print(f"Rendering {len(missing)} scenes into {folder}", flush=True)
        with multiprocessing.get_context("spawn").Pool(workers) as pool:
            pool.map(partial(_render, photos=photos), missing)
    return [GridScene(**np.load(path)) for path in paths]


def _render(path: Path, photos: Sequence[np.ndarray]) -> None:
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    rng = np.random.default_rng([_TRAINING_SEED, int(path.stem)])
    view, matched = match_stereo(rng, random_scene(rng, photos=photos))
    height, width = matched.shape
    stride = grid_stride(height, width)

    def cells(image: np.ndarray) -> np.ndarray:
        split = image.reshape(height // stride, stride, width // stride, stride)
        return split.swapaxes(1, 2).reshape(height // stride, width // stride, -1)

    holes = cells(matched == 0)
    chosen = (holes + np.linspace(0.5, 0, stride**2)).argmax(-1)[..., None]
    colour = reduce_mean(torch.from_numpy(view.rgb).permute(2, 0, 1), stride)
    scene = GridScene(
        rgb=colour.permute(1, 2, 0).round().byte().contiguous().numpy(),
        truth=_millimetres(np.take_along_axis(cells(view.depth), chosen, -1)[..., 0]),
        matched=_millimetres(reduce_depth(torch.from_numpy(matched), stride).numpy()),
        holes=holes.mean(-1).astype(np.float16),
        solid=np.take_along_axis(cells(view.solid), chosen, -1)[..., 0],
    )
    unfinished = path.with_suffix(".part.npz")
    np.savez(unfinished, **scene._asdict())
    unfinished.replace(path)


def _millimetres(metres: np.ndarray) -> np.ndarray:
    return np.rint(metres * 1000).clip(0, 60_000).astype(np.uint16)
