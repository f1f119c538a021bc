"""Obstacle courses for a low robot, filmed with exact depth and poses. They play no part in training."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from dcnlar_ros.synthetic.drives import intrinsics, textured
from dcnlar_ros.synthetic.render import BOX, CYLINDER, Camera, Scene, Solid
from dcnlar_ros.synthetic.textures import pick, random_atlas

SIZE = (240, 320)
RATE, SECONDS, SPEED = 15, 4, 0.5  # frames a second; metres a second
KINDS = ("wall", "plain", "dark", "thin", "low", "near", "person")
# How many of each stand beside the path, and the least and most of their half width and half height, in metres.
_BESIDE_THE_PATH = {
    "plain": (2, (0.1, 0.15), (0.25, 0.6)),
    "dark": (2, (0.08, 0.15), (0.2, 0.45)),
    "thin": (4, (0.005, 0.2), (0.015, 0.5)),
    "low": (2, (0.05, 0.04), (0.15, 0.075)),
}
_LAST_GAP = 0.15  # metres from the camera to the near obstacle, when the drive ends
_WALKING_SPEED = 0.9
_SHAKE = 0.002  # radians


class Moment(NamedTuple):
    scene: Scene
    obstacles: list[tuple[str, Solid]]  # each with its kind. They stand upright, and the wall is seen from inside
    stamp: float

    @property
    def pose(self) -> np.ndarray:
        camera, pose = self.scene.camera, np.eye(4)
        pose[:3, :3], pose[:3, 3] = camera.rotation, camera.position
        return pose


def course(seed: int) -> Iterator[Moment]:
    """A weaving drive up to a box. With an odd seed, someone crosses the path. y is down, and the floor at y = 0."""
    rng = np.random.default_rng([16, seed])
    cameras, half_room = _path(rng), [rng.uniform(1.5, 2.5), 1.3, rng.uniform(4.2, 6)]
    room, floor = textured(rng, BOX, [0, -1.3, 0], half_room), textured(rng, BOX, [0, 0, 0], [20, 0.002, 20])
    x, _, z = cameras[-1].position
    half = rng.uniform([0.08, 0.15, 0.08], [0.2, 0.35, 0.15])
    near = textured(rng, BOX, [x, -half[1], z + _LAST_GAP + half[2]], half.tolist())
    standing = [("wall", _lit(rng, room)), ("near", _lit(rng, near))]
    standing += [(kind, _beside(rng, kind)) for kind, (count, *_) in _BESIDE_THE_PATH.items() for _ in range(count)]
    person = _lit(rng, textured(rng, CYLINDER, [-1.2, -0.85, rng.uniform(1.6, 2)], [0.17, 0.85, 0.17]))
    floor, atlas, light = _lit(rng, floor), random_atlas(rng), np.array([0.36, -0.8, -0.48])

    for index, camera in enumerate(cameras):
        walker = replace(person, centre=person.centre + np.array([_WALKING_SPEED * index / RATE, 0, 0]))
        obstacles = standing + [("person", walker)] * (seed % 2)
        yield Moment(Scene([*(solid for _, solid in obstacles), floor], atlas, light, camera), obstacles, index / RATE)


def _path(rng: np.random.Generator) -> list[Camera]:
    position, pitch = np.array([0, -rng.uniform(0.25, 0.5), 0]), rng.uniform(0, 0.25)
    weave, phase, cameras = rng.uniform(0.05, 0.2), rng.uniform(0, 2 * np.pi), []
    for turn in np.linspace(0, 2 * np.pi, RATE * SECONDS):
        heading = _turn(0, weave * np.sin(turn + phase))
        position = position + SPEED / RATE * heading[:, 2]
        rotation = heading @ _turn(rng.normal(-pitch, _SHAKE), 0)
        cameras.append(Camera(position, rotation, intrinsics(*SIZE)[0], *SIZE))
    return cameras


def _beside(rng: np.random.Generator, kind: str) -> Solid:
    half_width, half_height = rng.uniform(*_BESIDE_THE_PATH[kind][1:])
    centre = [rng.choice([-1, 1]) * (half_width + rng.uniform(0.35, 0.9)), -half_height, rng.uniform(1.5, 3.8)]
    solid = textured(rng, pick(rng, (BOX, CYLINDER)), centre, [half_width, half_height, half_width])
    solid = replace(solid, rotation=_turn(0, rng.uniform(0, np.pi)))
    if kind != "dark":
        return _lit(rng, solid)
    return replace(solid, material=replace(solid.material, colour=np.full(3, rng.uniform(12, 40)), contrast=0.02))


def _lit(rng: np.random.Generator, solid: Solid) -> Solid:
    """In a colour that is never dark, and anything from blank to patterned."""
    colour = rng.uniform(90, 200) * np.exp(rng.normal(0, 0.12, 3))
    return replace(solid, material=replace(solid.material, colour=colour, contrast=float(rng.choice([0.03, 0.1, 0.3]))))


def _turn(pitch: float, yaw: float) -> np.ndarray:
    return cv2.Rodrigues(np.array([pitch, yaw, 0], float))[0]
