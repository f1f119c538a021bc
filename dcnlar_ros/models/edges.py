"""Keeps estimates from hanging in mid-air between two surfaces."""

from __future__ import annotations

import torch
from torch import Tensor

from dcnlar_ros.models.grid import Steps
from dcnlar_ros.models.method import TOLERANCE

_LEAST_STEP = 1.25  # a smaller ratio across three cells may well be a slope


def snapped(depth: Tensor, steps: Steps, where: Tensor) -> Tensor:
    """A cell between a near and a far neighbour joins the one that it is closer to."""
    near = depth - torch.maximum(torch.maximum(steps.left, -steps.right), torch.maximum(steps.up, -steps.down))
    far = depth - torch.minimum(torch.minimum(steps.left, -steps.right), torch.minimum(steps.up, -steps.down))
    hangs = (far > _LEAST_STEP * near) & (depth > (1 + TOLERANCE) * near) & (far > (1 + TOLERANCE) * depth)
    return torch.where(where & hangs, torch.where(depth / near < far / depth, near, far), depth)
