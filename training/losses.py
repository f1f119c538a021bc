"""What training minimises."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dcnlar_ros.models.backbone import Backbone
from dcnlar_ros.models.network import TOLERANCE, Network, Prediction
from dcnlar_ros.models.preprocess import normalise_colour, preprocess
from dcnlar_ros.models.sbi import split_bregman
from dcnlar_ros.models.sbi_paper import MAX_SIGMA, PaperPrior, span_of
from training.batch import Batch

CONFIDENCE_WEIGHT = 0.08
OUTLIER_WEIGHT = 0.3
STAGE_WEIGHT = 0.15  # of all the stages together, beside 1 for the final estimate
_CONCAVE_WEIGHT = 0.06
_SQUARED_WEIGHT = 1.5  # of the L2 term, in the tasks that are scored by RMSE
_SQUARED_TASK_WEIGHT = 1.3
_FARTHEST_WEIGHED = 3.0  # times the mean depth; up to there, the L2 term grows with depth as metres do
_LEAST_HOLES = 0.1  # the share of its cells below which an example counts for less
_ERROR_FLOOR, _SQUARED_FLOOR = 3e-3, 1e-4  # keep the slope of a root finite
_MAX_LOG_MILLIMETRES = 12.0
_DENOISING_WEIGHT, _RMSE_FLOOR = 0.2, 2e-3
_SIGMA_FLOOR = 0.01  # or the faintest noise would outweigh all other


class Objective(nn.Module):
    """A network and its loss as one module, which is what DistributedDataParallel must wrap."""

    def __init__(
        self, network: Network, loss: Callable[[Network, Batch], Tensor], bf16: bool, backbone: Backbone | None = None
    ) -> None:
        super().__init__()
        self.network, self._loss, self._bf16, self._backbone = network, loss, bf16, backbone

    def forward(self, batch: Batch) -> Tensor:
        with torch.autocast(batch.depth.device.type, torch.bfloat16, enabled=self._bf16):
            if self._backbone and batch.semantics is None:
                batch = batch._replace(semantics=self._backbone(batch.rgb * batch.has_colour))
            return self._loss(self.network, batch)


def overall_loss(error: Tensor, gradient_weight: float = 1.0) -> Tensor:
    """Eq. 18 of the DC-NLAR paper, of the prediction less the truth."""
    return error.abs().mean() + error.square().mean() + gradient_weight * gradient_loss(error)


def gradient_loss(error: Tensor) -> Tensor:
    """Eq. 19: finite differences along x, along y and along the diagonal."""
    diagonal = error[..., 1:, 1:] - error[..., :-1, :-1]
    return error.diff(dim=-1).abs().mean() + error.diff(dim=-2).abs().mean() + diagonal.abs().mean()


def paper_loss(network: Network, batch: Batch, gradient_weight: float = 1.0) -> Tensor:
    """Eq. 18 in metres, on the final estimate and on each stage's (section 3.4), and the loss of the two logits."""
    prediction, centre = _predict(network, batch)

    def loss(x: Tensor) -> Tensor:
        millimetres = (x + centre).clamp(max=_MAX_LOG_MILLIMETRES).exp()
        return overall_loss((millimetres - _sampled_like(x, batch.truth)) / 1000, gradient_weight)

    return _with_stages(loss, prediction) + _logit_loss(prediction, batch.truth.log() - centre, batch).mean()


def completion_loss(network: Network, batch: Batch) -> Tensor:
    """In log depth, L1 and L2 for tasks scored by RMSE and a concave loss for the rest; and that of the two logits."""
    prediction, centre = _predict(network, batch)
    truth, weight = batch.truth.log() - centre, _per_example(batch.weight)
    metric_scale = truth.exp().clamp(max=_FARTHEST_WEIGHED)

    def loss(x: Tensor) -> Tensor:
        error, cells = (x - _sampled_like(x, truth)).abs(), _sampled_like(x, weight)
        # A concave loss makes the network choose a surface where it would otherwise hedge between two.
        concave = error / 2 + _CONCAVE_WEIGHT * (error / TOLERANCE).log1p()
        l1 = _mean(cells * torch.where(batch.squared > 0, error, concave))
        l2 = (_mean(cells * (error * _sampled_like(x, metric_scale)) ** 2) + _SQUARED_FLOOR).sqrt()
        # The root keeps hopeless examples from drowning out those where precision is to be had.
        return (l1 + _SQUARED_WEIGHT * batch.squared * l2 + _ERROR_FLOOR).sqrt() * _SQUARED_TASK_WEIGHT**batch.squared

    return (_with_stages(loss, prediction) + _logit_loss(prediction, truth, batch)).mean()


