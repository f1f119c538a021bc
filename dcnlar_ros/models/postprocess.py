"""From the network's prediction to depth and a confidence on the grid."""

from __future__ import annotations

from functools import reduce

import torch
from torch import Tensor

from dcnlar_ros.models.grid import ADJACENT, neighbours
from dcnlar_ros.models.guard import Support
from dcnlar_ros.models.network import TOLERANCE

MAX_CONFIDENCE = 254 / 255  # only a reading is certain, even after rounding to a byte
UNSUPPORTED = 0.5  # the most confidence of an estimate that nothing shows to be on a measured surface
_EDGE = 1.12  # a ratio of depths across three cells, from which the middle one may belong to either side
_SURE_EDGE = 1.25  # and from which it is no slope
_DIAGONAL = [(-1, -1), (-1, 1), (1, -1), (1, 1)]


def postprocess(depth: Tensor, confidence: Tensor, support: Support, snaps: bool = True) -> tuple[Tensor, Tensor]:
    around = neighbours(depth, ADJACENT)
    near, far = reduce(torch.minimum, around), reduce(torch.maximum, around)
    is_on_a_surface = support.shown & (torch.maximum(far, depth) < _EDGE * torch.minimum(near, depth))
    confidence = torch.minimum(confidence, torch.where(is_on_a_surface, MAX_CONFIDENCE, UNSUPPORTED))
    # Far from readings, the place of an edge is so unsure that a ramp is the smaller error.
    return snap_flying_pixels(depth, near, far, support.enclosed) if snaps else depth, confidence


def step_on_pixels(readings: Tensor, estimate: Tensor) -> Tensor:
    """One more iteration, on HxW pixels: Eq. 4 of SBI with μ = 0, and a median as the denoiser.

    An edge in a thin hole then follows the readings and not the cells. A line as wide as a cell stays.
    """
    x = torch.where(readings > 0, readings, estimate)
    a, b, c, d = (each[0] for each in neighbours(x[None], _DIAGONAL))
    # Of four values, these are the two in the middle.
    one = torch.maximum(torch.minimum(a, b), torch.minimum(c, d))
    other = torch.minimum(torch.maximum(a, b), torch.maximum(c, d))
    return torch.maximum(torch.minimum(one, other), torch.minimum(torch.maximum(one, other), x))


def snap_flying_pixels(depth: Tensor, near: Tensor, far: Tensor, where: Tensor) -> Tensor:
    """A cell that hangs between a near and a far neighbour joins the one that it is closer to."""
    is_flying = (far > _SURE_EDGE * near) & (depth > (1 + TOLERANCE) * near) & (far > (1 + TOLERANCE) * depth)
    return torch.where(where & is_flying, torch.where(depth / near < far / depth, near, far), depth)
