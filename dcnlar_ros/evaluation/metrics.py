"""Error figures for one frame. Average them over frames to score a set."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from dcnlar_ros.models.network import TOLERANCE


class Errors(NamedTuple):
    mae: float  # in the unit of the depth
    rmse: float
    rel: float
    delta1: float  # the share within a factor of 1.25 of the truth; then 1.25^2 and 1.25^3
    delta2: float
    delta3: float
    bad: float  # the share more than 5% off


def is_right(estimate: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.abs(estimate.astype(float) - truth) <= TOLERANCE * truth


def errors(estimate: np.ndarray, truth: np.ndarray) -> Errors:
    """Of the pixels to score, given as two flat arrays."""
    estimate, truth = estimate.astype(float), truth.astype(float)
    error = np.abs(estimate - truth)
    within = [(estimate < factor * truth) & (truth < factor * estimate) for factor in 1.25 ** np.arange(1, 4)]
    figures = [error.mean(), np.sqrt((error**2).mean()), (error / truth).mean(), *map(np.mean, within)]
    return Errors._make(map(float, [*figures, 1 - is_right(estimate, truth).mean()]))


def flying_pixels(estimate: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Wrong estimates that hang between two surfaces, of those within 4 pixels, and touch neither."""
    window, truth = np.ones((9, 9), np.uint8), truth.astype(np.float32)
    near, far = cv2.erode(np.where(truth > 0, truth, np.float32(1e30)), window), cv2.dilate(truth, window)
    between = ((1 + TOLERANCE) * near < estimate) & (estimate < (1 - TOLERANCE) * far)
    return between & ~is_right(estimate, truth)


def flicker(error: np.ndarray, previous: np.ndarray) -> float:
    """The mean change of the relative error, where two consecutive frames have one (is not NaN).

    A change in the scene is no flicker as long as the estimate follows it.
    """
    change = np.abs(error - previous) if error.shape == previous.shape else np.zeros(0)
    change = change[~np.isnan(change)]
    return float(change.mean()) if change.size else np.nan
