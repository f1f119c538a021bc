"""The working grid: a frame of any size goes down to a bounded one, and the estimate comes back."""

from __future__ import annotations

import math
from functools import reduce
from typing import NamedTuple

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
    return _inverse(F.max_pool2d(_inverse(depth), stride, ceil_mode=True))


def reduce_colour(rgb: Tensor, stride: int) -> Tensor:
    """The mean of each cell, from HxWx3 bytes to 1x3 planes. A matrix product does it faster than pooling."""
    if rgb.shape[0] % stride or rgb.shape[1] % stride:
        rgb = torch.cat([rgb, *[rgb[-1:]] * int(-rgb.shape[0] % stride)], 0)
        rgb = torch.cat([rgb, *[rgb[:, -1:]] * int(-rgb.shape[1] % stride)], 1)
    height, width = rgb.shape[0] // stride, rgb.shape[1] // stride
    rows = reduce(torch.add, rgb.reshape(height, -1).float().chunk(stride, 1)).reshape(-1, 3 * stride)
    mean = torch.eye(3, device=rgb.device).repeat(1, stride) / stride**2
    return (mean @ rows.t()).reshape(1, 3, height, width)


class FiniteDifferences(NamedTuple):
    """The difference across each of a cell's four borders, always taken downwards or to the right."""

    left: Tensor
    right: Tensor
    up: Tensor
    down: Tensor

    @classmethod
    def of(cls, image: Tensor, reach: int = 1) -> FiniteDifferences:
        padded, inner, far = F.pad(image, (reach,) * 4, mode="replicate"), slice(reach, -reach), 2 * reach
        return cls(
            image - padded[..., inner, :-far],
            padded[..., inner, far:] - image,
            image - padded[..., :-far, inner],
            padded[..., far:, inner] - image,
        )


def expand_depth(depth: Tensor, differences: FiniteDifferences, stride: int, height: int, width: int) -> Tensor:
    """Each cell becomes a small plane with the gentler of its two slopes, so edges stay sharp."""
    if stride == 1:
        return depth
    down, across = minmod(differences.up, differences.down), minmod(differences.left, differences.right)
    offsets = [(pixel + 0.5) / stride - 0.5 for pixel in range(stride)]
    planes = [depth + row * down + column * across for row in offsets for column in offsets]
    return F.pixel_shuffle(torch.cat(planes, 1), stride)[..., :height, :width]


def _inverse(depth: Tensor) -> Tensor:
    return torch.where(depth > 0, 1 / depth, 0.0)


def minmod(before: Tensor, after: Tensor) -> Tensor:
    """The slope nearer to zero, and zero where the two disagree in sign."""
    return torch.minimum(torch.maximum(before, after.clamp(max=0)), after.clamp(min=0))
