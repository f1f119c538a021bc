"""The validation frames, which share no scene with training or with any scored set."""

from __future__ import annotations

from pathlib import Path
from statistics import geometric_mean

import numpy as np
import torch
from torch.nn import functional as F

from dcnlar_ros.completer import TRUST_THRESHOLD, Completer
from dcnlar_ros.evaluation import protocols
from dcnlar_ros.evaluation.baselines import nearest_fill
from dcnlar_ros.evaluation.metrics import errors, is_right
from dcnlar_ros.evaluation.protocols import Trial
from dcnlar_ros.synthetic.faults import sense
from dcnlar_ros.synthetic.scenes import random_scene
from dcnlar_ros.synthetic.stereo import match_stereo
from training.data import VALIDATION_SCENES, Frame, read_frames, read_nyu

_VALIDATION_SEED = 2
_PIXELS_PER_SET = 100_000


class Validation:
    def __init__(self, data: Path, most: int) -> None:
        """Takes at most `most` frames for each set."""
        rng = np.random.default_rng(_VALIDATION_SEED)
        nyu = read_nyu(data, "val")[:most]
        cameras = read_frames(data / "sensors", "depth", VALIDATION_SCENES)[:most]
        photos = [frame.rgb for frame in nyu]
        matched = [match_stereo(rng, random_scene(rng, photos=photos)) for _ in range(min(24, most))]
        dense = [(frame.rgb, frame.depth.astype(np.float32)) for frame in nyu]
        self.sets: dict[str, list[Trial]] = {
            "nyu500": [protocols.sparse_samples(truth, rgb, rng) for rgb, truth in dense],
            "faults": [protocols.real_holes(sense(rng, truth, rgb), rgb, truth) for rgb, truth in dense],
            "hidden": [protocols.hidden_pixels(frame.depth, frame.rgb, rng) for frame in cameras],
            "margins": [_without_margins(frame) for frame in cameras],
            "stereo": [protocols.real_holes(depth, view.rgb, view.depth) for view, depth in matched],
        }
        self.sets = {name: [each for each in trials if each.scored.any()] for name, trials in self.sets.items()}
        self._nearest = {
            name: _error(name, trials, [nearest_fill(trial.depth) for trial in trials])
            for name, trials in self.sets.items()
        }

    def score(self, completer: Completer) -> tuple[dict[str, float], torch.Tensor]:
        """Each set's error as a share of nearest fill's, and the calibration that fits the confidence."""
        figures, chances, outcomes = {}, [], []
        for name, trials in self.sets.items():
            results = [completer(trial.depth, trial.rgb) for trial in trials]
            figures[name] = _error(name, trials, [result.depth for result in results]) / self._nearest[name]
            if name != "nyu500":  # no camera's holes look like 500 samples
                rng = np.random.default_rng(0)
                for trial, result in zip(trials, results):
                    pixels = rng.choice(np.flatnonzero(trial.scored), _PIXELS_PER_SET // len(trials))
                    chances.append(result.confidence.flat[pixels])
                    outcomes.append(is_right(result.depth.flat[pixels], trial.truth.flat[pixels]))
        figures["mean"] = float(np.mean(list(figures.values())))

        logits = torch.from_numpy(np.concatenate(chances)).logit(1e-6)
        right = torch.from_numpy(np.concatenate(outcomes)).float()
        calibration = fit_platt(logits, right)
        trusted = torch.sigmoid(calibration[0] * logits + calibration[1]) >= TRUST_THRESHOLD
        figures["trusted"] = trusted.float().mean().item()
        figures["trusted_right"] = right[trusted].mean().nan_to_num().item()
        return figures, calibration


def fit_platt(logits: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """The slope and offset under which the logits best predict being right."""
    calibration = torch.tensor([1.0, 0.0], requires_grad=True)
    solver = torch.optim.LBFGS([calibration], line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        solver.zero_grad()
        value = F.binary_cross_entropy_with_logits(calibration[0] * logits + calibration[1], right)
        value.backward()
        return value

    solver.step(loss)
    return calibration.detach()


def _without_margins(frame: Frame) -> Trial:
    """Holes with readings on one side only, as when depth covers less than the colour image."""
    depth, inside = np.zeros_like(frame.depth), np.s_[50:-50, 50:-50]
    depth[inside] = frame.depth[inside]
    return protocols.real_holes(depth, frame.rgb, frame.depth)


def _error(name: str, trials: list[Trial], estimates: list[np.ndarray]) -> float:
    each = [errors(estimate[trial.scored], trial.truth[trial.scored]) for trial, estimate in zip(trials, estimates)]
    # A geometric mean, so that one frame that reaches 65 m does not decide for the rest.
    return geometric_mean(1e-9 + (frame.rmse if name == "nyu500" else frame.mae) for frame in each)
