"""Turns a real frame into a scene for the stereo camera: real textures and light, with sharp edges in depth."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from dcnlar_ros.synthetic.render import View, render
from dcnlar_ros.synthetic.scenes import random_scene
from training.data import Frame

_SIZE = (640, 480)
_REACH, _COLOUR_SCALE = 7, 10.0  # in pixels and in levels, of the vote on a pixel's side


def photo_view(rng: Generator, frame: Frame) -> View:
    rgb, depth, _ = frame.part(np.s_[:, ::-1]) if rng.random() < 0.5 else frame
    rgb = cv2.resize(rgb, _SIZE, interpolation=cv2.INTER_CUBIC)
    depth = _sharpened(cv2.resize(depth / np.float32(1000), _SIZE, interpolation=cv2.INTER_NEAREST), rgb)
    rgb = cv2.convertScaleAbs(rgb + rng.uniform(1, 4) * rng.standard_normal((*depth.shape, 1), np.float32))  # grain
    solid = np.zeros(depth.shape, np.int16)
    if rng.random() < 0.5:  # the real frames have few thin things
        front = render(random_scene(rng, photos=[frame.rgb]))
        nearer = front.depth * np.float32(rng.uniform(0.7, 1.3) * depth.mean() / front.depth.mean())
        solid = front.solid * ((front.solid > 1) & (nearer < depth))
        rgb, depth = np.where(solid[..., None] > 0, front.rgb, rgb), np.where(solid > 0, nearer, depth)
    return View(rgb, depth, solid)


def _sharpened(depth: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    """Where filled-in depth ramps across an edge, each pixel joins the side whose colour it has."""
    window = np.ones((11, 11), np.uint8)
    near, far = cv2.erode(depth, window), cv2.dilate(depth, window)
    is_edge, sharp = far > 1.15 * near, cv2.blur(depth, (3, 3))

    def around(image: np.ndarray) -> np.ndarray:
        padded = cv2.copyMakeBorder(image, _REACH, _REACH, _REACH, _REACH, cv2.BORDER_REPLICATE)
        return sliding_window_view(padded, (2 * _REACH + 1,) * 2, (0, 1))[..., ::2, ::2][is_edge]

    differences = around(rgb) - rgb[is_edge][..., None, None].astype(np.float32)
    likeness = np.exp(-np.sqrt(np.square(differences).sum(1)) / _COLOUR_SCALE)
    votes_for_near = likeness * np.sign(np.sqrt(near * far)[is_edge][:, None, None] - around(depth))
    sharp[is_edge] = np.where(votes_for_near.sum((1, 2)) > 0, near[is_edge], far[is_edge])
    return cv2.medianBlur(sharp, 3)
