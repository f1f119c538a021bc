"""Keeps estimates from becoming flying pixels, which hang between two surfaces."""

from __future__ import annotations

import torch
from torch import Tensor

from dcnlar_ros.models.grid import FiniteDifferences
from dcnlar_ros.models.network import TOLERANCE

_LEAST_STEP = 1.25  # a smaller ratio across three cells may well be a slope


def snap_flying_pixels(depth: Tensor, differences: FiniteDifferences, where: Tensor) -> Tensor:
    """A cell between a near and a far neighbour joins the one that it is closer to."""
    left, right, up, down = differences
    near = depth - torch.maximum(torch.maximum(left, -right), torch.maximum(up, -down))
    far = depth - torch.minimum(torch.minimum(left, -right), torch.minimum(up, -down))
    is_flying = (far > _LEAST_STEP * near) & (depth > (1 + TOLERANCE) * near) & (far > (1 + TOLERANCE) * depth)
    return torch.where(where & is_flying, torch.where(depth / near < far / depth, near, far), depth)
