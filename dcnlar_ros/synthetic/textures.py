"""Textures for generated scenes, and the smooth noise that also shapes sensor faults."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np

TILE = 256
TILES = 12
T = TypeVar("T")


def pick(rng: np.random.Generator, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], scale: float) -> np.ndarray:
    """Noise of about unit variance that changes over `scale` pixels."""
    height, width = shape[:2]
    coarse = (int(height / scale) + 2, int(width / scale) + 2, *shape[2:])
    return cv2.resize(rng.standard_normal(coarse, np.float32), (width, height), interpolation=cv2.INTER_CUBIC)


def random_atlas(rng: np.random.Generator, photos: Sequence[np.ndarray] = ()) -> np.ndarray:
    """A column of square textures, most of them taken from `photos` if there are any."""
    tiles = [
        cv2.resize(pick(rng, photos), (TILE, TILE)) if photos and rng.random() < 0.8 else _pattern(rng)
        for _ in range(TILES)
    ]
    return np.vstack(tiles).astype(np.float32)


def _pattern(rng: np.random.Generator) -> np.ndarray:
    """Two colours, as marble, patches, stripes or checks."""
    wave = np.sin(np.arange(TILE) * rng.uniform(0.05, 0.5))
    noise = smooth_noise(rng, (TILE, TILE), rng.uniform(6, 60))
    patterns = (0.5 + noise / 4, noise > 0.5, wave + noise / 4 > 0, np.outer(wave, wave) > 0)
    share = np.clip(pick(rng, patterns), 0, 1)[..., None]
    first, second = rng.uniform(20, 235, (2, 3))
    return share * first + (1 - share) * second
