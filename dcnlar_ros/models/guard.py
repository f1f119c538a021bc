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
# The shares of its depth by which an estimate may stand in front of a plane across its gap, and of an end. A floor may
# rise by 3%, and the depth across one block of a distant floor takes the rest of that.
_MAX_BULGE, _MAX_RISE = 0.005, 0.02


class Support(NamedTuple):
    """Each is Bx1xHxW."""

    enclosed: Tensor  # between two readings of its row or its column
    shown: Tensor  # also shown to belong to their surface


class End(NamedTuple):
    """The nearest readings on one side of each block."""

    weight: Tensor  # falls with their distance, and is 0 past the last one
    weighted_doubt: Tensor
    depth: Tensor
    distance: Tensor  # in blocks
    colour: Tensor | None


class Gap(NamedTuple):
    """Along a row or a column."""

    before: End
    after: End
    closeness: Tensor  # weights multiply where distances add, so this falls with the width


def find_support(x: Tensor, y: Tensor, coverage: Tensor, doubt: Tensor, rgb: Tensor | None) -> Support:
    """`x` is the estimate and `y` holds the readings, in log depth. `coverage` is the share of a cell that is measured,
    and `doubt` rises to 1 where it is no sure distance. `rgb` is from 0 to 255, and black where there is no colour.
    """
    estimates, readings, covered, doubts = fold_cells(torch.cat([x, y, coverage, doubt], 1)).split(1, 1)
    colours = None if rgb is None else fold_cells(rgb)
    gaps = row, column = _gaps(readings, covered, doubts, colours)
    closeness = _eroded(torch.maximum(row.closeness, column.closeness))  # a block with one reading may be past it
    narrow = _NARROW * math.sqrt(math.prod(size_of(coverage))) / 2
    is_narrow, is_enclosed = closeness > math.exp(-_FALL_OFF * (narrow + 1)), closeness > 0

    if colours is None:
        is_shown, are_alike = is_narrow, torch.zeros_like(is_narrow)
    else:
        middle, spread, are_alike = _colour_across(row, column)
        brightness = colours.amax(1)
        contrast = ((colours - middle[:, :, None]).abs() - spread[:, :, None]).amax(1)
        fits = contrast < _tolerance(brightness) * (1 - covered[:, 0]).clamp(_LEAST_HOLE, 1.0)  # the rest dilutes it
        is_usable = (brightness > _BLACK) & (brightness < _WHITE)  # or a lack of contrast shows nothing
        is_shown = fits & (is_narrow | (is_enclosed & are_alike & is_usable))
    ends = [end for gap in gaps for end in (gap.before, gap.after)]
    is_sure = sum(end.weighted_doubt for end in ends) <= _MAX_DOUBT * sum(end.weight for end in ends)
    is_shown = is_shown & is_sure & _is_flush(estimates, gaps, are_alike)
    enclosed = doubled(is_enclosed.float(), coverage)
    return Support(enclosed > 0, unfold_cells(is_shown.float(), coverage) > 0)


def _gaps(readings: Tensor, covered: Tensor, doubts: Tensor, colours: Tensor | None) -> tuple[Gap, Gap]:
    """That of each block's row, and that of its column."""
    whole = (covered > 0.999).float()  # any other cell may have the colour of what its hole hides
    measured = block_means(whole)
    down, across = (torch.arange(side, dtype=torch.float32, device=whole.device) for side in size_of(whole))
    place = down[:, None] + across  # along either axis only one of the two changes
    doubted = block_means(doubts) + measured * _is_scattered(covered)
    planes = [measured, doubted, block_means(whole * readings), measured * place]
    if colours is not None:
        planes.append(block_means(whole * colours))

    def end(sums: Tensor) -> End:
        weight, doubt, depth, at, *colour = sums.split([int(each.shape[1]) for each in planes], 1)
        total = weight.clamp(min=1e-30)
        return End(weight, doubt, depth / total, (at / total - place).abs(), colour[0] / total if colour else None)

    left, right, above, below = map(end, _nearest_on_each_side(torch.cat(planes, 1)))
    return Gap(left, right, left.weight * right.weight), Gap(above, below, above.weight * below.weight)


def _is_scattered(covered: Tensor) -> Tensor:
    """Where a camera mostly fails, its few readings are often wrong together. A surface's rim is half measured."""
    share = block_means(covered)
    for window in ((_AROUND, 1), (1, _AROUND)):
        share = F.avg_pool2d(share, window, 1, [side // 2 for side in window], count_include_pad=False)
    return share < _LEAST_MEASURED


def _is_flush(estimates: Tensor, gaps: tuple[Gap, Gap], are_alike: Tensor) -> Tensor:
    """Whether a cell stays behind the surface across one of its gaps, and behind the nearer end of both.

    Ends that are alike lie on one plane. Others may not: at the foot of a wall, a floor goes as far as the further.
    """
    fronts, surfaces = [], []
    for before, after, closeness in gaps:
        plane = torch.lerp(before.depth, after.depth, before.distance / (before.distance + after.distance + 1e-3))
        surface = torch.where(are_alike, plane - _MAX_BULGE, torch.maximum(before.depth, after.depth) - _MAX_RISE)
        surfaces.append(torch.where(closeness > 0, surface, math.inf))
        fronts.append(torch.where(closeness > 0, torch.minimum(before.depth, after.depth), -math.inf))
    front = torch.maximum(*fronts)
    is_flush = block_means(estimates) > torch.maximum(front - _MAX_BULGE, torch.minimum(*surfaces))
    return is_flush & (estimates[:, 0] > front - _MAX_RISE)  # a mean hides a step within the block


def _colour_across(row: Gap, column: Gap) -> tuple[Tensor, Tensor, Tensor]:
    """The range of colour between the two ends of the gap, as a middle and a spread, and whether the ends are alike.

    The gap is that of the row or of the column: the one whose ends are alike, or else the shorter one.
    """
    axes = []
    for before, after, closeness in (row, column):
        assert before.colour is not None and after.colour is not None
        middle, spread = (before.colour + after.colour) / 2, (before.colour - after.colour).abs() / 2
        are_alike = (closeness > 0) & (2 * spread.amax(1, keepdim=True) < _tolerance(middle.amax(1, keepdim=True)))
        axes.append((middle, spread, are_alike))
    (row_middle, row_spread, row_alike), (column_middle, column_spread, column_alike) = axes
    takes_row = (row_alike & ~column_alike) | ((row_alike | ~column_alike) & (row.closeness > column.closeness))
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
