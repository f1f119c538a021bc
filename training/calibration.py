"""Fits a network's confidence, and its threshold for readings, to validation frames."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dcnlar_ros.completer import Completer
from dcnlar_ros.evaluation.metrics import is_right
from dcnlar_ros.evaluation.protocols import Trial
from dcnlar_ros.models.network import Network

RIGHT_READINGS_REJECTED = 0.02  # the share of a block matcher's that the threshold gives up
# Under this calibration no confidence meets either of its caps, so each gives its raw logit back.
TRANSPARENT = (1 / 16, 2.5)


def completer_of(network: Network) -> Completer:
    """On plain torch, since compiling would take longer than scoring."""
    return Completer(network.config.method, network, network.calibration.device.type, runtime="torch")


def raw_logits(transparent_confidence: Tensor) -> Tensor:
    slope, offset = TRANSPARENT
    return (transparent_confidence.double().logit().float() - offset) / slope


def fit_platt(logits: Tensor, right: Tensor) -> Tensor:
    """The slope and offset under which the logits best predict being right."""
    calibration = torch.tensor([1.0, 0.0], requires_grad=True)
    solver = torch.optim.LBFGS([calibration], line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        solver.zero_grad()
        value = F.binary_cross_entropy_with_logits(calibration[0] * logits + calibration[1], right)
        value.backward()
        return value

    solver.step(loss)
    return calibration.detach()


def fit_outlier_threshold(network: Network, trials: Sequence[Trial]) -> float:
    """Sets it from frames whose readings have a truth. Returns the share of their wrong readings that it rejects."""
    completer, of_right, of_wrong = completer_of(network), [], []
    for trial in trials:
        cells = trial.completed_by(completer).cells
        if cells:
            outlier, right = cells.at_pixels(cells.outlier, trial.depth.shape), is_right(trial.depth, trial.truth)
            known = (trial.depth > 0) & (trial.truth > 0)
            of_right.append(outlier[known & right])
            of_wrong.append(outlier[known & ~right])
    right, wrong = np.concatenate(of_right), np.concatenate(of_wrong)
    # A network that gives all readings one score has not learned to judge them.
    threshold = np.quantile(right, 1 - RIGHT_READINGS_REJECTED) if np.ptp(right) > 1e-6 else 1.0
    network.outlier_threshold.fill_(float(threshold))
    return float(np.count_nonzero(wrong > threshold) / max(wrong.size, 1))
