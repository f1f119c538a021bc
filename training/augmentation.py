"""Random changes that make many examples of one frame."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from training.data import Frame


def warped(rng: Generator, frame: Frame, size: tuple[int, int], scale: float = 1.0) -> Frame:
    """A crop, zoomed to about `scale` and turned a little."""
    full, crop = np.array(frame.depth.shape[::-1]), np.array(size[::-1])
    zoom = max(scale * np.exp(rng.uniform(-0.25, 0.3)), *(crop / full))
    slack = (full - crop / zoom) / 2
    centre = (full - 1) / 2 + slack * rng.uniform(-1.3, 1.3, 2).clip(-1, 1)
    warp = cv2.getRotationMatrix2D(tuple(centre), rng.normal(0, 3), zoom)
    warp[:, 2] += (crop - 1) / 2 - centre

    def moved(image: np.ndarray, flags: int) -> np.ndarray:
        return cv2.warpAffine(image, warp, size[::-1], flags=flags, borderMode=cv2.BORDER_REFLECT)

    has_colour = None if frame.has_colour is None else moved(frame.has_colour.view(np.uint8), cv2.INTER_NEAREST)
    return Frame(moved(frame.rgb, cv2.INTER_LINEAR), moved(frame.depth, cv2.INTER_NEAREST), has_colour)


def shifted(rng: Generator, rgb: np.ndarray) -> np.ndarray:
    """Calibration and timing leave colour a little off."""
    shift = np.column_stack([np.eye(2), rng.normal(0, rng.uniform(0.5, 3), 2)])
    return cv2.warpAffine(rgb, shift, rgb.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def window(rng: Generator, shape: tuple[int, ...], size: tuple[int, ...]) -> tuple[slice, ...]:
    """A random crop, which often touches the border: that is where the widest holes are."""
    starts = [int((whole - part) * np.clip(rng.uniform(-0.15, 1.15), 0, 1)) for whole, part in zip(shape, size)]
    return tuple(slice(start, start + part) for start, part in zip(starts, size))


def recolour(rng: Generator, rgb: np.ndarray) -> np.ndarray:
    levels = (np.arange(256) / 255)[:, None, None] ** np.exp(rng.normal(0, 0.2))
    gains = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.07, 3))
    exposure = rng.choice([1, rng.uniform(0.03, 0.3), rng.uniform(1.5, 6)], p=[0.9, 0.06, 0.04])
    rgb = cv2.LUT(rgb, (255 * levels * gains * exposure).clip(0, 255).astype(np.uint8))
    if rng.random() < 0.15:
        rgb = cv2.GaussianBlur(rgb, (5, 5), rng.uniform(0.4, 1.2))
    if rng.random() < 0.4:
        noise = rng.integers(0, rng.integers(2, 12), rgb.shape, np.uint8)
        rgb = cv2.add(rgb, noise)
    if rng.random() < 0.06:
        rgb = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return rgb


def colour_coverage(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Colour is sometimes missing, or narrower than the depth camera's view."""
    draw = rng.random()
    covered = np.full(shape, draw > 0.09, np.uint8)
    if draw < 0.06:
        covered[window(rng, shape, tuple(int(length * rng.uniform(0.5, 1)) for length in shape))] = 1
    return covered
