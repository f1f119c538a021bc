"""What training minimises."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

from dcnlar_ros.methods.evidence import gather_evidence
from dcnlar_ros.methods.method import TOLERANCE, Method, guide
from dcnlar_ros.methods.sbi_paper import MAX_SIGMA, span_of
from training.examples import Batch

CONFIDENCE_WEIGHT = 0.06


def completion_loss(method: Method, batch: Batch) -> Tensor:
    """L1 in log depth, plus L2 where the task is scored by RMSE, plus the confidence's log loss."""
    with torch.autocast(batch.depth.device.type, enabled=False):
        evidence = gather_evidence(batch.depth)
    x, certainty = method(evidence, guide(batch.rgb, batch.has_colour))
    truth = batch.truth.log() - evidence.centre
    error = x - truth

    # Scores are taken per image, but one with a handful of holes should not shout.
    weight = batch.weight / batch.weight.mean((2, 3), keepdim=True).clamp(min=0.1)

    def mean(values: Tensor) -> Tensor:
        return (weight * values).mean((2, 3), keepdim=True)

    l1 = mean(error.abs())
    l2 = (mean((error * truth.exp().clamp(max=3)) ** 2) + 1e-4).sqrt()
    right = (error.detach().expm1().abs() <= TOLERANCE).float()
    surprise = mean(F.binary_cross_entropy_with_logits(certainty, right, reduction="none"))
    # The root keeps hopeless examples from drowning out those where precision is to be had.
    depth_loss = (l1 + (0.05 + 1.5 * batch.squared) * l2 + 0.003).sqrt() * (1 + 0.3 * batch.squared)
    return (depth_loss + CONFIDENCE_WEIGHT * surprise).mean()


def denoising_loss(method: Method, batch: Batch) -> Tensor:
    """Section 3.2.4 of the SBI paper: remove Gaussian noise of level 0 to 30 on an 8-bit scale."""
    clean = batch.truth.log()
    clean = clean - clean.mean((2, 3), keepdim=True)
    # A patch covers a random part of its frame's range.
    clean = clean / span_of(clean).clamp(min=0.3) * torch.empty_like(batch.squared).uniform_(0.2, 1)
    clean = clean + torch.empty_like(batch.squared).uniform_(-0.4, 0.4)
    sigma = torch.empty_like(batch.squared).uniform_(1e-3, MAX_SIGMA)
    denoised = method.get_submodule("prior.denoiser")(clean + sigma * torch.randn_like(clean), sigma)
    return (((denoised - clean) / (sigma + 0.01)) ** 2).mean()


LOSSES = {"completion": completion_loss, "denoising": denoising_loss}
