"""A stereo frame and its truth, reduced to the working grid as a camera's frame would be."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from dcnlar_ros.evaluation.metrics import is_right
from dcnlar_ros.models.grid import reduce_colour, reduce_depth
from dcnlar_ros.synthetic.render import View


class GridScene(NamedTuple):
    rgb: np.ndarray
    truth: np.ndarray  # uint16 millimetres, at one pixel of the cell: a hole, if it has any
    matched: np.ndarray  # uint16 millimetres, as the stereo camera measured it
    holes: np.ndarray  # the share of the cell's pixels that have no reading
    outliers: np.ndarray  # the share of the cell's readings that are wrong
    solid: np.ndarray


def grid_scene(view: View, matched: np.ndarray, stride: int) -> GridScene:
    """Both depths are in metres."""
    height, width = (side // stride * stride for side in matched.shape)
    view, matched = View._make(image[:height, :width] for image in view), matched[:height, :width]

    def cells(image: np.ndarray) -> np.ndarray:
        split = image.reshape(height // stride, stride, width // stride, stride)
        return split.swapaxes(1, 2).reshape(height // stride, width // stride, -1)

    holes, wrong = cells(matched == 0), cells((matched > 0) & ~is_right(matched, view.depth))
    chosen = (holes + np.linspace(0.5, 0, stride**2)).argmax(-1)[..., None]
    colour = reduce_colour(torch.from_numpy(view.rgb), stride)[0]
    return GridScene(
        rgb=colour.permute(1, 2, 0).round().byte().contiguous().numpy(),
        truth=_millimetres(np.take_along_axis(cells(view.depth), chosen, -1)[..., 0]),
        matched=_millimetres(reduce_depth(torch.from_numpy(matched), stride).numpy()),
        holes=holes.mean(-1).astype(np.float16),
        outliers=(wrong.sum(-1) / (~holes).sum(-1).clip(min=1)).astype(np.float16),
        solid=np.take_along_axis(cells(view.solid), chosen, -1)[..., 0],
    )


def _millimetres(metres: np.ndarray) -> np.ndarray:
    return np.rint(metres * 1000).clip(0, 60_000).astype(np.uint16)
