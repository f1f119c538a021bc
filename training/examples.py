"""Training batches: crops of real and generated frames, under simulated faults."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.random import Generator

from dcnlar_ros.depth import nearest_fill
from dcnlar_ros.errors import InputError
from dcnlar_ros.evaluation.metrics import is_right
from dcnlar_ros.models.grid import grid_stride, reduce_depth
from dcnlar_ros.synthetic.faults import false_matches, jumps, sense, strokes
from dcnlar_ros.synthetic.occluders import objects_in_front, widened
from dcnlar_ros.synthetic.render import View
from dcnlar_ros.synthetic.textures import pick
from training import damage
from training.augmentation import colour_coverage, recolour, warped, window
from training.batch import Batch, Example
from training.data import MEASURED_PART, WITHOUT_WHITE_BORDER, Corpus, Frame
from training.grid_scene import GridScene, grid_scene
from training.parallel import RANK, WORLD
from training.recipe import Recipe, choose

Size = tuple[int, int]
# Each kind of example, which is a method of `Examples`, and the part of the corpus that it needs.
KINDS = dict.fromkeys(["paper", "sparse", "real", "strokes", "masked", "exact", "erased"], "dense")
KINDS |= {"raw": "raw", "real_stereo": "stereo"}
KINDS |= dict.fromkeys(["generated", "stereo", "hidden"], "")
ROUND = 240  # steps, after which a colour image comes again if the recipe reuses them
_MATCHED = 2.5  # the weight of a stereo matcher's readings in the judgement
_UNLABELLED = 0.3  # the weight of a real camera's readings, taken as right, in the judgement


class Examples(torch.utils.data.Dataset):
    """Item n is this process's share of the batch of step n, and depends on nothing else.

    In each kind of example, `look` draws the colour image and `rng` the readings.
    """

    scenes: Sequence[GridScene] = ()

    def __init__(self, recipe: Recipe, corpus: Corpus, seed: int) -> None:
        self.corpus, self.seed, self._batches, self._reuse = corpus, seed, recipe.batches, recipe.colour_reuse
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
        self._scanned = [Frame(rgb, nearest_fill(truth)) for rgb, _, truth in corpus.stereo]
        self._real_stereo = [
            grid_scene(
                View(rgb, truth / np.float32(1000), np.zeros(truth.shape, np.int16)), matched / np.float32(1000), stride
            )
            for rgb, matched, truth in corpus.stereo
            for stride in (1, 2)
        ]

    def __getitem__(self, step: int) -> Batch:
        count, height, width = self._batches[step % len(self._batches)]
        first_use = step - step // ROUND % self._reuse * ROUND
        rows = []
        for index in range(RANK, count, WORLD):
            look, rng = (np.random.default_rng([self.seed, *key, index]) for key in ((0, first_use), (1, step)))
            rows.append(self._row(look, rng, (height, width)))
        return Batch(*(torch.from_numpy(np.stack(column)).permute(0, 3, 1, 2).float() for column in zip(*rows)))

    def _row(self, look: Generator, rng: Generator, size: Size) -> list[np.ndarray]:
        shares = np.array(list(self._mix.values()), float)
        kind = list(self._mix)[look.choice(len(shares), p=shares / shares.sum())]
        example: Example = getattr(self, kind)(look, rng, size)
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
            coverage = colour_coverage(look, size) * (1 if has_colour is None else has_colour)
        images = [depth, recolour(look, rgb), coverage.astype(np.uint8), truth]
        images += [each.astype(np.float32) for each in (weight, confidence_weight, outliers, outlier_weight)]
        if look.random() < (0.3 if "stereo" in kind else 0.5):  # stereo shadows mostly fall on the left
            images = [cv2.flip(image, 1) for image in images]
        return [*map(np.atleast_3d, images), np.full((1, 1, 1), squared)]

    def paper(self, look: Generator, rng: Generator, size: Size) -> Example:
        """The papers' task as it stands: 500 readings in the centre 320x224, or a part of that."""
        rgb, truth, _ = pick(look, self.corpus.dense).part(np.s_[8:-8, :])
        truth, depth = truth.astype(np.float32), np.zeros(truth.shape, np.float32)
        kept = rng.choice(truth.size, 500, replace=False)
        depth.flat[kept] = truth.flat[kept]
        part = window(look, truth.shape, size)
        return Example(depth[part], rgb[part], truth[part], np.ones(size, np.float32), squared=True)

    def sparse(self, look: Generator, rng: Generator, size: Size) -> Example:
        """The same at other scales and densities."""
        is_real = look.random() < 0.85
        rgb, truth = self._real(look, size, WITHOUT_WHITE_BORDER) if is_real else self._generated(look, size)[:2]
        share = 500 / (304 * 228) * (rng.uniform(0.7, 1.3) if rng.random() < 0.9 else rng.uniform(1, 10))
        kept = rng.integers(0, truth.size, int(share * truth.size))
        depth = np.zeros_like(truth)
        depth.flat[kept] = truth.flat[kept]
        return Example(depth, rgb, truth, np.ones_like(truth), squared=True)

    def real(self, look: Generator, rng: Generator, size: Size) -> Example:
        """NYU's edges are soft, so half of its frames get generated furniture with sharp ones."""
        rgb, truth = self._real(look, size)
        is_sharp = cv2.dilate(jumps(truth), np.ones((3, 3), np.uint8)) < 0.05  # its ramps are much like flying pixels
        if look.random() < 0.5:
            front_rgb, front, solid = self._generated(look, size)
            front *= look.uniform(0.5, 1.1) * truth.mean() / front.mean()
            pasted = (solid > 1) & (front < truth)  # all but the room and its floor
            rgb, truth = cv2.copyTo(front_rgb, pasted.view(np.uint8), rgb), np.where(pasted, front, truth)
        example = damage.faulty(look, rng, rgb, truth, None, self.corpus.masks)
        is_labelled = is_sharp | np.asarray(example.outliers)
        return example._replace(outlier_weight=is_labelled * example.outlier_weight)

    def erased(self, look: Generator, rng: Generator, size: Size) -> Example:
        """Whole objects lose their readings, as black and shiny ones do."""
        rgb, truth = self._real(look, size) if look.random() < 0.8 else self._generated(look, size)[:2]
        depth = sense(rng, truth, rgb) if rng.random() < 0.5 else truth
        objects = objects_in_front(rng, truth)
        depth = depth * ~widened(rng, objects, 4)
        weight = np.maximum(objects, np.float32(0.3) * (depth == 0))
        return Example(depth, rgb, truth, weight, outlier_weight=0.0)

    def generated(self, look: Generator, rng: Generator, size: Size) -> Example:
        rgb, truth, solid = self._generated(look, size)
        return damage.faulty(look, rng, rgb, truth, solid, self.corpus.masks)

    def strokes(self, look: Generator, rng: Generator, size: Size) -> Example:
        """Thin scratches over exact depth, like the overlaid text of the SBI paper.

        Most are drawn at twice the size and then reduced as a camera's frame is, which shows
        the network how the working grid shifts edges.
        """
        stride = 2 if look.random() < 0.8 else 1
        size = (stride * size[0], stride * size[1])
        rgb, truth = self._sharp(look, size)
        holes = strokes(rng, size)
        depth = reduce_depth(torch.from_numpy(truth * ~holes), stride).numpy()
        counts = holes.astype(np.float32) + 1e-4
        weight, total = (
            cv2.resize(each, depth.shape[::-1], interpolation=cv2.INTER_AREA) for each in (counts, counts * truth)
        )
        return Example(depth, rgb[::stride, ::stride], total / weight, weight, squared=True)

    def exact(self, look: Generator, rng: Generator, size: Size) -> Example:
        """Depth with no fault, for a denoiser."""
        rgb, truth = self._sharp(look, size)
        return Example(truth, rgb, truth, np.ones_like(truth))

    def masked(self, look: Generator, rng: Generator, size: Size) -> Example:
        """The SBI paper's two tasks: exact depth under strokes, or under a camera's holes."""
        crops = (self._sharp(look, size) for _ in range(3))  # nearly all of the error is at edges
        rgb, truth = max(crops, key=lambda crop: np.count_nonzero(jumps(crop[1]) > 0.05))
        has_masks = self.corpus.masks and rng.random() < 0.4
        holes = damage.real_holes(rng, self.corpus.masks, size) if has_masks else strokes(rng, size)
        return Example(truth * ~holes, rgb, truth, holes.astype(np.float32), squared=True)

    def stereo(self, look: Generator, rng: Generator, size: Size) -> Example:
        return self._matched(look, pick(look, self.scenes), size)

    def real_stereo(self, look: Generator, rng: Generator, size: Size) -> Example:
        fitting = [each for each in self._real_stereo if min(np.subtract(each.truth.shape, size)) >= 0]
        return self._matched(look, pick(look, fitting or self.scenes), size)

    def hidden(self, look: Generator, rng: Generator, size: Size) -> Example:
        """The stereo camera's readings stand as the truth, flaws and all, and some are hidden."""
        example = self.stereo(look, rng, size)
        frame = Frame(example.rgb, example.depth)
        return damage.hidden(rng, frame, self.corpus.masks)._replace(outliers=example.outliers)

    def raw(self, look: Generator, rng: Generator, size: Size) -> Example:
        """The same with a real camera's frame, at about the scale of the working grid. Objects too are hidden."""
        frame = pick(look, self.corpus.raw)
        frame = warped(look, frame, size, 1 / grid_stride(*frame.depth.shape))
        example = damage.hidden(rng, frame, self.corpus.masks, erases=bool(frame.depth.any()) and rng.random() < 0.35)
        depth = (
            false_matches(rng, example.depth, example.truth) * (frame.depth > 0)
            if rng.random() < 0.3
            else example.depth
        )
        outliers = (depth > 0) & ~is_right(depth, example.truth)
        return example._replace(
            depth=depth, outliers=outliers, outlier_weight=np.where(outliers, damage.FEW_CELLS, _UNLABELLED)
        )

    def _matched(self, look: Generator, scene: GridScene, size: Size) -> Example:
        part = window(look, scene.truth.shape, size)
        depth, truth, holes, outliers = (
            image[part].astype(np.float32) for image in (scene.matched, scene.truth, scene.holes, scene.outliers)
        )
        is_known = truth > 0
        weight = np.maximum(holes, 0.5 * outliers) * is_known
        example = Example(depth, scene.rgb[part], truth.clip(min=1), weight)
        return example._replace(outliers=outliers, outlier_weight=_MATCHED * is_known)

    def _real(self, look: Generator, size: Size, part: tuple[slice, ...] = MEASURED_PART) -> tuple[np.ndarray, ...]:
        rgb, truth, _ = warped(look, pick(look, self.corpus.dense).part(part), size)
        return rgb, truth.astype(np.float32)

    def _sharp(self, look: Generator, size: Size) -> tuple[np.ndarray, ...]:
        """Depth with sharp edges, mirrored to fill the size. Real things have finer outlines than generated ones."""
        if self._scanned and look.random() < 0.4:
            frame = pick(look, self._scanned).part(np.s_[:: look.choice([1, -1]), :])
            frame = warped(look, frame, (240, 320))
        else:
            frame = Frame(*pick(look, self.scenes)[:2])
        down, across = (max(wanted - held, 0) for wanted, held in zip(size, frame.depth.shape))
        rgb, truth = (cv2.copyMakeBorder(image, 0, down, 0, across, cv2.BORDER_REFLECT) for image in frame[:2])
        part = window(look, truth.shape, size)
        return rgb[part], truth[part].astype(np.float32)

    def _generated(self, look: Generator, size: Size) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scene = pick(look, self.scenes)
        part = window(look, scene.truth.shape, size)
        return scene.rgb[part], scene.truth[part].astype(np.float32), scene.solid[part]
