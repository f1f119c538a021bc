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
GRID = -1  # its level in a pyramid, where level 0 is half its size
_BAND_PIXELS = 3840 * 2160
_FAR = 1e35  # beyond any distance
Offsets = Sequence[tuple[int, int]]
ADJACENT = [(0, -1), (0, 1), (-1, 0), (1, 0)]


def grid_stride(height: int, width: int, max_cells: int = MAX_CELLS) -> int:
    """How many pixels a cell spans in each direction."""
    return math.ceil(max(math.sqrt(height * width / max_cells), height / MAX_SIDE, width / MAX_SIDE))


def band_height(width: int, stride: int) -> int:
    """In cells. A huge frame is reduced and expanded band by band, so that memory holds only one as float32."""
    return max(_BAND_PIXELS // (width * stride), 1)


def joined(bands: Sequence[Tensor]) -> Tensor:
    return torch.cat(list(bands), -2) if len(bands) > 1 else bands[0]


def size_of(image: Tensor) -> tuple[int, int]:
    """Height and width as plain numbers. A tracer would otherwise record all arithmetic on them, and compile slowly."""
    return int(image.shape[-2]), int(image.shape[-1])


def cropped(image: Tensor, size: tuple[int, int]) -> Tensor:
    return image if size_of(image) == size else image[..., : size[0], : size[1]]


def doubled(image: Tensor, like: Tensor) -> Tensor:
    """Each cell four times, cut to the size of `like`. Faster than interpolating, for few planes."""
    return unfold_cells(image[:, :, None].expand(-1, -1, 4, -1, -1).flatten(1, 2), like)


def nearest_readings(pixels: Tensor) -> Tensor:
    """Of each folded cell: thin obstacles survive, and no two surfaces are averaged."""
    nearest = torch.where(pixels > 0, pixels, _FAR).amin(1, keepdim=True)
    return torch.where(nearest < _FAR, nearest, 0.0)


def reduce_depth(depth: Tensor, stride: int) -> Tensor:
    """From HxW distances to the grid's."""
    return nearest_readings(fold_cells(depth[None, None], stride)[:, 0])[0, 0]


def reduce_colour(rgb: Tensor, stride: int) -> Tensor:
    """The mean of each cell, from HxWx3 bytes to 1x3 planes. A matrix product does it faster than pooling."""
    if rgb.shape[0] % stride or rgb.shape[1] % stride:
        rgb = torch.cat([rgb, *[rgb[-1:]] * int(-rgb.shape[0] % stride)], 0)
        rgb = torch.cat([rgb, *[rgb[:, -1:]] * int(-rgb.shape[1] % stride)], 1)
    height, width = int(rgb.shape[0]) // stride, int(rgb.shape[1]) // stride
    rows = reduce(torch.add, [row.float() for row in rgb.reshape(height, -1).chunk(stride, 1)])
    mean = torch.eye(3, device=rgb.device).repeat(1, stride) / stride**2
    return (mean @ rows.reshape(-1, 3 * stride).t()).reshape(1, 3, height, width)


def neighbours(image: Tensor, offsets: Offsets) -> list[Tensor]:
    """The image shifted by each offset, with its border repeated."""
    height, width = size_of(image)
    reach = max(max(abs(dy), abs(dx)) for dy, dx in offsets)
    padded = F.pad(image, (reach,) * 4, mode="replicate")
    rows = {dy: padded.narrow(-2, reach + dy, height) for dy in dict(offsets)}
    return [rows[dy].narrow(-1, reach + dx, width) for dy, dx in offsets]


def fold_cells(image: Tensor, size: int = 2) -> Tensor:
    """BxCxHxW to BxCx(size²) smaller planes, one for each place in a block. Zeros fill up the last blocks."""
    height, width = size_of(image)
    if height % size or width % size:
        image = F.pad(image, (0, -width % size, 0, -height % size))
    return F.pixel_unshuffle(image, size).unflatten(1, (-1, size**2))


def block_means(folded: Tensor) -> Tensor:
    """Faster than a mean over the third of five axes."""
    return folded.flatten(3).mean(2).unflatten(2, size_of(folded))


def unfold_cells(planes: Tensor, like: Tensor) -> Tensor:
    """Four planes to one of twice the size, cut to the size of `like`."""
    return cropped(F.pixel_shuffle(planes, 2), size_of(like))


def as_planes(depth: Tensor) -> Tensor:
    """Each cell's depth, and its slopes down and across: the gentler of two finite differences, so edges stay sharp."""
    left, right, above, below = neighbours(depth, ADJACENT)
    return torch.cat([depth, minmod(depth - above, below - depth), minmod(depth - left, right - depth)], 1)


def expand_planes(planes: Tensor, stride: int, size: tuple[int, int]) -> Tensor:
    """To the HxW depth of the pixels."""
    down = ((torch.arange(stride, device=planes.device) + 0.5) / stride - 0.5).expand(stride, -1).t()
    places = torch.stack([torch.ones_like(down), down, down.t()], 2).flatten(0, 1)
    pixels = (places @ planes.flatten(2)).unflatten(2, size_of(planes))
    return cropped(F.pixel_shuffle(pixels, stride), size).squeeze(1).squeeze(0)


def minmod(before: Tensor, after: Tensor) -> Tensor:
    """The slope nearer to zero, and zero where the two disagree in sign."""
    return torch.minimum(torch.maximum(before, after.clamp(max=0)), after.clamp(min=0))
