"""A whole frame through a network, as one torch module. Every runtime and the export run this and nothing else."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from dcnlar_ros.depth import distances, is_hole, merge
from dcnlar_ros.models import grid
from dcnlar_ros.models.backbone import Backbone
from dcnlar_ros.models.guard import find_support
from dcnlar_ros.models.network import Network
from dcnlar_ros.models.postprocess import postprocess, step_on_pixels
from dcnlar_ros.models.preprocess import normalise_colour, preprocess

# How much a reading that is kept, but may be wrong, counts against the estimates beside it. Over 95% of what DC-NLAR
# `lite` then trusts is right on each validation set. SBI judges readings less well, and gains little from yet more.
_SUSPICION = {"dcnlar": 0.2, "sbi": 0.6}


class FrameModel(nn.Module):
    """Its shapes and its steps depend on the size and type of the frame alone."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network.eval()
        self.backbone = Backbone() if network.config.backbone else None
        self.outlier_threshold = float(network.outlier_threshold)

    def stride(self, shape: tuple[int, ...]) -> int:
        return grid.grid_stride(int(shape[0]), int(shape[1]), self.network.config.max_cells)

    def forward(self, depth: Tensor, rgb: Tensor | None = None, has_colour: Tensor | None = None) -> dict[str, Tensor]:
        """From HxW depth, as `depth.py` has it, to dense depth, and two probabilities for each cell of the grid.

        A network that uses colour also takes HxWx3 bytes, and a byte for each cell that is 1 where those are real.
        """
        stride, network = self.stride(depth.shape), self.network
        band = grid.band_height(int(depth.shape[1]), stride)
        bands = depth.split(band * stride)
        nearest, coverage = map(grid.joined, zip(*(_reduced(each, stride) for each in bands)))
        cell_rgb = colour = None
        if rgb is not None and has_colour is not None:
            is_real = has_colour[None, None].float()
            cell_rgb = grid.joined([grid.reduce_colour(each, stride) for each in rgb.split(band * stride)]) * is_real
            colour = normalise_colour(cell_rgb, is_real)
        inputs = preprocess(nearest, colour, network.config.coarse_prefill)
        prediction = network(inputs._replace(semantics=self.backbone(cell_rgb)) if self.backbone else inputs)

        outlier = prediction.outlier_logit.sigmoid() * inputs.mask
        suspicion = _SUSPICION[network.config.method] * outlier
        doubt = torch.where((coverage < 0) | (outlier > self.outlier_threshold), 1.0, suspicion)
        support = find_support(prediction.x, inputs.prefill, coverage, doubt, cell_rgb)
        estimate = (prediction.x + inputs.centre).clamp(-80, 80).exp()
        confidence = network.confidence(prediction.confidence_logit)
        estimate, confidence = postprocess(estimate, confidence, support, network.config.snaps)
        planes = grid.as_planes(estimate).split(band, 2)
        dense = grid.joined([self._filled(*each, stride) for each in zip(bands, planes)])
        # It is finite only if the whole prediction is, which clamps and whole numbers would hide.
        checksum = (prediction.x + prediction.confidence_logit + prediction.outlier_logit).flatten(1).sum(1)
        return {"dense": dense, "confidence": confidence[0, 0], "outlier": outlier[0, 0], "checksum": checksum}

    def _filled(self, depth: Tensor, planes: Tensor, stride: int) -> Tensor:
        estimate = grid.expand_planes(planes, stride, grid.size_of(depth))
        if self.network.config.pixel_step and stride == 2:  # on larger frames it would take a quarter of the time
            estimate = step_on_pixels(distances(depth), estimate)
        return merge(depth, estimate)


def _reduced(depth: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """Each cell's nearest reading, and the share of it that is measured: negative if any is too near or too far."""
    pixels = grid.fold_cells(depth[None, None], stride)[:, 0]
    readings = distances(pixels)
    counts = torch.where(readings > 0, 1.0, torch.where(is_hole(pixels), 0.0, -float(stride**2)))
    return grid.nearest_readings(readings), counts.mean(1, keepdim=True)
