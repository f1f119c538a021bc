"""How depth cameras fail, applied to exact depth. Sizes suit frames about 320 pixels wide."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from dcnlar_ros.synthetic.textures import pick, smooth_noise


def sense(rng: Generator, truth: np.ndarray, rgb: np.ndarray, solid: np.ndarray | None = None) -> np.ndarray:
    """What a random camera would measure of float32 depth `truth`: 0 where it fails."""
    depth = ragged_edges(rng, truth) if rng.random() < 0.12 else truth
    ragged = smooth_noise(rng, truth.shape, rng.uniform(2, 6))
    patches = smooth_noise(rng, truth.shape, rng.uniform(8, 50)) + rng.uniform(0, 0.3) * ragged
    holes = np.zeros(truth.shape, bool)
    if rng.random() < 0.65:
        turns = rng.choice(4, p=[0.45, 0.05, 0.4, 0.1])
        disparity = rng.uniform(3, 22) * float(np.median(depth[::8, ::8])) / depth
        holes |= np.rot90(shadows(np.rot90(disparity, turns)), -turns)
    if rng.random() < 0.7:
        holes |= _rims(rng, depth, ragged + patches)
    if rng.random() < 0.4:  # little light comes back from a surface seen at a grazing angle
        steepness = cv2.medianBlur(jumps(depth), 3) * np.exp(0.3 * patches + 0.1 * ragged)
        holes |= steepness > np.percentile(steepness[::4, ::4], rng.uniform(80, 97))
    if rng.random() < 0.5:
        holes |= patches > rng.uniform(0.7, 1.8)
    if rng.random() < 0.45:  # black things absorb the projector's light, and shiny ones glare
        grey = cv2.blur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (3, 3)) + 3 * ragged + 6 * patches
        grey *= rng.choice([1, -1], p=[0.8, 0.2])
        holes |= grey < np.percentile(grey[::4, ::4], rng.uniform(2, 18))
    if solid is not None and rng.random() < 0.4:
        holes |= (rng.random(solid.max() + 1) < 0.12)[solid] & (patches < rng.uniform(0, 2))
    if rng.random() < 0.06:  # the end of the range
        holes |= depth * (1 + 0.02 * ragged) > np.percentile(depth[::4, ::4], rng.uniform(70, 98))
    if rng.random() < 0.5:
        holes |= _margins(rng, ragged)
    return np.where(holes, np.float32(0), _noisy(rng, depth))


def with_cables(rng: Generator, depth: np.ndarray, rgb: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, ...]:
    """The three images, with cables and poles in front that the camera measures in part or not at all."""
    depth, rgb, truth = depth.copy(), rgb.copy(), truth.copy()
    for _ in range(rng.integers(1, 4)):
        heading = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)]) + np.cumsum(rng.normal(0, rng.choice([0, 0.1]), 30))
        path = np.cumsum(rng.uniform(2, 8) * np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)
        path += rng.uniform(0, truth.shape[::-1]) - path[15]
        cover = np.zeros(truth.shape, np.uint8)
        cv2.polylines(cover, [(16 * path).astype(np.int32)], False, (255,), int(rng.integers(1, 4)), cv2.LINE_AA, 4)
        cable = cover > 60
        if not cable.any():
            continue
        colour = rng.uniform(0, 255) * np.exp(rng.normal(0, rng.choice([0.05, 0.5]), 3))
        share = cover[cover > 0][:, None] / 255
        rgb[cover > 0] = (share * colour.clip(0, 255) + (1 - share) * rgb[cover > 0]).astype(np.uint8)
        sag = np.exp(rng.uniform(0, 0.05) * smooth_noise(rng, truth.shape, 80)[cable])
        truth[cable] = rng.uniform(0.3, 0.9) * np.percentile(truth[cable], 5) * sag
        seen = smooth_noise(rng, truth.shape, rng.uniform(2, 30)) > rng.choice([np.inf, *rng.uniform(-0.3, 1, 3)])
        # A cell that the cable only grazes keeps the reading of what lies behind, unless the cable has one.
        depth = np.where(cable & (seen | (cover > 220)), truth * seen, depth)
    return depth, rgb, truth


def with_patches(rng: Generator, depth: np.ndarray, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Glare, or a dark mat: holes that look like things of their own, and lie flat on their surface."""
    noise = smooth_noise(rng, depth.shape, rng.uniform(8, 40)) - rng.uniform(0.6, 1.5)
    share = (0.5 + noise * rng.choice([3, 100])).clip(0, 1)[..., None]
    shade = rng.uniform(200, 255) if rng.random() < 0.65 else rng.uniform(0, 60)
    return depth * (noise < rng.normal(0, 0.03)), (share * shade + (1 - share) * rgb).astype(np.uint8)


