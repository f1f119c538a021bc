"""A whole frame through a network, as one torch module. Every runtime and the export run this and nothing else."""

from __future__ import annotations

from contextlib import nullcontext

import torch
from torch import Tensor, nn

from dcnlar_ros.depth import distances, merge
from dcnlar_ros.models import grid
from dcnlar_ros.models.grid import FiniteDifferences
from dcnlar_ros.models.guard import DOUBTFUL, doubt, unsupported
from dcnlar_ros.models.network import Network
from dcnlar_ros.models.postprocess import snap_flying_pixels
from dcnlar_ros.models.preprocess import normalise_colour, preprocess

MAX_CONFIDENCE = 254 / 255  # only a reading is certain, even after rounding to a byte


class FrameModel(nn.Module):
    """Its shapes and its steps depend on the size and type of the frame alone."""

    def __init__(self, network: Network, half: bool = False) -> None:
        """`half` is for the network alone: it cannot hold 2049 mm. It is bfloat16, since features overflow float16."""
        super().__init__()
        self.network, self._half = network.eval(), half

    def stride(self, shape: tuple[int, ...]) -> int:
        return grid.grid_stride(int(shape[0]), int(shape[1]), self.network.config.max_cells)

    def forward(self, depth: Tensor, rgb: Tensor | None = None, has_colour: Tensor | None = None) -> dict[str, Tensor]:
        """From HxW depth, as `depth.py` has it, to dense depth and the confidence of each cell of the grid.

        A network that uses colour also takes HxWx3 bytes, and a byte for each cell that is 1 where those are real.
        """
        stride, colour = self.stride(depth.shape), None
        if rgb is not None and has_colour is not None:
            colour = normalise_colour(grid.reduce_colour(rgb, stride), has_colour[None, None].float())
        inputs = preprocess(grid.reduce_depth(distances(depth)[None, None], stride), colour)
        # A CUDA graph must not replay a cast that was cached outside it.
        with torch.autocast(depth.device.type, torch.bfloat16, cache_enabled=False) if self._half else nullcontext():
            prediction = self.network(inputs)
        estimate = (prediction.x + inputs.centre).clamp(-80, 80).exp()
        differences, is_unsupported = FiniteDifferences.of(estimate), unsupported(inputs.mask)
        most = torch.where(doubt(estimate, differences, is_unsupported, colour), DOUBTFUL, MAX_CONFIDENCE)
        # Far from readings, the place of an edge is so unsure that a ramp is the smaller error.
        estimate = snap_flying_pixels(estimate, differences, ~is_unsupported)
        confidence = torch.minimum(self.network.confidence(prediction.confidence_logit), most)
        estimate = grid.expand_depth(estimate, FiniteDifferences.of(estimate), stride, *depth.shape)
        return {"dense": merge(depth, estimate.squeeze(1).squeeze(0)), "confidence": confidence[0, 0]}