def denoising_loss(network: Network, batch: Batch) -> Tensor:
    """Section 3.2.4 of the SBI paper: remove Gaussian noise of level 0 to 30 on an 8-bit scale."""
    (clean,) = _as_part_of_a_frame(batch.truth.log())
    sigma = torch.empty_like(batch.squared).uniform_(1e-3, MAX_SIGMA)
    denoised = network.get_submodule("body.denoiser")(clean + sigma * torch.randn_like(clean), sigma)
    return (((denoised - clean) / (sigma + _SIGMA_FLOOR)) ** 2).mean()


def inpainting_loss(network: Network, batch: Batch) -> Tensor:
    """The RMSE after the whole loop of SBI's `paper`. A little of the loss above keeps its denoiser a Gaussian one."""
    prior, inputs = cast(PaperPrior, network.body), preprocess(batch.depth)
    clean, y = _as_part_of_a_frame(batch.truth.log(), inputs.prefill + inputs.centre)
    u, _ = split_bregman(prior.iterations, *prior.begin_at(y, inputs))
    rmse = (_mean(batch.weight * (u - clean) ** 2) + _RMSE_FLOOR**2).sqrt().mean()
    return rmse / MAX_SIGMA + _DENOISING_WEIGHT * denoising_loss(network, batch)


def _as_part_of_a_frame(truth: Tensor, *others: Tensor) -> list[Tensor]:
    """Scales patches of log depth to a random part of a frame's range, which is 1."""
    mean = _mean(truth)
    scale = torch.empty_like(mean).uniform_(0.2, 1) / span_of(truth).clamp(min=0.3)
    offset = torch.empty_like(mean).uniform_(-0.4, 0.4)
    return [(each - mean) * scale + offset for each in (truth, *others)]


def _predict(network: Network, batch: Batch) -> tuple[Prediction, Tensor]:
    """Also the mean log depth that normalised it."""
    with torch.autocast(batch.depth.device.type, enabled=False):
        colour = normalise_colour(batch.rgb, batch.has_colour) if network.config.uses_colour else None
        inputs = preprocess(batch.depth, colour, network.config.coarse_prefill)._replace(semantics=batch.semantics)
    return network(inputs), inputs.centre


def _with_stages(loss: Callable[[Tensor], Tensor], prediction: Prediction) -> Tensor:
    share = STAGE_WEIGHT / max(len(prediction.stages), 1)
    return sum((share * loss(x) for x in prediction.stages), loss(prediction.x))


def _logit_loss(prediction: Prediction, truth: Tensor, batch: Batch) -> Tensor:
    """The cross-entropy of the confidence and of the judgement of readings."""
    cross_entropy = partial(F.binary_cross_entropy_with_logits, reduction="none")
    is_right = (prediction.x.detach() - truth).expm1().abs() <= TOLERANCE
    confidence = _per_example(batch.confidence_weight) * cross_entropy(prediction.confidence_logit, is_right.float())
    outlier = batch.outlier_weight * cross_entropy(prediction.outlier_logit, batch.outliers)
    return _mean(CONFIDENCE_WEIGHT * confidence + OUTLIER_WEIGHT * outlier)


def _per_example(weight: Tensor) -> Tensor:
    """Scores are taken per image, but one with a handful of holes should not shout."""
    return weight / _mean(weight).clamp(min=_LEAST_HOLES)


def _mean(values: Tensor) -> Tensor:
    return values.mean((2, 3), keepdim=True)


def _sampled_like(x: Tensor, image: Tensor) -> Tensor:
    """Where the pyramid's level of `x` has its cells."""
    while image.shape[2:] != x.shape[2:]:
        image = image[..., ::2, ::2]
    return image


LOSSES = {
    "completion": completion_loss,
    "denoising": denoising_loss,
    "inpainting": inpainting_loss,
    "paper": paper_loss,
    "paper-without-gradient": partial(paper_loss, gradient_weight=0),
}
