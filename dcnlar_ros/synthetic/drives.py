"""Short films with exact depth and poses: a robot that drives up to a box, and a person who crosses its view."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dcnlar_ros.synthetic.faults import shadows
from dcnlar_ros.synthetic.render import BOX, CYLINDER, Camera, Material, Scene, Shape, Solid, render
from dcnlar_ros.synthetic.textures import TILES, random_atlas

RATE = 30  # frames a second
_FOCAL = 0.8  # as a share of the width
_BASELINE = 0.05  # metres
_NOISE = 0.002  # as a share of the depth, at one metre


class Shot(NamedTuple):
    depth: np.ndarray  # float32 metres, as a stereo camera measures it: 0 in holes
    rgb: np.ndarray
    truth: np.ndarray
    subject: np.ndarray  # True on the box or the person
    stamp: float
    pose: np.ndarray


def intrinsics(height: int, width: int) -> tuple[float, float, float, float]:
    return _FOCAL * width, _FOCAL * width, (width - 1) / 2, (height - 1) / 2


def approach(seed: int, height: int = 480, width: int = 640, seconds_inside: float = 0.5) -> Iterator[Shot]:
    """At 0.3 m/s towards a box, until that has been inside the minimum range of 0.45 m for `seconds_inside`."""
    rng, speed, min_range, frames_before = np.random.default_rng([14, seed]), 0.3, 0.45, 5
    room = _room(rng, height, width)
    front = min_range + speed * (frames_before - 0.5) / RATE
    box = textured(rng, BOX, [rng.uniform(-0.05, 0.05), -0.15, front + 0.1], [0.07, 0.15, 0.1])
    for index in range(frames_before + round(seconds_inside * RATE) + 1):
        camera = replace(room.camera, position=room.camera.position + np.array([0, 0, speed * index / RATE]))
        yield _shot(rng, replace(room, solids=[*room.solids, box], camera=camera), index, min_range)


def crossing(seed: int, height: int = 480, width: int = 640, frames: int = 30, speed: float = 0.0) -> Iterator[Shot]:
    """Someone in red walks from the left to the right, with a shadow behind. The camera drives on at `speed` m/s."""
    rng = np.random.default_rng([15, seed])
    room, person = _room(rng, height, width), textured(rng, CYLINDER, [0, -0.85, 1.3], [0.18, 0.85, 0.12])
    person = replace(person, material=replace(person.material, colour=np.array([220, 30, 30])))
    for index, across in enumerate(np.linspace(-0.7, 0.7, frames)):
        camera = replace(room.camera, position=room.camera.position + np.array([0, 0, speed * index / RATE]))
        solids = [*room.solids, replace(person, centre=person.centre + np.array([across, 0, 0]))]
        yield _shot(rng, replace(room, solids=solids, camera=camera), index)


def _room(rng: np.random.Generator, height: int, width: int) -> Scene:
    solids = [textured(rng, BOX, [0, -1.3, 0], [2, 1.3, 3.5]), textured(rng, BOX, [0, 0, 0], [20, 0.002, 20])]
    for across in np.linspace(-1.5, 1.5, 5):
        half = rng.uniform(0.1, [0.25, 0.7, 0.25])
        solids.append(textured(rng, BOX, [across, -half[1], rng.uniform(2, 3.2)], half.tolist()))
    camera = Camera(np.array([0, -0.25, 0]), np.eye(3), _FOCAL * width, height, width)
    return Scene(solids, random_atlas(rng, ()), np.array([0.36, -0.8, -0.48]), camera)


def textured(rng: np.random.Generator, shape: Shape, centre: list[float], half_size: list[float]) -> Solid:
    material = Material(rng.uniform(30, 220, 3), int(rng.integers(TILES)), 0.3, 0.02, np.eye(2) * rng.uniform(40, 100))
    return Solid(shape, np.array(centre, float), np.array(half_size, float), np.eye(3), material)


def _shot(rng: np.random.Generator, scene: Scene, index: int, min_range: float = 0.0) -> Shot:
    rgb, truth, solid = render(scene)
    is_measured = (truth > min_range) & ~shadows(scene.camera.focal * _BASELINE / truth)
    depth = truth * (1 + _NOISE * truth * rng.standard_normal(truth.shape, np.float32)) * is_measured
    rgb = (rgb + 1.5 * rng.standard_normal(rgb.shape, np.float32)).clip(0, 255).astype(np.uint8)
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = scene.camera.rotation, scene.camera.position
    return Shot(depth, rgb, truth, solid == len(scene.solids) - 1, index / RATE, pose)
