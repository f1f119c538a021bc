"""What training minimises."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dcnlar_ros.models.network import TOLERANCE, Network
from dcnlar_ros.models.preprocess import normalise_colour, preprocess
from dcnlar_ros.models.sbi_paper import MAX_SIGMA, span_of
from training.examples import Batch

CONFIDENCE_WEIGHT = 0.06


class Objective(nn.Module):
    """A network and its loss as one module, which is what DistributedDataParallel must wrap."""

    def __init__(self, network: Network, loss: Callable[[Network, Batch], Tensor], bf16: bool) -> None:
        super().__init__()
        self.network, self._loss, self._bf16 = network, loss, bf16

    def forward(self, batch: Batch) -> Tensor:
        with torch.autocast(batch.depth.device.type, torch.bfloat16, enabled=self._bf16):
            return self._loss(self.network, batch)


def paper_loss(network: Network, batch: Batch, gradient_weight: float = 1.0) -> Tensor:
    """Eq. 18 and 19 of the DC-NLAR paper, in metres, plus the confidence's log loss."""
    x, cross_entropy, centre = _estimate(network, batch)
    error = ((x + centre).clamp(max=12).exp() - batch.truth) / 1000
    steps = [
        error.diff(dim=3),
        error.diff(dim=2),
        error[..., 1:, 1:] - error[..., :-1, :-1],
    ]
    gradient = sum(step.abs().mean() for step in steps)
    return (
        error.abs().mean()
        + error.square().mean()
        + gradient_weight * gradient
        + CONFIDENCE_WEIGHT * cross_entropy.mean()
    )


def completion_loss(network: Network, batch: Batch) -> Tensor:
    """In log depth, L1 and L2 for tasks scored by RMSE and a concave loss for the rest; plus the confidence's."""
    x, cross_entropy, centre = _estimate(network, batch)
    truth = batch.truth.log() - centre
    error = x - truth

    # Scores are taken per image, but one with a handful of holes should not shout.
    weight = batch.weight / batch.weight.mean((2, 3), keepdim=True).clamp(min=0.1)

    def mean(values: Tensor) -> Tensor:
        return (weight * values).mean((2, 3), keepdim=True)

    # A concave loss makes the network choose a surface where it would otherwise hedge between two.
    l1 = mean(torch.where(batch.squared > 0, error.abs(), error.abs() / 2 + 0.06 * (error.abs() / TOLERANCE).log1p()))
    l2 = (mean((error * truth.exp().clamp(max=3)) ** 2) + 1e-4).sqrt()
    # The root keeps hopeless examples from drowning out those where precision is to be had.
    depth_loss = (l1 + 1.5 * batch.squared * l2 + 0.003).sqrt() * (1 + 0.3 * batch.squared)
    return (depth_loss + CONFIDENCE_WEIGHT * mean(cross_entropy)).mean()


def denoising_loss(network: Network, batch: Batch) -> Tensor:
    """Section 3.2.4 of the SBI paper: remove Gaussian noise of level 0 to 30 on an 8-bit scale."""
    clean = batch.truth.log()
    clean = clean - clean.mean((2, 3), keepdim=True)
    # A patch covers a random part of its frame's range.
    clean = clean / span_of(clean).clamp(min=0.3) * torch.empty_like(batch.squared).uniform_(0.2, 1)
    clean = clean + torch.empty_like(batch.squared).uniform_(-0.4, 0.4)
    sigma = torch.empty_like(batch.squared).uniform_(1e-3, MAX_SIGMA)
    denoised = network.get_submodule("body.denoiser")(clean + sigma * torch.randn_like(clean), sigma)
    return (((denoised - clean) / (sigma + 0.01)) ** 2).mean()


def _estimate(network: Network, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    """Normalised depth, the log loss of its confidence, and the mean log depth that normalised it."""
    with torch.autocast(batch.depth.device.type, enabled=False):
        colour = normalise_colour(batch.rgb, batch.has_colour) if network.config.uses_colour else None
        inputs = preprocess(batch.depth, colour)
    x, confidence_logit = network(inputs)
    right = (x.detach() + inputs.centre - batch.truth.log()).expm1().abs() <= TOLERANCE
    return x, F.binary_cross_entropy_with_logits(confidence_logit, right.float(), reduction="none"), inputs.centre


LOSSES = {
    "completion": completion_loss,
    "denoising": denoising_loss,
    "paper": paper_loss,
    "paper-without-gradient": partial(paper_loss, gradient_weight=0),
}