def false_matches(rng: Generator, depth: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Specks and small clusters at a wrong distance. Many lie where there is no true match: inside holes."""
    depth = depth.copy()
    holes = np.flatnonzero(depth == 0)
    places = pick(rng, (holes, np.arange(depth.size))) if holes.size else np.arange(depth.size)
    shared = rng.normal(0, 0.9) if rng.random() < 0.4 else None  # a repeated pattern gives one false disparity
    for row, column in zip(*np.unravel_index(rng.choice(places, rng.integers(1, 30)), depth.shape)):
        size = np.ceil(rng.choice([1, 1, 1, 2, 2, 3, 4, 9]) * rng.uniform(0.4, 1, 2)).astype(int)
        patch = depth[row : row + size[0], column : column + size[1]]
        factor = np.exp((rng.normal(-0.2, 0.7) if shared is None else shared) + rng.normal(0, 0.01, patch.shape))
        np.copyto(patch, truth[row, column] * factor, where=rng.random(patch.shape) < rng.uniform(0.6, 1.4))
    return depth


def flying_pixels(rng: Generator, depth: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """At an edge, a pixel mixes the light of both surfaces, or a matching window slides from one to the other."""
    mixed = cv2.GaussianBlur(truth, (0, 0), rng.uniform(0.5, 1.3))
    where = (depth > 0) & (smooth_noise(rng, depth.shape, rng.uniform(1.5, 15)) > rng.uniform(-1, 1))
    return np.where(where, depth * mixed / truth, depth)


def strokes(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Thin, winding holes."""
    return np.abs(smooth_noise(rng, shape, rng.uniform(5, 14))) < rng.uniform(0.1, 0.45)


def shadows(disparity: np.ndarray) -> np.ndarray:
    """The pixels that a projector or second camera on the right cannot see."""
    column = np.arange(disparity.shape[1], dtype=np.float32) - disparity
    return column > np.minimum.accumulate(column[:, ::-1], axis=1)[:, ::-1] + 0.25


def ragged_edges(rng: Generator, depth: np.ndarray) -> np.ndarray:
    """Matching windows move edges about, and make near things fatter."""
    if rng.random() < 0.4:
        depth = cv2.erode(depth, np.ones(rng.integers(1, 4, 2), np.uint8))
    shift = rng.uniform(0.2, 0.9) * smooth_noise(rng, (*depth.shape, 2), rng.uniform(3, 10))
    shift[..., 0] += np.arange(depth.shape[1], dtype=np.float32)
    shift[..., 1] += np.arange(depth.shape[0], dtype=np.float32)[:, None]
    return cv2.remap(depth, shift[..., 0], shift[..., 1], cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)


def _rims(rng: Generator, depth: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Uneven bands along edges."""
    smooth = (jumps(depth) < rng.uniform(0.02, 0.15)).astype(np.uint8)
    return cv2.distanceTransform(smooth, cv2.DIST_L2, 3) < rng.uniform(0, 2.5) + rng.uniform(0.3, 1.5) * noise


def jumps(depth: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(np.log(depth), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))


def _margins(rng: Generator, ragged: np.ndarray) -> np.ndarray:
    """Aligned depth covers less than the colour image does."""
    height, width = ragged.shape
    top, bottom, left, right = rng.uniform(0, 28, 4) * (rng.random(4) < 0.6) - 2
    rows, columns = np.arange(height, dtype=np.float32), np.arange(width, dtype=np.float32)
    inside = np.minimum(
        np.minimum(rows - top, height - bottom - rows)[:, None], np.minimum(columns - left, width - right - columns)
    )
    return inside < rng.uniform(0, 1) * ragged


def _noisy(rng: Generator, depth: np.ndarray) -> np.ndarray:
    depth = depth * (1 + 0.008 * rng.random() ** 3 * smooth_noise(rng, depth.shape, rng.uniform(1.5, 8)))
    if rng.random() < 0.3:  # disparity comes in steps
        steps = rng.uniform(100, 400) * float(depth.mean())
        depth = steps / np.rint(steps / depth).clip(min=1)
    return depth
