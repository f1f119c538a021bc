"""Three kinds of depth camera, for films: their faults follow from the scene, and so last from frame to frame.

Each takes a scene and its view, and gives float32 metres with 0 in holes. Sizes suit frames 320 pixels wide.
The rates are our own choice, and were fitted to no real camera.
"""

from __future__ import annotations

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from dcnlar_ros.synthetic.faults import jumps, shadows
from dcnlar_ros.synthetic.render import Scene, View, render
from dcnlar_ros.synthetic.textures import smooth_noise

_BASELINE = 0.075  # metres
_DISPARITIES = 48  # which makes the stereo camera's minimum range 0.4 m


def active_stereo(rng: Generator, scene: Scene, view: View) -> np.ndarray:
    """Real semi-global matching of two noisy views, with dots projected from between them."""
    focal_baseline = scene.camera.focal * _BASELINE
    columns, rows = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in view.depth.shape[::-1]))

    def infrared(side: View, towards_projector: float) -> np.ndarray:
        shifted = columns + towards_projector * focal_baseline / side.depth
        dots = cv2.remap(_dots(*side.depth.shape), shifted, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        light = 200 * _reflectance(scene, side) * (0.5 + dots / (1 + (side.depth / 2) ** 2))
        image = (8 + light + 1.5 * _noise(rng, side)).clip(0, 255).astype(np.uint8)
        return np.pad(image, ((0, 0), (_DISPARITIES, 0)))  # the matcher skips its first columns

    matcher = cv2.StereoSGBM.create(0, _DISPARITIES, 5, 200, 800, 1, uniquenessRatio=15)
    disparity = matcher.compute(infrared(view, -0.5), infrared(render(scene, _BASELINE), 0.5))[:, _DISPARITIES:] / 16
    is_matched = (disparity > 2) & (disparity < columns) & (view.depth > focal_baseline / _DISPARITIES)
    is_matched &= _echo(scene, view) > 0.004 * np.exp(0.5 * smooth_noise(rng, rows.shape, 6))
    return (focal_baseline / np.maximum(disparity, 2) * is_matched).astype(np.float32)


def structured_light(rng: Generator, scene: Scene, view: View) -> np.ndarray:
    """Seldom wrong. It is blind to thin, dark and near things, and its depth comes in steps."""
    disparity = scene.camera.focal * _BASELINE / view.depth
    ragged = smooth_noise(rng, disparity.shape, 3)
    matched = cv2.medianBlur(disparity, 5)  # a window finds what fills most of it
    is_measured = _echo(scene, view) > 0.004 * np.exp(0.3 * ragged)
    is_measured &= ~shadows(disparity) & (view.depth > 0.55)
    is_measured &= cv2.dilate(jumps(view.depth), np.ones((2, 2), np.uint8)) < np.where(ragged > 0, 0.1, np.inf)
    matched = np.rint(16 * (matched + 0.02 * smooth_noise(rng, disparity.shape, 3))) / 16
    return _with_specks(rng, scene.camera.focal * _BASELINE / matched * is_measured, 2e-5)


def time_of_flight(rng: Generator, scene: Scene, view: View) -> np.ndarray:
    """Pixels at an edge mix both sides and fly. A weak echo is noisy, or in the wrong period, or lost."""
    echo = _echo(scene, view)
    mixed_echo = cv2.GaussianBlur(echo, (3, 3), 0.5)
    depth = cv2.GaussianBlur(echo * view.depth, (3, 3), 0.5) / mixed_echo
    depth += (0.002 + 0.001 / np.sqrt(mixed_echo)) * _noise(rng, view)
    is_measured = (mixed_echo > 0.002 * np.exp(0.3 * _noise(rng, view))) & (view.depth > 0.3)
    is_measured &= np.abs(depth - view.depth) < 0.15 * view.depth  # the camera drops the worst mixtures itself
    return _with_specks(rng, depth * is_measured, np.where(mixed_echo < 0.004, 1e-3, 2e-5))


SENSORS = {"active stereo": active_stereo, "structured light": structured_light, "time of flight": time_of_flight}


def colour_camera(rng: Generator, view: View) -> np.ndarray:
    return (view.rgb + 1.5 * rng.standard_normal(view.rgb.shape, np.float32)).clip(0, 255).astype(np.uint8)


def _reflectance(scene: Scene, view: View) -> np.ndarray:
    """Of the material: the picture has soft shadows that belong to no surface, and would mislead a matcher."""
    return np.array([(solid.material.colour.mean() / 255) ** 2 for solid in scene.solids], np.float32)[view.solid]


def _echo(scene: Scene, view: View) -> np.ndarray:
    """The light that comes back, where a white wall at one metre gives 1. A slanted surface gives less."""
    log_depth = np.log(view.depth)
    steps = [np.abs(np.diff(log_depth, axis=axis, prepend=np.inf, append=np.inf)) for axis in (0, 1)]
    down, across = np.minimum(steps[0][1:], steps[0][:-1]), np.minimum(steps[1][:, 1:], steps[1][:, :-1])
    facing = 1 / np.sqrt(1 + scene.camera.focal**2 * (down**2 + across**2))
    return (_reflectance(scene, view) * facing / view.depth**2).astype(np.float32)


def _with_specks(rng: Generator, depth: np.ndarray, rate: float | np.ndarray) -> np.ndarray:
    """Each reading has this chance of starting a speck of 1 to 4 pixels, at any distance."""
    depth = depth.astype(np.float32)
    for row, column in np.argwhere((rng.random(depth.shape, np.float32) < rate) & (depth > 0)):
        depth[row : row + rng.integers(1, 3), column : column + rng.integers(1, 3)] = rng.uniform(0.55, 5)
    return depth


def _noise(rng: Generator, view: View) -> np.ndarray:
    return rng.standard_normal(view.depth.shape, np.float32)


@cache
def _dots(height: int, width: int) -> np.ndarray:
    return cv2.GaussianBlur(8 * (np.random.default_rng(0).random((height, width)) < 0.08).astype("f4"), (0, 0), 0.7)
