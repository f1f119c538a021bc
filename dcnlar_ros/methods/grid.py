"""The working grid: a frame of any size goes down to a bounded one, and the estimate comes back."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional as F

MAX_CELLS = 110_000  # 848x480 still takes every second pixel
MAX_SIDE = 640


def grid_stride(height: int, width: int, max_cells: int = MAX_CELLS) -> int:
    """How many pixels a cell spans in each direction."""
    return math.ceil(max(math.sqrt(height * width / max_cells), height / MAX_SIDE, width / MAX_SIDE))


def reduce_depth(depth: Tensor, stride: int) -> Tensor:
    """The nearest reading of each cell: thin obstacles survive, and no two surfaces are averaged."""
    if stride == 1:
        return depth
    inverse = depth.reciprocal().nan_to_num(posinf=0.0)
    return _pool(inverse, stride, torch.maximum).reciprocal().nan_to_num(posinf=0.0)


def reduce_mean(image: Tensor, stride: int) -> Tensor:
    return _pool(image.float(), stride, torch.add) / stride**2


def expand_depth(depth: Tensor, stride: int, height: int, width: int) -> Tensor:
    """Each cell becomes a small plane with the gentler of its two slopes, so edges stay sharp."""
    if stride == 1:
        return depth
    padded = F.pad(depth, (1, 1, 1, 1), mode="replicate")
    down = _gentler(depth - padded[..., :-2, 1:-1], padded[..., 2:, 1:-1] - depth)
    across = _gentler(depth - padded[..., 1:-1, :-2], padded[..., 1:-1, 2:] - depth)
    offsets = [(pixel + 0.5) / stride - 0.5 for pixel in range(stride)]
    rows = torch.stack([depth + offset * across for offset in offsets], -1).flatten(-2)
    down = _repeat_columns(down, stride)
    return torch.stack([rows + offset * down for offset in offsets], -2).flatten(-3, -2)[..., :height, :width]


def expand_values(values: Tensor, stride: int, height: int, width: int) -> Tensor:
    """Each pixel takes the value of its cell."""
    rows = _repeat_columns(values, stride)
    return torch.stack([rows] * stride, -2).flatten(-3, -2)[..., :height, :width]


def _pool(image: Tensor, stride: int, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Rows, then columns: on images of few channels this is far faster than a pooling layer."""
    height, width = image.shape[-2:]
    if height % stride or width % stride:
        image = F.pad(image, (0, -width % stride, 0, -height % stride), mode="replicate")
    rows = reduce(combine, [image[..., row::stride, :] for row in range(stride)])
    return reduce(combine, [rows[..., column::stride] for column in range(stride)])


def _repeat_columns(values: Tensor, times: int) -> Tensor:
    return torch.stack([values] * times, -1).flatten(-2)


def _gentler(before: Tensor, after: Tensor) -> Tensor:
    """The minmod limiter: the slope nearer to zero, and zero where the two disagree in sign."""
    return before.clamp(after.clamp(max=0), after.clamp(min=0))
