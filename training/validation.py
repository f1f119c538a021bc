"""The validation frames, which share no scene with training or with any scored set."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from statistics import geometric_mean

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from dcnlar_ros.depth import nearest_fill
from dcnlar_ros.errors import InputError
from dcnlar_ros.evaluation import protocols
from dcnlar_ros.evaluation.metrics import errors, is_right
from dcnlar_ros.evaluation.protocols import Trial
from dcnlar_ros.models.grid import grid_stride
from dcnlar_ros.models.network import Network
from dcnlar_ros.models.postprocess import UNSUPPORTED
from dcnlar_ros.result import TRUST_THRESHOLD, Result
from dcnlar_ros.synthetic.faults import sense, strokes
from dcnlar_ros.synthetic.occluders import objects_in_front, widened
from training.calibration import TRANSPARENT, completer_of, fit_outlier_threshold, fit_platt, raw_logits
from training.data import MEASURED_PART, WITHOUT_WHITE_BORDER, Corpus, Frame
from training.recipe import Recipe, choose
from training.scenes import stereo_scene

_VALIDATION_SEED = 2
_PIXELS_PER_SET = 100_000
_STEREO_SCENES = 24
_BY_RMSE = ("nyu500", "strokes")


class Validation:
    def __init__(self, corpus: Corpus, recipe: Recipe) -> None:
        dense, raw = (
            list(frames[:: 1 + (len(frames) - 1) // recipe.validation_frames or 1])
            for frames in (corpus.dense_validation, corpus.raw_validation)
        )
        cropped = [Frame(each.rgb, each.depth.astype(np.float32)).part(WITHOUT_WHITE_BORDER) for each in dense]

        def stereo(rng: Generator, is_photo: bool) -> list[Trial]:
            photos, count = [each.part(MEASURED_PART) for each in dense], min(_STEREO_SCENES, recipe.validation_frames)
            scenes = [stereo_scene(rng, photos, is_photo) for _ in range(min(count, recipe.scenes))]
            return [protocols.real_holes(depth, view.rgb, view.depth) for view, depth in scenes]

        makers: dict[str, Callable[[Generator], list[Trial]]] = {
            "nyu500": lambda rng: [protocols.sparse_samples(each.depth, each.rgb, rng) for each in cropped],
            "faults": lambda rng: [protocols.real_holes(sense(rng, z, rgb), rgb, z) for rgb, z, _ in cropped],
            "hidden": lambda rng: hidden_trials(raw, rng),
            "margins": lambda rng: [_without_margins(frame) for frame in raw],
            "erased": lambda rng: [erased_trial(frame, rng) for frame in cropped + raw],
            "real_stereo": lambda rng: [
                protocols.real_holes(z, rgb, truth) for rgb, z, truth in corpus.stereo_validation
            ],
            "strokes": lambda rng: [
                protocols.real_holes(nearest_fill(truth) * ~strokes(rng, truth.shape), rgb, truth)
                for rgb, _, truth in corpus.stereo_validation[: recipe.validation_frames]
            ],
            "stereo": lambda rng: stereo(rng, is_photo=False),
            "photos": lambda rng: stereo(rng, is_photo=True),
        }
        self.sets: dict[str, list[Trial]] = {}
        for name in recipe.validation:
            trials = choose("validation set", name, makers)(np.random.default_rng([_VALIDATION_SEED, *name.encode()]))
            if trials := [each for each in trials if each.scored.any() and each.depth.any()]:
                self.sets[name] = trials
        if not self.sets:
            raise InputError(f"The data has no frames for {', '.join(recipe.validation)}. Give another --recipe.")
        self._nearest = {
            name: _error(name, trials, [nearest_fill(trial.depth) for trial in trials])
            for name, trials in self.sets.items()
        }

    def calibrate(self, network: Network) -> dict[str, float]:
        """Fits the network's calibration. Returns each set's error as a share of nearest fill's, and how safe it is."""
        figures, safety = {}, {}
        # Real frames, if there are any: generated ones have other faults.
        if judged := next((self.sets[name] for name in ("real_stereo", "stereo") if name in self.sets), None):
            safety["outliers_rejected"] = fit_outlier_threshold(network, judged)
        network.calibration.copy_(torch.tensor(TRANSPARENT))
        completer, samples = completer_of(network), {}
        for name, trials in self.sets.items():
            results = [trial.completed_by(completer) for trial in trials]
            figures[name] = _error(name, trials, [result.depth for result in results]) / self._nearest[name]
            if name not in _BY_RMSE or set(self.sets) <= set(_BY_RMSE):  # no camera's holes look like those
                samples[name] = _sample(trials, results)
        figures["mean"] = float(np.mean(list(figures.values())))

        logits, is_supported, right = (torch.cat(column) for column in zip(*samples.values()))
        fitted = is_supported if is_supported.any() else ~is_supported
        network.calibration.copy_(fit_platt(logits[fitted], right[fitted].float()))
        for name, (logit, supported, correct) in {"all": (logits, is_supported, right), **samples}.items():
            trusted = supported & (network.confidence(logit.to(network.calibration.device)).cpu() >= TRUST_THRESHOLD)
            prefix = "" if name == "all" else f"{name}_"
            safety[f"{prefix}trusted"] = trusted.float().mean().item()
            safety[f"{prefix}trusted_right"] = correct[trusted].float().mean().nan_to_num().item()
        safety["right"] = right.float().mean().item()
        return {name: round(value, 4) for name, value in (figures | safety).items()}


def _sample(trials: Sequence[Trial], results: Sequence[Result]) -> tuple[Tensor, Tensor, Tensor]:
    """Scored pixels, as many from each frame: their raw logits, whether the guard passes them, and which are right."""
    rng, confidences, outcomes = np.random.default_rng(0), [], []
    for trial, result in zip(trials, results):
        pixels = rng.choice(np.flatnonzero(trial.scored & (trial.depth == 0)), _PIXELS_PER_SET // len(trials))
        confidences.append(result.confidence.flat[pixels])
        outcomes.append(is_right(result.depth.flat[pixels], trial.truth.flat[pixels]))
    confidence = torch.from_numpy(np.concatenate(confidences))
    return raw_logits(confidence), confidence > UNSUPPORTED, torch.from_numpy(np.concatenate(outcomes))


def hidden_trials(frames: Sequence[Frame], rng: Generator) -> list[Trial]:
    trials = [
        protocols.hidden_pixels(each.depth, each.rgb, rng)._replace(has_colour=each.has_colour) for each in frames
    ]
    return [trial for trial in trials if trial.scored.any() and trial.depth.any()]


def erased_trial(frame: Frame, rng: Generator) -> Trial:
    stride = grid_stride(*frame.depth.shape)
    objects = objects_in_front(rng, frame.depth, stride)
    return Trial(frame.depth * ~widened(rng, objects, 4 * stride), frame.rgb, frame.depth, objects, frame.has_colour)


def _without_margins(frame: Frame) -> Trial:
    """Holes with readings on one side only, as when depth covers less than the colour image."""
    depth, inside = np.zeros_like(frame.depth), np.s_[50:-50, 50:-50]
    depth[inside] = frame.depth[inside]
    return protocols.real_holes(depth, frame.rgb, frame.depth)


def _error(name: str, trials: list[Trial], estimates: list[np.ndarray]) -> float:
    each = [errors(estimate[trial.scored], trial.truth[trial.scored]) for trial, estimate in zip(trials, estimates)]
    # A geometric mean, so that one frame that reaches 65 m does not decide for the rest.
    return geometric_mean(1e-9 + (frame.rmse if name in _BY_RMSE else frame.mae) for frame in each)
