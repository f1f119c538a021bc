"""The working grid: a frame of any size goes down to a bounded one, and the estimate comes back."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional as F

MAX_CELLS = 110_000  # 848x480 still takes every second pixel
MAX_SIDE = 640
Offsets = Sequence[tuple[int, int]]
ADJACENT = [(0, -1), (0, 1), (-1, 0), (1, 0)]


def grid_stride(height: int, width: int, max_cells: int = MAX_CELLS) -> int:
    """How many pixels a cell spans in each direction."""
    return math.ceil(max(math.sqrt(height * width / max_cells), height / MAX_SIDE, width / MAX_SIDE))


def reduce_depth(depth: Tensor, stride: int) -> Tensor:
    """The nearest reading of each cell: thin obstacles survive, and no two surfaces are averaged."""
    if stride == 1:
        return depth
    return _inverse(F.max_pool2d(_inverse(depth), stride, ceil_mode=True))


def cell_means(image: Tensor, stride: int) -> Tensor:
    """From HxWxC to 1xC planes. A matrix product does it faster than pooling."""
    if image.shape[0] % stride or image.shape[1] % stride:
        image = torch.cat([image, *[image[-1:]] * int(-image.shape[0] % stride)], 0)
        image = torch.cat([image, *[image[:, -1:]] * int(-image.shape[1] % stride)], 1)
    height, width, channels = image.shape[0] // stride, image.shape[1] // stride, int(image.shape[2])
    rows = reduce(torch.add, image.reshape(height, -1).float().chunk(stride, 1)).reshape(-1, channels * stride)
    mean = torch.eye(channels, device=image.device).repeat(1, stride) / stride**2
    return (mean @ rows.t()).reshape(1, channels, height, width)


def neighbours(image: Tensor, offsets: Offsets) -> list[Tensor]:
    """The image shifted by each offset, with its border repeated."""
    height, width = image.shape[-2:]
    reach = max(max(abs(dy), abs(dx)) for dy, dx in offsets)
    padded = F.pad(image, (reach,) * 4, mode="replicate")
    return [padded[..., reach + dy : reach + dy + height, reach + dx : reach + dx + width] for dy, dx in offsets]


def fold_cells(image: Tensor) -> Tensor:
    """BxCxHxW to BxCx4 planes of half the size: the four cells of each block."""
    if image.shape[2] % 2 or image.shape[3] % 2:
        image = F.pad(image, (0, image.shape[3] % 2, 0, image.shape[2] % 2), "replicate")
    return F.pixel_unshuffle(image, 2).unflatten(1, (-1, 4))


def unfold_cells(planes: Tensor, like: Tensor) -> Tensor:
    """Four planes to one of twice the size, cut to the size of `like`."""
    return F.pixel_shuffle(planes, 2)[..., : like.shape[-2], : like.shape[-1]]


def expand_depth(depth: Tensor, stride: int, height: int, width: int) -> Tensor:
    """Each cell becomes a small plane with the gentler of its two finite differences, so edges stay sharp."""
    if stride == 1:
        return depth
    left, right, above, below = neighbours(depth, ADJACENT)
    down, across = minmod(depth - above, below - depth), minmod(depth - left, right - depth)
    offsets = [(pixel + 0.5) / stride - 0.5 for pixel in range(stride)]
    planes = [depth + row * down + column * across for row in offsets for column in offsets]
    return F.pixel_shuffle(torch.cat(planes, 1), stride)[..., :height, :width]


def _inverse(depth: Tensor) -> Tensor:
    return torch.where(depth > 0, 1 / depth, 0.0)


def minmod(before: Tensor, after: Tensor) -> Tensor:
    """The slope nearer to zero, and zero where the two disagree in sign."""
    return torch.minimum(torch.maximum(before, after.clamp(max=0)), after.clamp(min=0))
