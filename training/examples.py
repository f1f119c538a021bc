"""Training batches: crops of real and generated frames, under simulated faults."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from dcnlar_ros.methods.grid import reduce_depth
from dcnlar_ros.synthetic.faults import ragged_edges, sense
from dcnlar_ros.synthetic.textures import pick, smooth_noise
from training.data import Frame
from training.recipes import Recipe
from training.scenes import GridScene

Size = tuple[int, int]
# NYU's dense depth is itself a smooth fill outside this part, which would teach false extrapolation.
_NYU_MEASURED = np.s_[17:-1, 13:-12]


class Example(NamedTuple):
    depth: np.ndarray
    rgb: np.ndarray
    truth: np.ndarray
    weight: np.ndarray  # how much each cell counts in the loss
    squared: bool = False  # whether its task is scored by squared error


class Batch(NamedTuple):
    depth: Tensor
    rgb: Tensor
    has_colour: Tensor
    truth: Tensor
    weight: Tensor
    squared: Tensor


@dataclass
class Examples(torch.utils.data.Dataset):
    """Item n is the batch of step n. It depends on nothing else, so a resumed run sees the same data."""

    recipe: Recipe
    nyu: Sequence[Frame]
    scenes: Sequence[GridScene]
    masks: Sequence[Sequence[np.ndarray]]
    seed: int

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self.seed, step])
        count, *size = self.recipe.batches[step % len(self.recipe.batches)]
        kinds = rng.choice(list(self.recipe.mix), count, p=list(self.recipe.mix.values()))
        rows = []
        for kind in kinds:
            depth, rgb, truth, weight, squared = getattr(self, kind)(rng, tuple(size))
            if np.count_nonzero(depth) < 10:
                depth, weight = truth, np.zeros_like(weight)
            power = np.float32(np.exp(rng.normal(0, 0.12 if squared else 0.3)))  # a deeper or flatter scene
            depth, truth = depth**power, truth**power
            images = [depth, _recolour(rng, rgb), _colour_coverage(rng, depth.shape), truth, weight]
            if rng.random() < (0.3 if kind == "stereo" else 0.5):  # stereo shadows mostly fall on the left
                images = [cv2.flip(image, 1) for image in images]
            rows.append([*map(np.atleast_3d, images), np.full((1, 1, 1), squared)])
        return Batch(*(torch.from_numpy(np.stack(column)).permute(0, 3, 1, 2).float() for column in zip(*rows)))

    def sparse(self, rng: Generator, size: Size) -> Example:
        """The papers' task: about 500 exact readings in a frame."""
        rgb, truth = self._real(rng, size, np.s_[:, :]) if rng.random() < 0.85 else self._generated(rng, size)[:2]
        share = 500 / (304 * 228) * (rng.uniform(0.7, 1.3) if rng.random() < 0.9 else rng.uniform(1, 10))
        kept = rng.integers(0, truth.size, int(share * truth.size))
        depth = np.zeros_like(truth)
        depth.flat[kept] = truth.flat[kept]
        return Example(depth, rgb, truth, np.ones_like(truth), squared=True)

    def real(self, rng: Generator, size: Size) -> Example:
        """NYU's edges are soft, so half of its frames get generated furniture with sharp ones."""
        rgb, truth = self._real(rng, size)
        if rng.random() < 0.5:
            front_rgb, front, solid = self._generated(rng, size)
            front *= rng.uniform(0.5, 1.1) * truth.mean() / front.mean()
            pasted = (solid > 1) & (front < truth)  # all but the room and its floor
            rgb, truth = cv2.copyTo(front_rgb, pasted.view(np.uint8), rgb), np.where(pasted, front, truth)
        return self._faulty(rng, rgb, truth, None)

    def generated(self, rng: Generator, size: Size) -> Example:
        return self._faulty(rng, *self._generated(rng, size))

    def strokes(self, rng: Generator, size: Size) -> Example:
        """Thin scratches over exact depth, like the overlaid text of the SBI paper.

        Where the frame is large enough, they are drawn at twice the size and then reduced as a
        camera's frame is, which shows the network how the working grid shifts edges.
        """
        stride = 2 if 2 * size[0] <= len(self.scenes[0].truth) and rng.random() < 0.8 else 1
        size = (stride * size[0], stride * size[1])
        rgb, truth = self._real(rng, size) if rng.random() < 0.3 else self._generated(rng, size)[:2]
        holes = np.abs(smooth_noise(rng, size, rng.uniform(5, 14))) < rng.uniform(0.1, 0.45)
        depth = reduce_depth(torch.from_numpy(truth * ~holes)[None], stride)[0].numpy()
        counts = holes.astype(np.float32) + 1e-4
        weight, total = (
            cv2.resize(each, depth.shape[::-1], interpolation=cv2.INTER_AREA) for each in (counts, counts * truth)
        )
        return Example(depth, rgb[::stride, ::stride], total / weight, weight, squared=True)

    def exact(self, rng: Generator, size: Size) -> Example:
        """Depth with no fault, for a denoiser."""
        rgb, truth = self._real(rng, size) if rng.random() < 0.15 else self._generated(rng, size)[:2]
        return Example(truth, rgb, truth, np.ones_like(truth))

    def stereo(self, rng: Generator, size: Size) -> Example:
        scene = pick(rng, self.scenes)
        window = _window(rng, scene.truth.shape, size)
        depth, truth, holes = (image[window].astype(np.float32) for image in (scene.matched, scene.truth, scene.holes))
        return Example(depth, scene.rgb[window], truth, holes)

    def hidden(self, rng: Generator, size: Size) -> Example:
        """A camera's readings stand as the truth, flaws and all, and some are hidden."""
        readings, rgb, *_ = self.stereo(rng, size)
        hidden = smooth_noise(rng, size, rng.uniform(5, 25)) > rng.uniform(0.6, 1.5)
        if self.masks and rng.random() < 0.6:
            hidden |= self._mask(rng, size)
        scored = cv2.blur(hidden.astype(np.float32), (3, 3)) * (readings > 0)
        return Example(readings * ~hidden, rgb, readings.clip(min=1), scored)

    def _mask(self, rng: Generator, size: tuple[int, ...]) -> np.ndarray:
        camera = pick(rng, self.masks)
        mask = pick(rng, camera)[:: rng.choice([1, -1])]
        return mask[_window(rng, mask.shape, size)]

    def _real(
        self, rng: Generator, size: Size, part: tuple[slice, slice] = _NYU_MEASURED
    ) -> tuple[np.ndarray, np.ndarray]:
        frame = Frame(*(image[part] for image in pick(rng, self.nyu)))
        full = np.array(frame.depth.shape[::-1])
        crop = np.array(size[::-1])
        zoom = max(np.exp(rng.uniform(-0.25, 0.3)), *(crop / full))
        slack = (full - crop / zoom) / 2
        centre = (full - 1) / 2 + slack * rng.uniform(-1.3, 1.3, 2).clip(-1, 1)
        warp = cv2.getRotationMatrix2D(tuple(centre), rng.normal(0, 3), zoom)
        warp[:, 2] += (crop - 1) / 2 - centre
        rgb, truth = (
            cv2.warpAffine(image, warp, size[::-1], flags=flags, borderMode=cv2.BORDER_REFLECT)
            for image, flags in zip(frame, (cv2.INTER_LINEAR, cv2.INTER_NEAREST))
        )
        return rgb, truth.astype(np.float32)

    def _generated(self, rng: Generator, size: Size) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scene = pick(rng, self.scenes)
        window = _window(rng, scene.truth.shape, size)
        return scene.rgb[window], scene.truth[window].astype(np.float32), scene.solid[window]

    def _faulty(self, rng: Generator, rgb: np.ndarray, truth: np.ndarray, solid: np.ndarray | None) -> Example:
        if rng.random() < 0.35:  # real surfaces are not all planes
            scale = rng.uniform(6, 50)
            truth = truth * np.exp(0.004 * scale * rng.random() ** 2 * smooth_noise(rng, truth.shape, scale))
        if rng.random() < 0.4:  # a camera's edges stray from the colour's, and estimates should join its own
            truth = ragged_edges(rng, truth)
        depth = sense(rng, truth, rgb, solid)
        if self.masks and rng.random() < 0.3:
            depth[self._mask(rng, truth.shape)] = 0
        if rng.random() < 0.5:  # calibration and timing leave colour a little off
            shift = np.column_stack([np.eye(2), rng.normal(0, rng.uniform(0.5, 3), 2)])
            rgb = cv2.warpAffine(rgb, shift, truth.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        # A cell with a reading can still hold holes at full size, mostly beside other holes.
        holes = (depth == 0).astype(np.float32)
        return Example(depth, rgb, truth, np.maximum(holes, 0.5 * cv2.blur(holes, (3, 3)) + 0.005))


def _window(rng: Generator, shape: tuple[int, ...], size: tuple[int, ...]) -> tuple[slice, ...]:
    """A random crop, which often touches the border: that is where the widest holes are."""
    starts = [int((whole - part) * np.clip(rng.uniform(-0.15, 1.15), 0, 1)) for whole, part in zip(shape, size)]
    return tuple(slice(start, start + part) for start, part in zip(starts, size))


def _recolour(rng: Generator, rgb: np.ndarray) -> np.ndarray:
    levels = (np.arange(256) / 255)[:, None, None] ** np.exp(rng.normal(0, 0.2))
    gains = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.07, 3))
    rgb = cv2.LUT(rgb, (255 * levels * gains).clip(0, 255).astype(np.uint8))
    if rng.random() < 0.15:
        rgb = cv2.GaussianBlur(rgb, (5, 5), rng.uniform(0.4, 1.2))
    if rng.random() < 0.4:
        noise = rng.integers(0, rng.integers(2, 12), rgb.shape, np.uint8)
        rgb = cv2.add(rgb, noise)
    if rng.random() < 0.06:
        rgb = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return rgb


def _colour_coverage(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Colour is sometimes missing, or narrower than the depth camera's view."""
    chance = rng.random()
    covered = np.full(shape, chance > 0.07, np.uint8)
    if chance < 0.04:
        covered[_window(rng, shape, tuple(int(length * rng.uniform(0.5, 1)) for length in shape))] = 1
    return covered
