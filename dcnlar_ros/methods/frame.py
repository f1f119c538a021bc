"""A method on whole frames, as one torch module whose shapes depend on the frame's size alone."""

from __future__ import annotations

from torch import Tensor, nn

from dcnlar_ros.methods import grid
from dcnlar_ros.methods.evidence import gather_evidence
from dcnlar_ros.methods.method import Method, guide


class FrameModel(nn.Module):
    def __init__(self, method: Method) -> None:
        super().__init__()
        self.method = method

    def forward(self, readings: Tensor, rgb: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """HxW float32 depth with 0 in holes, and HxWx3 bytes, to an estimate and its confidence."""
        height, width = readings.shape
        stride = grid.grid_stride(height, width, self.method.max_cells)
        depth = grid.reduce_depth(readings[None, None], stride)
        if rgb is None:
            colour = depth.new_zeros(1, 4, *depth.shape[2:])
        else:
            colour = guide(grid.reduce_mean(rgb[None].permute(0, 3, 1, 2).contiguous(), stride), depth.new_ones(1))
        evidence = gather_evidence(depth)
        x, certainty = self.method(evidence, colour)
        estimate = grid.expand_depth((x + evidence.centre).clamp(-80, 80).exp(), stride, height, width)
        confidence = grid.expand_values(self.method.confidence(certainty), stride, height, width)
        return estimate[0, 0], confidence[0, 0]
