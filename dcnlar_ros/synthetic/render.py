"""A small ray caster: textured boxes, cylinders and ellipsoids to colour and exact depth."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from dcnlar_ros.synthetic.textures import TILE

# A shape is the unit cube with some of its axes rounded off.
Shape = tuple[int, ...]
BOX: Shape = ()
CYLINDER: Shape = (0, 2)
ELLIPSOID: Shape = (0, 1, 2)

_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_NEAR_PLANE = 0.05
_Window = tuple[slice, slice]


@dataclass(frozen=True)
class Material:
    colour: np.ndarray  # RGB, 0 to 255
    tile: int  # which texture of the atlas
    contrast: float  # how much of that texture shows
    grain: float  # fine detail, which is what stereo matching holds on to
    mapping: np.ndarray  # 2x2, from metres on a face to texels


@dataclass(frozen=True)
class Solid:
    shape: Shape
    centre: np.ndarray
    half_size: np.ndarray
    rotation: np.ndarray
    material: Material


@dataclass(frozen=True)
class Camera:
    """A pinhole camera with optical axes: x right, y down, z forward."""

    position: np.ndarray
    rotation: np.ndarray
    focal: float
    height: int
    width: int


@dataclass(frozen=True)
class Scene:
    solids: list[Solid]  # the first is the room, seen from inside
    atlas: np.ndarray
    light: np.ndarray  # a direction
    camera: Camera


class View(NamedTuple):
    rgb: np.ndarray
    depth: np.ndarray  # float32 metres
    solid: np.ndarray  # the index of the solid at each pixel


def render(scene: Scene, baseline: float = 0.0) -> View:
    """The scene from its camera, moved `baseline` metres to the right."""
    camera = scene.camera
    eye = camera.position + baseline * camera.rotation[:, 0]
    size = (camera.height, camera.width)
    depth = np.full(size, np.inf, np.float32)
    nearest = np.zeros(size, np.int16)
    hits = []
    for index, solid in enumerate(scene.solids):
        window = _window(solid, camera, eye)
        if depth[window].size == 0:
            continue
        origin, rays = _local_rays(solid, camera, eye, window)
        enter, leave = _intersect(solid.shape, origin, rays)
        distance = enter if index else leave
        seen = (enter <= leave) & (distance > _NEAR_PLANE) & (distance < depth[window])
        np.copyto(depth[window], distance, where=seen)
        nearest[window][seen] = index
        hits.append((index, window, origin, rays))

    surface = np.zeros((3, *size), np.float32)
    for index, window, origin, rays in hits:
        seen = nearest[window] == index
        distance = depth[window][seen]
        points = np.stack([start + distance * ray[seen] for start, ray in zip(origin, rays)])
        for plane, values in zip(surface, _surface(scene.solids[index], points, scene.light)):
            plane[window][seen] = values
    return View(_paint(scene, nearest, depth, *surface), depth, nearest)


def _window(solid: Solid, camera: Camera, eye: np.ndarray) -> _Window:
    """The part of the image in which the solid can show."""
    corners = (_CORNERS * solid.half_size) @ solid.rotation.T + solid.centre
    x, y, z = ((corners - eye) @ camera.rotation).T
    if z.min() < _NEAR_PLANE:
        everything_or_nothing = slice(None if z.max() > _NEAR_PLANE else 0)
        return everything_or_nothing, everything_or_nothing
    rows, columns = (
        slice(max(int(pixels.min()), 0), max(int(pixels.max()) + 2, 0))
        for pixels in (camera.focal * y / z + camera.height / 2, camera.focal * x / z + camera.width / 2)
    )
    return rows, columns


def _local_rays(solid: Solid, camera: Camera, eye: np.ndarray, window: _Window) -> tuple[np.ndarray, np.ndarray]:
    """The eye and its rays in the frame where the solid has unit size."""
    to_local = solid.rotation.T / solid.half_size[:, None]
    y, x = (
        ((np.arange(length, dtype=np.float32) - (length - 1) / 2) / camera.focal)[part]
        for length, part in zip((camera.height, camera.width), window)
    )
    right, down, forward = (to_local @ camera.rotation).astype(np.float32).T[:, :, None, None]
    origin = to_local @ (eye - solid.centre)
    rays = right * x + (down * y[:, None] + forward)
    return origin.astype(np.float32), rays + np.float32(1e-20)  # one that runs along a face must still hit the room


def _intersect(shape: Shape, origin: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The depths at which each ray enters and leaves a unit shape; NaN or crossed for a miss."""
    spans = []
    with np.errstate(all="ignore"):
        for axis in range(3):
            if axis not in shape:
                spans.append((-origin[axis] / rays[axis], 1 / np.abs(rays[axis])))
        if shape:
            speed = sum(rays[axis] ** 2 for axis in shape)
            middle = -sum(origin[axis] * rays[axis] for axis in shape) / speed
            miss = sum((origin[axis] + middle * rays[axis]) ** 2 for axis in shape)
            spans.append((middle, np.sqrt((1 - miss) / speed)))
        enter = np.maximum.reduce([middle - half for middle, half in spans])
        leave = np.minimum.reduce([middle + half for middle, half in spans])
    return enter, leave


def _surface(solid: Solid, points: np.ndarray, light: np.ndarray) -> tuple[np.ndarray, ...]:
    """Texture coordinates and brightness of points on a unit shape."""
    normals = points.copy()
    for axis in range(3):
        if axis not in solid.shape:
            normals[axis] *= 1e3 * (np.abs(points[axis]) > 0.999)
    normals /= solid.half_size.astype(np.float32)[:, None]
    length = np.sqrt((normals**2).sum(0)) + 1e-6
    facing = (light @ solid.rotation).astype(np.float32) @ normals / length
    x, y, z = points * solid.half_size.astype(np.float32)[:, None]
    sideways, upwards = np.abs(normals[:2]) > 0.71 * length
    u, v = solid.material.mapping.astype(np.float32) @ [np.where(sideways, z, x), np.where(upwards, z, y)]
    return u, v, 0.85 + 0.3 * facing


def _paint(
    scene: Scene, solid: np.ndarray, depth: np.ndarray, u: np.ndarray, v: np.ndarray, lit: np.ndarray
) -> np.ndarray:
    materials = [each.material for each in scene.solids]
    table = np.array([(m.tile, m.contrast, m.grain) for m in materials], np.float32)
    tile, contrast, grain = (column.take(solid) for column in table.T)
    colour = np.array([m.colour for m in materials], np.float32).take(solid, axis=0)

    def mirrored(texels: np.ndarray) -> np.ndarray:
        turns = texels / (2 * TILE)
        return np.abs(turns - np.rint(turns)) * (2 * TILE - 2)

    texture = cv2.remap(scene.atlas, mirrored(u), mirrored(v) + tile * TILE, cv2.INTER_LINEAR)
    noise = np.random.default_rng(0).standard_normal((TILE, TILE), np.float32)
    lit = lit * (1 + grain * cv2.remap(noise, mirrored(2 * u), mirrored(2 * v), cv2.INTER_LINEAR))
    # Surfaces behind their surroundings are darker: a cheap stand-in for soft shadows.
    log_depth = np.log(depth)
    lit *= 1 - np.clip(1.5 * (log_depth - cv2.blur(log_depth, (41, 41))), 0, 0.3)
    albedo = cv2.blendLinear(texture, colour, contrast, 1 - contrast)
    return cv2.convertScaleAbs(cv2.GaussianBlur(albedo * cv2.merge([lit] * 3), (3, 3), 0.6))
