"""The network's input: normalised depth and colour, a prefill, and the readings around each cell."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dcnlar_ros.models.grid import block_means, cropped, fold_cells, size_of

# A reading's weight falls by e every _FALL_OFF cells, then levels off between exp(+-_RANGE / 2)
# per axis, so that the product of the two axes always fits in float32.
_FALL_OFF = 0.8
_RANGE = 72.0


class NetworkInput(NamedTuple):
    """Depth is log depth less `centre` throughout, which makes every method scale-free."""

    prefill: Tensor  # Bx1xHxW: the readings, and in holes a blend of the nearest ones
    mask: Tensor  # Bx1xHxW: 1 at readings, 0 in holes
    distance: Tensor  # Bx1xHxW: 0 at readings; in holes, grows with the distance from one
    sides: Tensor  # Bx4, half size: the nearest readings to the left, right, top and bottom
    extremes: Tensor  # Bx2, half size: the least and the greatest depth within about 16 cells
    centre: Tensor  # Bx1x1x1: the mean log depth
    colour: Tensor | None  # Bx4xHxW, as `normalise_colour` gives it
    semantics: Tensor | None = None  # a backbone's features of the colour, at a sixteenth of the size


def normalise_colour(rgb: Tensor, has_colour: Tensor) -> Tensor:
    """Bx3xHxW colour from 0 to 255, blanked where there is none, and a channel that says where."""
    has_colour = has_colour.expand_as(rgb[:, :1])
    return torch.cat([(rgb / 64 - 2) * has_colour, has_colour], 1)


def preprocess(depth: Tensor, colour: Tensor | None = None, is_coarse: bool = False) -> NetworkInput:
    """From Bx1xHxW depth in any unit, with 0 in holes.

    A fill is a weighted mean of all readings. The weight is a product over the two axes,
    so it takes two matrix products: no search, no loop and no shape that depends on the data.
    """
    height, width = size_of(depth)
    has_reading = depth > 0
    mask = has_reading.float()
    log_depth = torch.where(has_reading, depth, 1.0).log()
    centre = log_depth.sum((2, 3), keepdim=True) / mask.sum((2, 3), keepdim=True).clamp(min=1)
    readings = torch.cat([(log_depth - centre) * mask, mask], 1)

    weights = _weights(max(height, width), depth.device)
    rows, columns = weights[:height, :height], weights[:width, :width]
    half, half_rows, half_columns = block_means(fold_cells(readings)), rows[::2, ::2], columns[::2, ::2]
    blended_rows, blended_columns = half_rows @ half, half @ half_columns
    sides = [blended_rows @ side for side in _one_sided(half_columns)]
    sides += [side.t() @ blended_columns for side in _one_sided(half_rows)]

    fill, weight = _mean(blended_rows @ half_columns if is_coarse else rows @ readings @ columns)
    cells_to_reading = (_RANGE - weight.log()).clamp(min=0) * _FALL_OFF
    distance = 0.5 + cells_to_reading.log1p() / 2
    if is_coarse:
        fill, distance = (cropped(F.interpolate(each, scale_factor=2.0), (height, width)) for each in (fill, distance))
    prefill = torch.where(has_reading, readings[:, :1], fill)
    return NetworkInput(
        prefill=prefill,
        mask=mask,
        distance=(1 - mask) * distance,
        sides=torch.cat([_mean(side)[0] for side in sides], 1),
        extremes=cropped(_extremes(prefill), size_of(half)),
        centre=centre,
        colour=colour,
    )


def _extremes(prefill: Tensor) -> Tensor:
    """All around a gap in a cable lies the wall, so no side offers the cable's own depth."""
    most = F.max_pool2d(torch.cat([-prefill, prefill], 1), 4, ceil_mode=True)
    most = F.max_pool2d(F.max_pool2d(most, (9, 1), 1, (4, 0)), (1, 9), 1, (0, 4))
    return F.interpolate(torch.cat([-most[:, :1], most[:, 1:]], 1), scale_factor=2.0)


def _weights(length: int, device: torch.device) -> Tensor:
    position = torch.arange(length, dtype=torch.float32, device=device) / (_FALL_OFF * _RANGE)
    return torch.exp(_RANGE * (0.5 - torch.tanh((position[:, None] - position).abs())))


def _one_sided(weights: Tensor) -> tuple[Tensor, Tensor]:
    """Weights that see only what comes before a cell, and only what comes after it."""
    least = weights[0, -1]
    return weights.triu().clamp(min=least), weights.tril().clamp(min=least)


def _mean(sums: Tensor) -> tuple[Tensor, Tensor]:
    weight = sums[:, 1:].clamp(min=1e-36)  # a grid with no reading at all fills with 0
    return sums[:, :1] / weight, weight
