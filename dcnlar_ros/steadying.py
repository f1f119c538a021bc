"""A running mean of each reading, which lets go wherever a change is more than the camera's noise."""

from __future__ import annotations

import cv2
import numpy as np

NEW_WEIGHT = 0.1  # of a new reading, where nothing moves
# A change ends the mean at this many times the frame's median change, within limits that are shares of the depth.
_PIXEL_SPREADS, _PIXEL_LIMITS = 8, (0.01, 0.045)
_PATCH_SPREADS, _PATCH_LIMITS = 6, (0.003, 0.03)
_PATCH = 5  # samples


def steadied(readings: np.ndarray, expected: np.ndarray, step: int, new_weight: float) -> np.ndarray:
    """Both images are float32, with 0 where they have nothing. `expected` is the last mean, in the present view.

    Noise and slow motion are judged from every `step`th pixel.
    """
    with np.errstate(all="ignore"):
        difference = expected - readings
        change = cv2.patchNaNs(difference / readings, 1)
        cell_depth, cell_change = readings[::step, ::step].copy(), change[::step, ::step].copy()
        is_small = np.abs(cell_change) < _PIXEL_LIMITS[1]
        sample = np.flatnonzero(is_small)[::17]
        if not sample.size:
            return readings.copy()

        # Noise cancels over a patch and motion does not, so a patch shows a slower approach than a pixel can.
        patch_change = cv2.blur(cv2.copyTo(cell_change, is_small.view(np.uint8)), (_PATCH, _PATCH))
        patch_gate = _gate(patch_change, cell_depth, sample, _PATCH_SPREADS, _PATCH_LIMITS)
        pixel_gate = _gate(cell_change, cell_depth, sample, _PIXEL_SPREADS, _PIXEL_LIMITS)
        least_weight = np.maximum(np.square(patch_change / patch_gate), np.float32(new_weight))
        least_weight, pixel_gate = (
            cv2.resize(cells, None, fx=step, fy=step)[: readings.shape[0], : readings.shape[1]]
            for cells in (least_weight, pixel_gate)
        )
        weight = np.square(np.divide(change, pixel_gate, out=change), out=change)
        np.maximum(weight, least_weight, out=weight)
        np.minimum(weight, 1, out=weight)
        difference *= np.subtract(1, weight, out=weight)
        return cv2.patchNaNs(difference, 0) + readings


def _gate(
    change: np.ndarray, depth: np.ndarray, sample: np.ndarray, spreads: float, limits: tuple[float, float]
) -> np.ndarray:
    """The change at which each cell has moved. As a share of the depth, noise grows in step with the depth."""
    changes = change.take(sample)
    spread = np.median(np.abs(changes - np.median(changes)) / depth.take(sample))
    return np.clip(depth * np.float32(spreads * spread), *limits)
