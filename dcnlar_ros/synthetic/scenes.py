"""Random furnished rooms. The world has y down and its floor at y = 0; units are metres."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from dcnlar_ros.synthetic.render import BOX, CYLINDER, ELLIPSOID, Camera, Material, Scene, Shape, Solid
from dcnlar_ros.synthetic.textures import TILES, pick, random_atlas


def random_scene(rng: Generator, height: int = 480, width: int = 640, photos: Sequence[np.ndarray] = ()) -> Scene:
    """A room with furniture, thin things and clutter in front of a camera."""
    eye_height, reach = rng.uniform(0.4, 1.7), rng.uniform(2.5, 7)
    close_up = rng.random() < 0.2  # as of a desk or a bin
    pitch = rng.uniform(0.5, 1.3) if close_up else np.arctan2(eye_height - 0.5, reach * rng.uniform(0.25, 0.9))
    tilt = _turn([-pitch, 0, 0]) @ _turn([0, 0, rng.normal(0, 0.05)])
    camera = Camera(np.array([0, -eye_height, 0]), tilt, width * rng.uniform(0.65, 1.4), height, width)
    half_view = width / camera.focal / 2

    half_room = [rng.uniform(0.45, 1) * reach, rng.uniform(1.2, 2), reach]
    room = _solid(BOX, [0, -half_room[1], 0], half_room, _material(rng), _turn([0, rng.normal(0, 0.4), 0]))
    floor = _solid(BOX, [0, 0, 0], [20, 0.002, 20], _material(rng))
    solids = [room, floor]
    for _ in range(rng.integers(3, 11)):
        ahead = rng.uniform(1.4, reach)
        place = np.array([ahead * half_view * rng.uniform(-1, 1), 0, ahead])
        heading = _turn([0, rng.uniform(0, 2 * np.pi), 0])
        furnish = pick(rng, (_table, _table, _chair, _shelf, _plant, _cabinet))
        solids += [
            replace(part, centre=place + heading @ part.centre, rotation=heading @ part.rotation)
            for part in furnish(rng)
        ]
    if close_up:
        reach = eye_height / np.sin(pitch)
        centre = np.array([0, 0, reach * np.cos(pitch)])
        solids += [replace(each, centre=each.centre + centre) for each in _things(rng, 0, reach / 2, reach / 2, 40)]
    for _ in range(rng.integers(0, 12)):
        ahead = rng.uniform(0.3, 0.9) * reach
        place = camera.position + ahead * tilt @ [*rng.uniform(-half_view, half_view, 2), 1]
        solids += pick(rng, (_cable, _cable, _heap, _heap, _lattice))(rng, place, ahead)
    if rng.random() < 0.5:  # real rooms have few colours, so many edges hardly show
        common, share = _material(rng).colour, rng.uniform(0.4, 0.9)
        solids = [_tinted(each, common, share) for each in solids]
    if rng.random() < 0.4:  # a matcher finds nothing to hold on to there, and guesses
        blank = {id(each.material) for each in solids if rng.random() < (0.8 if each is solids[0] else 0.3)}
        solids = [_blank(each) if id(each.material) in blank else each for each in solids]
    light = rng.normal([0, -1, -0.5], 0.6)
    return Scene(solids, random_atlas(rng, photos), light / np.linalg.norm(light), camera)


def _turn(rotation_vector: ArrayLike) -> np.ndarray:
    return cv2.Rodrigues(np.array(rotation_vector, float))[0]


def _solid(
    shape: Shape, centre: ArrayLike, half_size: ArrayLike, material: Material, rotation: np.ndarray | None = None
) -> Solid:
    rotation = np.eye(3) if rotation is None else rotation
    return Solid(shape, np.array(centre, float), np.array(half_size, float), rotation, material)


def _any_shape(rng: Generator) -> Shape:
    return pick(rng, (BOX, BOX, CYLINDER, ELLIPSOID))


def _material(rng: Generator) -> Material:
    colour = rng.uniform(25, 230) * np.exp(rng.normal(0, rng.choice([0.04, 0.1, 0.2, 0.5]), 3))
    return Material(
        colour=colour.clip(0, 255),
        tile=int(rng.integers(TILES)),
        contrast=float(rng.choice([0.02, 0.1, 0.3, 0.9])),
        grain=0.008 + 0.07 * rng.random() ** 2,
        mapping=_turn([0, 0, float(rng.choice([0, rng.uniform(0, 6)]))])[:2, :2] * rng.uniform(50, 200),
    )


def _tinted(solid: Solid, colour: np.ndarray, share: float) -> Solid:
    mixed = share * colour + (1 - share) * solid.material.colour
    return replace(solid, material=replace(solid.material, colour=mixed))


def _blank(solid: Solid) -> Solid:
    return replace(solid, material=replace(solid.material, contrast=0.004, grain=solid.material.grain / 12))


def _things(rng: Generator, top: float, half_x: float, half_z: float, most: int) -> Iterator[Solid]:
    """Small objects that stand on a surface `top` metres above the floor."""
    for _ in range(rng.integers(most + 1)):
        half = np.exp(rng.uniform(np.log([0.015, 0.02, 0.015]), np.log(0.2)))
        centre = [rng.uniform(-half_x, half_x), -top - half[1], rng.uniform(-half_z, half_z)]
        yield _solid(_any_shape(rng), centre, half, _material(rng), _turn([0, rng.uniform(0, 3), 0]))


def _on_legs(rng: Generator, top: float, half_x: float, half_z: float, material: Material) -> Iterator[Solid]:
    thickness, leg = rng.uniform(0.008, 0.035, 2)
    yield _solid(BOX, [0, thickness - top, 0], [half_x, thickness, half_z], material)
    shape = pick(rng, (BOX, CYLINDER))
    for x, z in itertools.product((-0.9 * half_x, 0.9 * half_x), (-0.9 * half_z, 0.9 * half_z)):
        yield _solid(shape, [x, (thickness - top) / 2, z], [leg, (top - thickness) / 2, leg], material)


def _table(rng: Generator) -> Iterator[Solid]:
    top, half_x, half_z = rng.uniform([0.35, 0.3, 0.25], [0.85, 0.9, 0.5])
    yield from _on_legs(rng, top, half_x, half_z, _material(rng))
    yield from _things(rng, top, half_x, half_z, most=12)


def _chair(rng: Generator) -> Iterator[Solid]:
    material, (seat, half, back) = _material(rng), rng.uniform([0.35, 0.18, 0.15], [0.6, 0.3, 0.35])
    yield from _on_legs(rng, seat, half, half, material)
    slats = rng.integers(2, 8)
    slat = half / slats * rng.uniform(0.2, 1.1)
    for x in np.linspace(slat - half, half - slat, slats):
        yield _solid(BOX, [x, -seat - back, half], [slat, back, 0.012], material)
    yield _solid(BOX, [0, -seat - 2 * back, half], [half, rng.uniform(0.015, 0.08), 0.015], material)


def _shelf(rng: Generator) -> Iterator[Solid]:
    material, (top, half_x, half_z) = _material(rng), rng.uniform([0.8, 0.3, 0.12], [2.0, 0.7, 0.25])
    side = half_z * rng.choice([0.1, 1])
    for x in (-half_x, half_x):
        yield _solid(BOX, [x, -top / 2, 0], [0.012, top / 2, side], material)
    for level in np.linspace(0.1, top, rng.integers(3, 6)):
        yield _solid(BOX, [0, -level, 0], [half_x, 0.012, half_z], material)
        yield from _things(rng, level, half_x, half_z / 2, most=5)


def _cabinet(rng: Generator) -> Iterator[Solid]:
    half = rng.uniform(0.1, [0.6, 0.8, 0.4])
    yield _solid(_any_shape(rng), [0, -half[1], 0], half, _material(rng))
    yield from _things(rng, 2 * half[1], half[0], half[2], most=4)


def _plant(rng: Generator) -> Iterator[Solid]:
    material, (stem, crown, leaf) = _material(rng), rng.uniform([0.4, 0.1, 0.04], [1.3, 0.25, 0.15])
    yield _solid(CYLINDER, [0, -0.15, 0], [0.13, 0.15, 0.13], _material(rng))
    yield _solid(CYLINDER, [0, -stem / 2, 0], [0.012, stem / 2, 0.012], material)
    for _ in range(rng.integers(8, 30)):
        half = [leaf, leaf * rng.uniform(0.15, 0.6), 0.006]
        yield _solid(ELLIPSOID, rng.normal([0, -stem, 0], crown), half, material, _turn(rng.normal(0, 2, 3)))


def _cable(rng: Generator, start: np.ndarray, distance: float) -> Iterator[Solid]:
    """A chain of thin cylinders: a cable if it bends, a pipe if it does not."""
    material, radius = _material(rng), distance * np.exp(rng.uniform(np.log(0.0015), np.log(0.015)))
    rotation, bend = _turn(rng.normal(0, [0.3, 0.3, 2])), rng.choice([0, 0.4])
    half = 0.04 * distance
    for _ in range(rng.integers(4, 12)):
        step = half * rotation[:, 1]
        yield _solid(CYLINDER, start + step, [radius, half + radius / 2, radius], material, rotation)
        start, rotation = start + 2 * step, rotation @ _turn(rng.normal(0, bend, 3))


def _heap(rng: Generator, centre: np.ndarray, distance: float) -> Iterator[Solid]:
    """Overlapping solids of one material, which make an irregular outline."""
    material, size = _material(rng), distance * rng.uniform(0.02, 0.09)
    for _ in range(rng.integers(1, 7)):
        half = size * rng.uniform(0.15, 1.2, 3)
        yield _solid(_any_shape(rng), rng.normal(centre, 0.6 * size), half, material, _turn(rng.normal(0, 2, 3)))


def _lattice(rng: Generator, centre: np.ndarray, distance: float) -> Iterator[Solid]:
    """Spokes or bars, with the background in the gaps between them."""
    material, facing = _material(rng), _turn(rng.normal(0, [0.5, 0.5, 2]))
    length, radius = distance * rng.uniform([0.06, 0.001], [0.2, 0.007])
    is_wheel = rng.random() < 0.4
    for at in np.linspace(-1, 1, rng.integers(3, 9), endpoint=False):
        rotation = facing @ _turn([0, 0, is_wheel * at * np.pi / 2])
        place = centre + (not is_wheel) * at * length * facing[:, 0]
        yield _solid(CYLINDER, place, [radius, length, radius], material, rotation)
