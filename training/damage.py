"""Makes examples of frames: by the faults of a simulated camera, or by hiding a real one's readings.

`look` draws all that shows in the colour image, and `rng` the rest, so that one image can serve many examples.
"""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from dcnlar_ros.evaluation.metrics import is_right
from dcnlar_ros.synthetic.faults import (
    false_matches,
    flying_pixels,
    ragged_edges,
    sense,
    shadows,
    with_cables,
    with_patches,
)
from dcnlar_ros.synthetic.occluders import objects_in_front, outline, widened, with_glass, with_occluder
from dcnlar_ros.synthetic.textures import pick, smooth_noise
from training.augmentation import shifted, window
from training.batch import Example
from training.data import Frame

Masks = Sequence[Sequence[np.ndarray]]  # real holes, by camera
FEW_CELLS = 10.0  # the weight of specks and of measured cables in the judgement: they are small, and matter
_WALL_SHARE = 0.15
_UNKNOWABLE = 0.1  # the weight of depth that nothing in the example gives away


def hidden(rng: Generator, frame: Frame, masks: Masks, erases: bool = False) -> Example:
    readings = frame.depth.astype(np.float32)
    if erases:
        unseen = widened(rng, objects_in_front(rng, readings), 4)
    else:
        unseen = smooth_noise(rng, readings.shape, rng.uniform(5, 25)) > rng.uniform(0.6, 1.5)
        if rng.random() < 0.6:
            unseen |= real_holes(rng, masks, readings.shape) if masks else readings[:, ::-1] == 0
    scored = cv2.blur(unseen.astype(np.float32), (3, 3)) * (readings > 0)
    return Example(readings * ~unseen, frame.rgb, readings.clip(min=1), scored, has_colour=frame.has_colour)


def faulty(
    look: Generator, rng: Generator, rgb: np.ndarray, truth: np.ndarray, solid: np.ndarray | None, masks: Masks
) -> Example:
    if look.random() < _WALL_SHARE:
        truth, solid = _wall(look, truth), None
    elif look.random() < 0.35:  # real surfaces are not all planes
        scale = look.uniform(6, 50)
        truth = truth * np.exp(0.004 * scale * look.random() ** 2 * smooth_noise(look, truth.shape, scale))
    if look.random() < 0.2:  # a plain thing that is measured like the rest, so that colour shows its edges
        rgb, truth, _ = with_occluder(look, rgb, truth, least=20)
    if look.random() < 0.4:  # a camera's edges stray from the colour's, and estimates should join its own
        truth = ragged_edges(look, truth)
    depth = sense(rng, truth, rgb, solid)
    if masks and rng.random() < 0.3:
        depth[real_holes(rng, masks, truth.shape)] = 0
    for _ in range(rng.choice(3, p=[0.6, 0.25, 0.15])):  # wide holes, which heed no edge
        depth[outline(rng, truth.shape, least=15)] = 0
    if look.random() < 0.15:
        depth, rgb = with_patches(look, depth, rgb)
    if rng.random() < 0.25:
        depth = flying_pixels(rng, depth, truth)
    depth, rgb, truth, unknowable = _with_unmeasured_things(look, rng, depth, rgb, truth)
    behind = truth
    if look.random() < 0.3:
        depth, rgb, truth = with_cables(look, depth, rgb, truth)
    sensed = depth
    if rng.random() < 0.45:
        depth = false_matches(rng, depth, truth)
    has_colour = None
    if look.random() < 0.12:  # a colour camera beside the depth camera cannot see behind near things
        has_colour = ~shadows(look.uniform(1, 8) * float(truth.mean()) / truth[:, ::-1])[:, ::-1]
    if look.random() < 0.5:
        rgb = shifted(look, rgb)
    # A cell with a reading can still hold holes at full size, mostly beside other holes.
    holes = (depth == 0).astype(np.float32)
    weight = np.maximum(holes, 0.5 * cv2.blur(holes, (3, 3)) + 0.005)
    weight[truth != behind] *= 3  # a cable has few pixels, and matters
    outliers = (depth > 0) & ~is_right(depth, truth) & ~is_right(depth, behind)
    weight[outliers] = 1
    outlier_weight = np.where((depth != sensed) | (truth != behind), FEW_CELLS, 1)
    depth_weight = np.where(unknowable, _UNKNOWABLE * weight, weight)
    return Example(depth, rgb, truth, depth_weight, False, has_colour, weight, outliers, outlier_weight)


def _wall(look: Generator, like: np.ndarray) -> np.ndarray:
    """A plane that fills the view, often head-on. Rooms hardly show one, and a network would then bend it."""
    tilt = look.normal(0, look.choice([0, 0.02, 0.1]), 2).clip(-0.3, 0.3)
    rows, columns = (slope * np.linspace(-1, 1, length) for slope, length in zip(tilt, like.shape))
    return (like.mean() / (1 + rows[:, None] + columns)).astype(np.float32)


def _with_unmeasured_things(
    look: Generator, rng: Generator, depth: np.ndarray, rgb: np.ndarray, truth: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The three images, and where the depth is unknowable."""
    unknowable = np.zeros(truth.shape, bool)
    for _ in range(look.choice([0, 1, 2], p=[0.7, 0.2, 0.1])):
        rgb, truth, where = with_occluder(look, rgb, truth)
        if rng.random() < 0.25:  # or a small thing that is measured would pass for a speck
            depth, unknowable = np.where(where, truth, depth), unknowable & ~where
        else:
            depth, unknowable = depth * ~widened(rng, where, 2), unknowable | where
    for _ in range(look.choice([0, 1, 2], p=[0.72, 0.18, 0.1])):
        rgb, truth, where = with_glass(look, rgb, truth)
        is_lost = smooth_noise(rng, truth.shape, rng.uniform(4, 20)) > rng.uniform(-1.5, 0.3)
        depth, unknowable = depth * ~(widened(rng, where, 1) & is_lost), unknowable | where  # the rest sees through it
    return depth, rgb, truth, unknowable


def real_holes(rng: Generator, masks: Masks, size: tuple[int, ...]) -> np.ndarray:
    mask = pick(rng, pick(rng, masks))[:: rng.choice([1, -1])]
    return mask[window(rng, mask.shape, size)]
