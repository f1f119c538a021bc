"""A method on whole frames, as one torch module whose shapes depend on the frame's size alone."""

from __future__ import annotations

from contextlib import nullcontext

import torch
from torch import Tensor, nn

from dcnlar_ros.models import grid
from dcnlar_ros.models.doubt import DOUBTFUL, doubt, unsupported
from dcnlar_ros.models.edges import snapped
from dcnlar_ros.models.evidence import gather_evidence
from dcnlar_ros.models.method import Method, guide

SUREST_ESTIMATE = 254 / 255  # only a reading is certain, even after rounding to a byte


class FrameModel(nn.Module):
    def __init__(self, method: Method, stride: int, half: bool = False) -> None:
        """`half` is for the network alone: it cannot hold 2049 mm. It is bfloat16, since features overflow float16."""
        super().__init__()
        self.method, self.stride, self._half = method.eval(), stride, half

    def cells(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(-(-side // self.stride) for side in shape)

    def guide_shapes(self, shape: tuple[int, ...]) -> list[tuple[int, ...]]:
        return [(*shape, 3), self.cells(shape)] if self.method.uses_colour else []

    def blank_inputs(self, shape: tuple[int, ...]) -> tuple[Tensor, ...]:
        return torch.ones(shape), *(torch.zeros(each, dtype=torch.uint8) for each in self.guide_shapes(shape))

    def forward(self, readings: Tensor, *guides: Tensor) -> tuple[Tensor, Tensor]:
        """HxW float32 depth with 0 in holes, to an HxW estimate and the confidence of each cell.

        A method that uses colour also takes HxWx3 bytes, and a byte for each cell that is 1 where those are real.
        """
        stride, colour = self.stride, None
        if guides:
            rgb, has_colour = guides
            colour = guide(grid.reduce_colour(rgb, stride), has_colour[None, None].float())
        evidence = gather_evidence(grid.reduce_depth(readings[None, None], stride))
        # A CUDA graph must not replay a cast that was cached outside it.
        with torch.autocast(readings.device.type, torch.bfloat16, cache_enabled=False) if self._half else nullcontext():
            x, certainty = self.method(evidence, colour)
        estimate = (x + evidence.centre).clamp(-80, 80).exp()
        steps, is_unsupported = grid.Steps.of(estimate), unsupported(evidence.measured)
        most = torch.where(doubt(estimate, steps, is_unsupported, colour), DOUBTFUL, SUREST_ESTIMATE)
        # Far from readings, the place of an edge is so unsure that a ramp is the smaller error.
        estimate = snapped(estimate, steps, ~is_unsupported)
        confidence = torch.minimum(self.method.confidence(certainty), most)
        return grid.expand_depth(estimate, grid.Steps.of(estimate), stride, *readings.shape).squeeze(1).squeeze(
            0
        ), confidence[0, 0]
