"""Training batches: crops of real and generated frames, under simulated faults."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from dcnlar_ros.errors import InputError
from dcnlar_ros.evaluation.metrics import is_right
from dcnlar_ros.models.grid import grid_stride, reduce_depth
from dcnlar_ros.synthetic.faults import (
    false_matches,
    flying_pixels,
    jumps,
    ragged_edges,
    sense,
    shadows,
    with_cables,
    with_patches,
)
from dcnlar_ros.synthetic.occluders import objects_in_front, widened, with_occluder
from dcnlar_ros.synthetic.render import View
from dcnlar_ros.synthetic.textures import pick, smooth_noise
from training.augmentation import colour_coverage, recolour, shifted, warped, window
from training.data import MEASURED_PART, WITHOUT_WHITE_BORDER, Corpus, Frame
from training.grid_scene import GridScene, grid_scene
from training.parallel import RANK, WORLD
from training.recipe import Recipe, choose

Size = tuple[int, int]
# Each kind of example, which is a method of `Examples`, and the part of the corpus that it needs.
KINDS = dict.fromkeys(["paper", "sparse", "real", "strokes", "exact", "erased"], "dense")
KINDS |= {"raw": "raw", "real_stereo": "stereo"}
KINDS |= dict.fromkeys(["generated", "stereo", "hidden"], "")
_UNKNOWABLE = 0.1  # the weight of depth that nothing in the example gives away
_FEW_CELLS = 10.0  # the weight of specks and of measured cables in the judgement: they are small, and matter
_UNLABELLED = 0.3  # the weight of a real camera's readings, taken as right, in the judgement


class Example(NamedTuple):
    depth: np.ndarray
    rgb: np.ndarray
    truth: np.ndarray
    weight: np.ndarray  # how much each cell counts in the loss of the depth
    squared: bool = False  # whether its task is scored by squared error
    has_colour: np.ndarray | None = None
    confidence_weight: np.ndarray | None = None  # None: as `weight`
    outliers: np.ndarray | None = None  # the share of each cell's readings that are wrong. None: all are right
    outlier_weight: np.ndarray | float = 1.0


class Batch(NamedTuple):
    depth: Tensor
    rgb: Tensor
    has_colour: Tensor
    truth: Tensor
    weight: Tensor
    confidence_weight: Tensor
    outliers: Tensor
    outlier_weight: Tensor
    squared: Tensor


class Examples(torch.utils.data.Dataset):
    """Item n is this process's share of the batch of step n, and depends on nothing else."""

    scenes: Sequence[GridScene] = ()

    def __init__(self, recipe: Recipe, corpus: Corpus, seed: int) -> None:
        self.corpus, self.seed, self._batches = corpus, seed, recipe.batches
        needs = {kind: choose("kind of example", kind, KINDS) for kind in recipe.mix}
        # Raw and stereo frames are a welcome extra, but no kind can stand in for dense ones.
        lacking = {part for part in ("raw", "stereo") if not getattr(corpus, part)}
        self._mix = {kind: share for kind, share in recipe.mix.items() if needs[kind] not in lacking}
        if not self._mix or ("dense" in needs.values() and not corpus.dense):
            raise InputError("The recipe needs true depth, and the data has none. For a recording, use --recipe adapt.")
        if not recipe.scenes and set(self._mix) - {"paper", "raw"}:
            raise InputError("The recipe's mix needs generated scenes. Give their number as `scenes`.")
        if any(count < WORLD for count, _, _ in recipe.batches):
            raise InputError(f"A batch is too small for {WORLD} processes. Give the recipe larger `batches`.")
        self._real_stereo = [
            grid_scene(
                View(rgb, truth / np.float32(1000), np.zeros(truth.shape, np.int16)), matched / np.float32(1000), stride
            )
            for rgb, matched, truth in corpus.stereo
            for stride in (1, 2)
        ]

    def __getitem__(self, step: int) -> Batch:
        count, height, width = self._batches[step % len(self._batches)]
        generators = [np.random.default_rng([self.seed, step, index]) for index in range(RANK, count, WORLD)]
        rows = [self._row(rng, (height, width)) for rng in generators]
        return Batch(*(torch.from_numpy(np.stack(column)).permute(0, 3, 1, 2).float() for column in zip(*rows)))

    def _row(self, rng: Generator, size: Size) -> list[np.ndarray]:
        shares = np.array(list(self._mix.values()), float)
        kind = rng.choice(list(self._mix), p=shares / shares.sum())
        example: Example = getattr(self, kind)(rng, size)
        depth, rgb, truth, weight, squared, has_colour = example[:6]
        confidence_weight = weight if example.confidence_weight is None else example.confidence_weight
        outliers = np.zeros(size, np.float32) if example.outliers is None else example.outliers
        outlier_weight = (depth > 0) * np.float32(example.outlier_weight)
        if np.count_nonzero(depth) < 10:
            depth, weight, confidence_weight = truth, np.zeros_like(weight), np.zeros_like(weight)
        coverage = np.ones(size, np.uint8)
        if kind != "paper":
            power = np.float32(np.exp(rng.normal(0, 0.12 if squared else 0.3)))  # a deeper or flatter scene
            depth, truth = depth**power, truth**power
            coverage = colour_coverage(rng, size) * (1 if has_colour is None else has_colour)
        images = [depth, recolour(rng, rgb), coverage.astype(np.uint8), truth]
        images += [each.astype(np.float32) for each in (weight, confidence_weight, outliers, outlier_weight)]
        if rng.random() < (0.3 if "stereo" in kind else 0.5):  # stereo shadows mostly fall on the left
            images = [cv2.flip(image, 1) for image in images]
        return [*map(np.atleast_3d, images), np.full((1, 1, 1), squared)]

    def paper(self, rng: Generator, size: Size) -> Example:
        """The papers' task as it stands: 500 readings in the centre 320x224, or a part of that."""
        rgb, truth, _ = pick(rng, self.corpus.dense).part(np.s_[8:-8, :])
        truth, depth = truth.astype(np.float32), np.zeros(truth.shape, np.float32)
        kept = rng.choice(truth.size, 500, replace=False)
        depth.flat[kept] = truth.flat[kept]
        part = window(rng, truth.shape, size)
        return Example(depth[part], rgb[part], truth[part], np.ones(size, np.float32), squared=True)

    def sparse(self, rng: Generator, size: Size) -> Example:
        """The same at other scales and densities."""
        is_real = rng.random() < 0.85
        rgb, truth = self._real(rng, size, WITHOUT_WHITE_BORDER) if is_real else self._generated(rng, size)[:2]
        share = 500 / (304 * 228) * (rng.uniform(0.7, 1.3) if rng.random() < 0.9 else rng.uniform(1, 10))
        kept = rng.integers(0, truth.size, int(share * truth.size))
        depth = np.zeros_like(truth)
        depth.flat[kept] = truth.flat[kept]
        return Example(depth, rgb, truth, np.ones_like(truth), squared=True)

    def real(self, rng: Generator, size: Size) -> Example:
        """NYU's edges are soft, so half of its frames get generated furniture with sharp ones."""
        rgb, truth = self._real(rng, size)
        is_sharp = cv2.dilate(jumps(truth), np.ones((3, 3), np.uint8)) < 0.05  # its ramps are much like flying pixels
        if rng.random() < 0.5:
            front_rgb, front, solid = self._generated(rng, size)
            front *= rng.uniform(0.5, 1.1) * truth.mean() / front.mean()
            pasted = (solid > 1) & (front < truth)  # all but the room and its floor
            rgb, truth = cv2.copyTo(front_rgb, pasted.view(np.uint8), rgb), np.where(pasted, front, truth)
        example = self._faulty(rng, rgb, truth, None)
        is_labelled = is_sharp | np.asarray(example.outliers)
        return example._replace(outlier_weight=is_labelled * example.outlier_weight)

    def erased(self, rng: Generator, size: Size) -> Example:
        """Whole objects lose their readings, as black and shiny ones do."""
        rgb, truth = self._real(rng, size) if rng.random() < 0.8 else self._generated(rng, size)[:2]
        depth = sense(rng, truth, rgb) if rng.random() < 0.5 else truth
        objects = objects_in_front(rng, truth)
        depth = depth * ~widened(rng, objects, 4)
        weight = np.maximum(objects, np.float32(0.3) * (depth == 0))
        return Example(depth, rgb, truth, weight, outlier_weight=0.0)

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
        depth = reduce_depth(torch.from_numpy(truth * ~holes), stride).numpy()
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
        return self._matched(rng, pick(rng, self.scenes), size)

    def real_stereo(self, rng: Generator, size: Size) -> Example:
        fitting = [each for each in self._real_stereo if min(np.subtract(each.truth.shape, size)) >= 0]
        return self._matched(rng, pick(rng, fitting or self.scenes), size)

    def hidden(self, rng: Generator, size: Size) -> Example:
        """The stereo camera's readings stand as the truth, flaws and all, and some are hidden."""
        example = self.stereo(rng, size)
        return self._hide(rng, Frame(example.rgb, example.depth))._replace(outliers=example.outliers)

    def raw(self, rng: Generator, size: Size) -> Example:
        """The same with a real camera's frame, at about the scale of the working grid. Objects too are hidden."""
        frame = pick(rng, self.corpus.raw)
        frame = warped(rng, frame, size, 1 / grid_stride(*frame.depth.shape))
        example = self._hide(rng, frame, erases=bool(frame.depth.any()) and rng.random() < 0.35)
        depth = (
            false_matches(rng, example.depth, example.truth) * (frame.depth > 0)
            if rng.random() < 0.3
            else example.depth
        )
        outliers = (depth > 0) & ~is_right(depth, example.truth)
        return example._replace(
            depth=depth, outliers=outliers, outlier_weight=np.where(outliers, _FEW_CELLS, _UNLABELLED)
        )

    def _matched(self, rng: Generator, scene: GridScene, size: Size) -> Example:
        part = window(rng, scene.truth.shape, size)
        depth, truth, holes, outliers = (
            image[part].astype(np.float32) for image in (scene.matched, scene.truth, scene.holes, scene.outliers)
        )
        is_known = truth > 0
        weight = np.maximum(holes, 0.5 * outliers) * is_known
        return Example(depth, scene.rgb[part], truth.clip(min=1), weight, outliers=outliers, outlier_weight=is_known)

    def _hide(self, rng: Generator, frame: Frame, erases: bool = False) -> Example:
        readings = frame.depth.astype(np.float32)
        if erases:
            hidden = widened(rng, objects_in_front(rng, readings), 4)
        else:
            hidden = smooth_noise(rng, readings.shape, rng.uniform(5, 25)) > rng.uniform(0.6, 1.5)
            if rng.random() < 0.6:
                hidden |= self._mask(rng, readings.shape) if self.corpus.masks else readings[:, ::-1] == 0
        scored = cv2.blur(hidden.astype(np.float32), (3, 3)) * (readings > 0)
        return Example(readings * ~hidden, frame.rgb, readings.clip(min=1), scored, has_colour=frame.has_colour)

    def _mask(self, rng: Generator, size: tuple[int, ...]) -> np.ndarray:
        camera = pick(rng, self.corpus.masks)
        mask = pick(rng, camera)[:: rng.choice([1, -1])]
        return mask[window(rng, mask.shape, size)]

    def _real(self, rng: Generator, size: Size, part: tuple[slice, ...] = MEASURED_PART) -> tuple[np.ndarray, ...]:
        rgb, truth, _ = warped(rng, pick(rng, self.corpus.dense).part(part), size)
        return rgb, truth.astype(np.float32)

    def _generated(self, rng: Generator, size: Size) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scene = pick(rng, self.scenes)
        part = window(rng, scene.truth.shape, size)
        return scene.rgb[part], scene.truth[part].astype(np.float32), scene.solid[part]

    def _faulty(self, rng: Generator, rgb: np.ndarray, truth: np.ndarray, solid: np.ndarray | None) -> Example:
        if rng.random() < 0.35:  # real surfaces are not all planes
            scale = rng.uniform(6, 50)
            truth = truth * np.exp(0.004 * scale * rng.random() ** 2 * smooth_noise(rng, truth.shape, scale))
        if rng.random() < 0.4:  # a camera's edges stray from the colour's, and estimates should join its own
            truth = ragged_edges(rng, truth)
        depth = sense(rng, truth, rgb, solid)
        if self.corpus.masks and rng.random() < 0.3:
            depth[self._mask(rng, truth.shape)] = 0
        if rng.random() < 0.15:
            depth, rgb = with_patches(rng, depth, rgb)
        if rng.random() < 0.25:
            depth = flying_pixels(rng, depth, truth)
        unknowable = np.zeros(truth.shape, bool)
        for _ in range(rng.choice([0, 1, 2], p=[0.7, 0.2, 0.1])):
            rgb, truth, where = with_occluder(rng, rgb, truth)
            if rng.random() < 0.25:  # or a small thing that is measured would pass for a speck
                depth, unknowable = np.where(where, truth, depth), unknowable & ~where
            else:
                depth, unknowable = depth * ~widened(rng, where, 2), unknowable | where
        behind = truth
        if rng.random() < 0.3:
            depth, rgb, truth = with_cables(rng, depth, rgb, truth)
        sensed = depth
        if rng.random() < 0.45:
            depth = false_matches(rng, depth, truth)
        has_colour = None
        if rng.random() < 0.12:  # a colour camera beside the depth camera cannot see behind near things
            has_colour = ~shadows(rng.uniform(1, 8) * float(truth.mean()) / truth[:, ::-1])[:, ::-1]
        if rng.random() < 0.5:
            rgb = shifted(rng, rgb)
        # A cell with a reading can still hold holes at full size, mostly beside other holes.
        holes = (depth == 0).astype(np.float32)
        weight = np.maximum(holes, 0.5 * cv2.blur(holes, (3, 3)) + 0.005)
        weight[truth != behind] *= 3  # a cable has few pixels, and matters
        outliers = (depth > 0) & ~is_right(depth, truth) & ~is_right(depth, behind)
        weight[outliers] = 1
        outlier_weight = np.where((depth != sensed) | (truth != behind), _FEW_CELLS, 1)
        depth_weight = np.where(unknowable, _UNKNOWABLE * weight, weight)
        return Example(depth, rgb, truth, depth_weight, False, has_colour, weight, outliers, outlier_weight)
