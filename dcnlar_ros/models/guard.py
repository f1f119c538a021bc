"""Where geometry alone says that an estimate must not be trusted, whatever the network has learned."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from dcnlar_ros.models.grid import FiniteDifferences, minmod

DOUBTFUL = 0.5  # the most confidence that such an estimate gets
_WIDEST_HOLE = 1 / 5  # of the frame's longer side
_WIDEST_MARGIN = 1 / 10  # of the side that it shortens
_RAGGEDNESS = 5  # by how much a margin may be wider than at its narrowest, in blocks of two cells
_JUMP = 0.12  # of the depth, across three cells
_CONTRAST = 14 / 64  # in the unit of `guide`


def doubt(estimate: Tensor, steps: FiniteDifferences, is_unsupported: Tensor, colour: Tensor | None) -> Tensor:
    """True where any rule applies."""
    doubtful = _on_an_edge(estimate, steps) | is_unsupported
    return doubtful if colour is None else doubtful | _on_a_line(colour)


def _on_an_edge(estimate: Tensor, steps: FiniteDifferences) -> Tensor:
    """Such a cell may hang between two surfaces, or be all that a stray reading has grown to."""
    return torch.maximum(steps.left.abs() + steps.right.abs(), steps.up.abs() + steps.down.abs()) > _JUMP * estimate


def _on_a_line(colour: Tensor) -> Tensor:
    """Brighter or darker than both sides: maybe a pole or a cable, and too thin for the network to be sure."""
    steps = FiniteDifferences.of(colour[:, :1] + colour[:, 1:2] + colour[:, 2:3], reach=2)
    return torch.maximum(minmod(steps.left, -steps.right).abs(), minmod(steps.up, -steps.down).abs()) > 3 * _CONTRAST


def unsupported(measured: Tensor) -> Tensor:
    """Not in a narrow gap between readings. Past the last reading there may be a drop, or nothing at all."""
    blocks = F.max_pool2d(measured, 2, ceil_mode=True)
    widest = _WIDEST_HOLE * max(blocks.shape[2:])
    supported = _bridged(blocks, widest) | _bridged(blocks.transpose(2, 3), widest).transpose(2, 3)
    near_unsupported = F.max_pool2d(1 - supported.float(), 3, 1, 1)  # a block with one reading is still mostly hole
    return F.interpolate(near_unsupported, scale_factor=2.0)[..., : measured.shape[2], : measured.shape[3]] > 0


def _bridged(measured: Tensor, widest: float) -> Tensor:
    """Where the row has readings on both sides, at most about `widest` apart.

    A narrow, straight margin, such as registration leaves along a border, needs readings on one side only.
    """
    length = measured.shape[3]
    column = torch.arange(length, dtype=torch.float32, device=measured.device)
    weights = _nearness(column - column[:, None])
    before, after = measured @ weights.triu(), measured @ weights.t().tril()
    bridged = before * after > math.exp(-widest / 2)
    for inward, border, place in ((after, 0, column), (before, length - 1, length - 1 - column)):
        narrowest = inward[..., border : border + 1].amax(2, keepdim=True)
        least = (narrowest * math.exp(-_RAGGEDNESS / 2)).clamp(min=math.exp(-_WIDEST_MARGIN * length / 2))
        is_empty = measured[..., border : border + 1].amax(2, keepdim=True) < 1
        bridged = bridged | (is_empty & (_nearness(place) * inward > least))
    return bridged


def _nearness(distance: Tensor) -> Tensor:
    """These multiply where distances add, so two matrix products measure every gap."""
    return torch.exp(-distance.clamp(0, 80) / 2)
