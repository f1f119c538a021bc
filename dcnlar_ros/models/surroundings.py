"""The depths around each cell, from which a hole can be filled.

A fill is a weighted mean of all readings. The weight is a product over the two axes, so it takes two matrix products:
no search, no loop and no shape that depends on the data. `readings` are two planes: mask·depth, and the mask.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

from dcnlar_ros.models.grid import size_of

# A reading's weight falls by e every _FALL_OFF cells of the grid, then levels off between exp(+-_RANGE / 2)
# per axis, so that the product of the two axes always fits in float32.
_FALL_OFF = 0.8
_RANGE = 72.0


def nearest_blend(readings: Tensor, spacing: int) -> tuple[Tensor, Tensor]:
    """The fill, and about how many cells of the grid away its readings are. Its own cells are `spacing` apart."""
    rows, columns = _weights(readings, spacing)
    fill, weight = _mean(rows @ readings @ columns)
    return fill, (_RANGE - weight.log()).clamp(min=0) * _FALL_OFF


def sides(readings: Tensor) -> Tensor:
    """Four fills: from the left, the right, the top and the bottom."""
    rows, columns = _weights(readings, 2)
    with torch.autocast("cuda" if readings.is_cuda else "cpu", enabled=False):  # depth needs float32
        blended_rows, blended_columns = rows @ readings, readings @ columns
        sums = [blended_rows @ side for side in _one_sided(columns)]
        sums += [side.t() @ blended_columns for side in _one_sided(rows)]
    return torch.cat([_mean(each)[0] for each in sums], 1)


def extremes(depth: Tensor, block: int) -> Tensor:
    """The least and the greatest depth within four blocks, twice for each block along each axis.

    All around a gap in a cable lies the wall, so no side offers the cable's own depth.
    """
    most = F.max_pool2d(torch.cat([-depth, depth], 1), block, ceil_mode=True)
    most = F.max_pool2d(F.max_pool2d(most, (9, 1), 1, (4, 0)), (1, 9), 1, (0, 4))
    return F.interpolate(torch.cat([-most[:, :1], most[:, 1:]], 1), scale_factor=2.0)


def _weights(readings: Tensor, spacing: int) -> tuple[Tensor, Tensor]:
    """Between its rows, and between its columns."""
    height, width = size_of(readings)
    position = torch.arange(max(height, width), dtype=torch.float32, device=readings.device)
    position = position * (spacing / (_FALL_OFF * _RANGE))
    weights = torch.exp(_RANGE * (0.5 - torch.tanh((position[:, None] - position).abs())))
    return weights[:height, :height], weights[:width, :width]


def _one_sided(weights: Tensor) -> tuple[Tensor, Tensor]:
    """Weights that see only what comes before a cell, and only what comes after it."""
    least = weights[0, -1]
    return weights.triu().clamp(min=least), weights.tril().clamp(min=least)


def _mean(sums: Tensor) -> tuple[Tensor, Tensor]:
    weight = sums[:, 1:].clamp(min=1e-36)  # a grid with no reading at all fills with 0
    return sums[:, :1] / weight, weight
