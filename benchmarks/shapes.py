"""Generated tests, at 640x480: a hole along a sharp edge, a cable that is measured in part, and holes in a floor."""

from collections.abc import Iterator

import numpy as np

from dcnlar_ros.evaluation.protocols import Trial, real_holes
from dcnlar_ros.synthetic.textures import smooth_noise

NEAR, FAR = 1000, 3000


def _scenes() -> Iterator[tuple[np.random.Generator, np.ndarray, np.ndarray]]:
    """Each pixel's distance across and along a line through the frame."""
    rows, columns = np.indices((480, 640))
    for seed in range(20):
        rng = np.random.default_rng([7, seed])
        angle, (y, x) = rng.uniform(0, np.pi), rng.uniform(0.3, 0.7, 2) * rows.shape
        across, along = (np.cos(a) * (columns - x) + np.sin(a) * (rows - y) for a in (angle, angle + np.pi / 2))
        yield rng, across, along


def _trial(rng: np.random.Generator, is_near: np.ndarray, hole: np.ndarray) -> Trial:
    """Both surfaces have a random colour, and some texture."""
    colours = rng.uniform(30, 225, (2, 3))[is_near.astype(int)]
    rgb = colours + 8 * smooth_noise(rng, is_near.shape, 12)[..., None] + rng.normal(0, 2, colours.shape)
    truth = np.where(is_near, NEAR, FAR).astype(np.uint16)
    return real_holes(truth * ~hole, rgb.clip(0, 255).astype(np.uint8), truth)


def edges() -> Iterator[Trial]:
    """The hole is 10 px wide, and the edge lies anywhere in it."""
    for rng, across, _ in _scenes():
        yield _trial(rng, across > rng.uniform(-5, 5), np.abs(across) < 5)


def cables() -> Iterator[Trial]:
    """It is 6 px wide. Stretches of 10 to 30 px are measured, with gaps twice as long."""
    for rng, across, along in _scenes():
        cable = np.abs(across + 30 * np.sin(along / 150)) < 3
        yield _trial(rng, cable, cable & (along / rng.uniform(10, 30) % 3 > 1))


def floors(height: float) -> Iterator[Trial]:
    """From that many metres up, at any pitch, with a wall 3 to 7 m ahead. In a third of them the holes glare."""
    down = np.tile((np.arange(480)[:, None] - 240) / 520, 640)
    for seed in range(45):
        rng = np.random.default_rng([8, seed])
        pitch = rng.uniform(0, 0.8)
        to_floor = height / np.maximum(down * np.cos(pitch) + np.sin(pitch), 1e-3)
        to_wall = rng.uniform(3, 7) / (np.cos(pitch) - down * np.sin(pitch))
        truth, is_floor = np.minimum(to_floor, to_wall).astype(np.float32), to_floor < to_wall
        hole = smooth_noise(rng, down.shape, rng.uniform(5, 50)) > rng.uniform(0.5, 1.5)
        rgb = rng.uniform(70, 220, (2, 3))[is_floor.astype(int)] + 3 * smooth_noise(rng, down.shape, 8)[..., None]
        rgb[hole & (seed % 3 == 0)] = 245
        depth = truth * (1 + 0.003 * smooth_noise(rng, down.shape, 3)) * ~hole
        yield Trial(depth, (rgb + rng.normal(0, 2, rgb.shape)).clip(0, 255).astype(np.uint8), truth, hole & is_floor)
