"""An estimate is trusted only where something shows that its hole belongs to a measured surface.

The networks learn that from examples. This step holds them to it on scenes unlike any example, where a learned
confidence promises nothing. It works on blocks of 2x2 cells.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dcnlar_ros.models.grid import block_means, doubled, fold_cells, size_of, unfold_cells

_NARROW = 12 / math.sqrt(640 * 480)  # a narrow hole's width, as a share of the frame's size
_REACH = 24  # blocks; a reading that is further along a row or a column shows nothing
_FALL_OFF = 1.5  # per block, of a reading's log weight
_MAX_CONTRAST = 0.15  # within one surface, as a share of the brightness
_BLACK, _WHITE, _NOISE = 32, 250, 16  # of 255: colour is usable between the first two
_LEAST_HOLE = 1 / 3  # of a cell; the contrast of less would drown in noise
_MAX_DOUBT = 0.1  # in the nearest readings, on average
_AROUND, _LEAST_MEASURED = 7, 1 / 3  # blocks across, and the share of them below which readings are scattered
# The share of its depth by which a block may stand in front of its gap. A floor may rise by 3%, and the depth across
# one block of a distant floor takes the rest of that.
_MAX_BULGE = 0.005


class Support(NamedTuple):
    """Each is Bx1xHxW."""

    enclosed: Tensor  # between two readings of its row or its column
    shown: Tensor  # also shown to belong to their surface


def find_support(x: Tensor, y: Tensor, coverage: Tensor, doubt: Tensor, rgb: Tensor | None) -> Support:
    """`x` is the estimate and `y` holds the readings, in log depth. `coverage` is the share of a cell that is measured,
    and `doubt` rises to 1 where it is no sure distance. `rgb` is from 0 to 255, and black where there is no colour.
    """
    estimates, readings, covered, doubts = fold_cells(torch.cat([x, y, coverage, doubt], 1)).split(1, 1)
    whole = (covered > 0.999).float()  # any other cell may have the colour of what its hole hides
    measured = block_means(whole)
    planes = [measured, block_means(doubts) + measured * _is_scattered(covered), block_means(whole * readings)]
    if rgb is not None:
        own = fold_cells(rgb)
        planes.append(block_means(whole * own))
    left, right, above, below = sides = _nearest_on_each_side(torch.cat(planes, 1))
    total = left[:, :2] + right[:, :2] + above[:, :2] + below[:, :2]
    # Weights multiply where distances add, so these fall with the width of the gap, and are 0 past the last reading.
    row, column = left[:, :1] * right[:, :1], above[:, :1] * below[:, :1]
    closeness = _eroded(torch.maximum(row, column))  # a block that has one reading may be mostly past it
    narrow = _NARROW * math.sqrt(math.prod(size_of(coverage))) / 2
    is_narrow, is_enclosed = closeness > math.exp(-_FALL_OFF * (narrow + 1)), closeness > 0
    ends = [side[:, 2:] / side[:, :1].clamp(min=1e-30) for side in sides]

    if rgb is None:
        is_shown = is_narrow.expand(-1, 4, -1, -1)
    else:
        middle, spread, are_alike = _colour_across([end[:, 1:] for end in ends], row, column)
        brightness = own.amax(1)
        contrast = ((own - middle[:, :, None]).abs() - spread[:, :, None]).amax(1)
        fits = contrast < _tolerance(brightness) * (1 - covered[:, 0]).clamp(_LEAST_HOLE, 1.0)  # the rest dilutes it
        is_usable = (brightness > _BLACK) & (brightness < _WHITE)  # or a lack of contrast shows nothing
        is_shown = fits & (is_narrow | (is_enclosed & are_alike & is_usable))
    is_flush = block_means(estimates) > _front_of_gap([end[:, :1] for end in ends], row, column) - _MAX_BULGE
    is_shown = is_shown & is_flush & (total[:, 1:] <= _MAX_DOUBT * total[:, :1])
    enclosed = doubled(is_enclosed.float(), coverage)
    return Support(enclosed > 0, unfold_cells(is_shown.float(), coverage) > 0)


def _is_scattered(covered: Tensor) -> Tensor:
    """Where a camera mostly fails, its few readings are often wrong together. A surface's rim is half measured."""
    return F.avg_pool2d(block_means(covered), _AROUND, 1, _AROUND // 2, count_include_pad=False) < _LEAST_MEASURED


def _front_of_gap(depths: list[Tensor], row: Tensor, column: Tensor) -> Tensor:
    """No plane through the two ends of a gap comes nearer than they do. This holds along the row and the column."""
    left, right, above, below = depths
    along_row = torch.where(row > 0, torch.minimum(left, right), -math.inf)
    along_column = torch.where(column > 0, torch.minimum(above, below), -math.inf)
    return torch.maximum(along_row, along_column)


def _colour_across(colours: list[Tensor], row: Tensor, column: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The range of colour between the two ends of the gap, as a middle and a spread, and whether the ends are alike.

    The gap is that of the row or of the column: the one whose ends are alike, or else the shorter one.
    """
    left, right, above, below = colours
    axes = []
    for before, after, closeness in ((left, right, row), (above, below, column)):
        middle, spread = (before + after) / 2, (before - after).abs() / 2
        are_alike = (closeness > 0) & (2 * spread.amax(1, keepdim=True) < _tolerance(middle.amax(1, keepdim=True)))
        axes.append((middle, spread, are_alike))
    (row_middle, row_spread, row_alike), (column_middle, column_spread, column_alike) = axes
    takes_row = (row_alike & ~column_alike) | ((row_alike | ~column_alike) & (row > column))
    return (
        torch.where(takes_row, row_middle, column_middle),
        torch.where(takes_row, row_spread, column_spread),
        row_alike | column_alike,
    )


def _tolerance(brightness: Tensor) -> Tensor:
    return _MAX_CONTRAST * (brightness + _NOISE)


def _nearest_on_each_side(blocks: Tensor) -> list[Tensor]:
    """Sums to the left, to the right, above and below, in which the nearest blocks outweigh the rest."""
    height, width = size_of(blocks)
    position = torch.arange(max(height, width), dtype=torch.float32, device=blocks.device)
    weights = torch.exp(-_FALL_OFF * (position - position[:, None]).abs().clamp(max=_REACH))
    upper, lower = weights.triu().tril(_REACH), weights.tril().triu(-_REACH)
    return [
        *(blocks @ each[:width, :width] for each in (upper, lower)),
        *(each[:height, :height] @ blocks for each in (lower, upper)),
    ]


def _eroded(image: Tensor) -> Tensor:
    return -F.max_pool2d(-F.pad(image, (1, 1, 1, 1)), 3, 1)
