"""Holes that hide something else than their surroundings: objects, openings and drops."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from dcnlar_ros.depth import nearest_fill
from dcnlar_ros.synthetic.textures import pick, smooth_noise

_STANDS_OUT = 1.06  # how much nearer than its surroundings an object is


def objects_in_front(rng: Generator, depth: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """A few of the things that stand before the surfaces around them. `scale` is the pixels in a cell."""
    nearness = cv2.medianBlur(1 / nearest_fill(depth).astype(np.float32), 5)
    behind = cv2.morphologyEx(nearness, cv2.MORPH_OPEN, _square(scale * rng.uniform(20, 80)))
    standing = ((nearness > _STANDS_OUT * behind) & (depth > 0)).view(np.uint8)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.morphologyEx(standing, cv2.MORPH_OPEN, _square(2)))
    areas = stats[:, cv2.CC_STAT_AREA]
    fitting = 1 + np.flatnonzero((areas[1:] > 30 * scale**2) & (areas[1:] < 0.2 * depth.size))
    priority = np.sqrt(areas[fitting]) * rng.random(len(fitting))
    return np.isin(labels, fitting[np.argsort(-priority)][: rng.integers(1, 5)]) & (depth > 0)


def widened(rng: Generator, mask: np.ndarray, most: float) -> np.ndarray:
    """A camera also loses a rim around what it cannot measure, which is often ragged."""
    distance = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_C if rng.random() < 0.5 else cv2.DIST_L2, 3)
    ragged = rng.choice([0, 0.4]) * smooth_noise(rng, mask.shape, rng.uniform(2, 8))
    return mask | (distance < (0.5 + rng.uniform(0, most)) * (1 + ragged))


def with_occluder(rng: Generator, rgb: np.ndarray, truth: np.ndarray, least: float = 1.5) -> tuple[np.ndarray, ...]:
    """The colour and the depth with a shape pasted in, before the scene or behind it, and where that is."""
    where = outline(rng, truth.shape, least)
    if not where.any():
        return rgb, truth, where
    near, far = np.percentile(truth[where], [2, 98])
    depth = near * rng.uniform(0.15, 0.9) if rng.random() < 0.65 else far * rng.uniform(1.15, 3)
    texture = np.roll(rgb[::-1], rng.integers(rgb.shape[1]), 1)
    paint = rng.uniform(5, 250) * np.exp(rng.normal(0, rng.choice([0.03, 0.4]), 3))
    contrast = rng.choice([0, 0.05, 0.3, 1])
    surface = cv2.convertScaleAbs(np.float32(contrast) * texture + ((1 - contrast) * paint).astype(np.float32))
    share = cv2.GaussianBlur(where.astype(np.float32), (3, 3), 0.4)
    return cv2.blendLinear(surface, rgb, share, 1 - share), np.where(where, np.float32(depth), truth), where


def with_glass(rng: Generator, rgb: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, ...]:
    """The same with a clear thing close before the scene. It glints, and its rim bends and dims the light."""
    where = outline(rng, truth.shape, least=8)
    if not where.any():
        return rgb, truth, where
    inside = cv2.distanceTransform(where.view(np.uint8), cv2.DIST_L2, 3)
    rim, ripples = where * np.exp(-inside / rng.uniform(1, 5)), smooth_noise(rng, truth.shape, rng.uniform(3, 15))
    rows, columns = np.indices(truth.shape, np.float32) + rng.uniform(0, 4) * (rim + 0.3) * ripples * where
    bent = cv2.remap(rgb, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    gain = 1 + where * (rng.normal(0, 0.05) + rng.uniform(0, 0.05) * ripples) - rng.uniform(-0.15, 0.4) * rim
    glints = where * (ripples - rng.uniform(1, 2.5)).clip(0) * 200
    depth = np.float32(np.percentile(truth[where], 10) * rng.uniform(0.75, 0.96))
    return cv2.convertScaleAbs(bent * gain[..., None] + glints[..., None]), np.where(where, depth, truth), where


def outline(rng: Generator, shape: tuple[int, ...], least: float = 1.5) -> np.ndarray:
    """From `least` cells wide to a band across the frame. It may well be cut by a border."""
    centre = tuple(rng.uniform(-0.1, 1.1, 2).clip(0, 1) * shape[::-1])
    width = np.exp(rng.uniform(np.log(least), np.log(70)))
    size = (width, width * np.exp(rng.uniform(0, pick(rng, (0.7, 4.0)))))
    box = (centre, size, pick(rng, (0.0, 90.0, rng.uniform(0, 180))))
    drawn = np.zeros(shape, np.uint8)
    if rng.random() < 0.6:
        cv2.fillConvexPoly(drawn, np.rint(cv2.boxPoints(box)).astype(np.int32), (1,))
    else:
        cv2.ellipse(drawn, box, (1,), -1)
    return drawn.view(bool)


def _square(side: float) -> np.ndarray:
    return np.ones((int(side), int(side)), np.uint8)
