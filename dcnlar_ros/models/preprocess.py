"""The network's input: normalised depth and colour, and a prefill."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor

from dcnlar_ros.models.grid import block_means, doubled, fold_cells
from dcnlar_ros.models.surroundings import nearest_blend


class NetworkInput(NamedTuple):
    """Depth is log depth less `centre` throughout, which makes every method scale-free."""

    prefill: Tensor  # Bx1xHxW: the readings, and in holes a blend of the nearest ones
    mask: Tensor  # Bx1xHxW: 1 at readings, 0 in holes
    distance: Tensor  # Bx1xHxW: 0 at readings; in holes, grows with the distance from one
    halved: Tensor  # Bx2, half size: the means of mask·depth and of the mask
    centre: Tensor  # Bx1x1x1: the mean log depth
    colour: Tensor | None  # Bx4xHxW, as `normalise_colour` gives it
    semantics: Tensor | None = None  # a backbone's features of the colour, at a sixteenth of the size


def normalise_colour(rgb: Tensor, has_colour: Tensor) -> Tensor:
    """Bx3xHxW colour from 0 to 255, blanked where there is none, and a channel that says where."""
    has_colour = has_colour.expand_as(rgb[:, :1])
    return torch.cat([(rgb / 64 - 2) * has_colour, has_colour], 1)


def preprocess(depth: Tensor, colour: Tensor | None = None, is_coarse: bool = False) -> NetworkInput:
    """From Bx1xHxW depth in any unit, with 0 in holes. If it `is_coarse`, the prefill is made at half the size."""
    has_reading = depth > 0
    mask = has_reading.float()
    log_depth = torch.where(has_reading, depth, 1.0).log()
    centre = log_depth.sum((2, 3), keepdim=True) / mask.sum((2, 3), keepdim=True).clamp(min=1)
    readings = torch.cat([(log_depth - centre) * mask, mask], 1)
    halved = block_means(fold_cells(readings))

    fill, cells_to_reading = nearest_blend(halved, 2) if is_coarse else nearest_blend(readings, 1)
    distance = 0.5 + cells_to_reading.log1p() / 2
    if is_coarse:
        fill, distance = (doubled(each, depth) for each in (fill, distance))
    prefill = torch.where(has_reading, readings[:, :1], fill)
    return NetworkInput(prefill, mask, torch.where(has_reading, 0.0, distance), halved, centre, colour)


def is_within(cells: float, distance: Tensor) -> Tensor:
    """Whether a reading is no further than that."""
    return distance <= 0.5 + math.log1p(cells) / 2
