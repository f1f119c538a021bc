"""Adapting to a user's camera: its recording as a corpus, and what the adapting gained."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dcnlar_ros.completer import MIN_READINGS
from dcnlar_ros.depth import distances, nearest_fill
from dcnlar_ros.errors import InputError
from dcnlar_ros.evaluation.sampling import frame_limit, runs
from dcnlar_ros.evaluation.tally import Tally, distance_bands
from dcnlar_ros.models.network import Network
from dcnlar_ros.pipeline import observe
from dcnlar_ros.recordings.opening import open_recording
from dcnlar_ros.settings import Settings
from training.calibration import completer_of
from training.data import Corpus, Frame
from training.recipe import Recipe
from training.validation import Validation, hidden_trials

FIRST_FRAMES, MOST_FRAMES = 40, 600
_FEWEST_SCORED = 4  # frames, however short the time
# Neighbouring frames are nearly the same, so whole tenths of the recording are held back.
BLOCKS, VALIDATION_BLOCKS, TEST_BLOCKS = 10, (1, 6), (3, 9)


def read_recording(path: Path, settings: Settings, most_frames: int) -> Corpus:
    frames = []
    with open_recording(path) as recording:
        camera = recording.camera(settings)
        settings = replace(settings, depth_scale=recording.depth_scale or settings.depth_scale)
        for _, job in runs(recording, camera, settings, frame_limit(recording, camera, most_frames)):
            try:
                frame = observe(job).observation
            except InputError as error:
                print(f"Skipped a frame. {error}")
                continue
            metres = distances(frame.depth) * frame.unit
            depth = np.rint(1000 * metres * (metres < 65)).astype(np.uint16)
            if np.count_nonzero(depth) < MIN_READINGS:
                continue
            if frame.rgb is None:
                frames.append(Frame(np.zeros((*depth.shape, 3), np.uint8), depth, np.zeros(depth.shape, bool)))
            else:
                frames.append(Frame(frame.rgb.copy(), depth, frame.has_colour))
    if len(frames) < BLOCKS:
        raise InputError(f"{path} has {len(frames)} usable frames. Record at least {BLOCKS}, and better a few minutes.")

    def among(blocks: Sequence[int]) -> list[Frame]:
        return [frame for index, frame in enumerate(frames) if index * BLOCKS // len(frames) in blocks]

    teaching = [block for block in range(BLOCKS) if block not in VALIDATION_BLOCKS + TEST_BLOCKS]
    return Corpus(raw=among(teaching), raw_validation=among(VALIDATION_BLOCKS), raw_test=among(TEST_BLOCKS))


def validation_within(seconds: float, corpus: Corpus, recipe: Recipe, network: Network) -> Validation:
    """With as many of the recipe's frames as can be made and scored in that time, which a trial of a few shows."""
    if seconds == math.inf or recipe.validation_frames <= _FEWEST_SCORED:
        return Validation(corpus, recipe)
    started = time.monotonic()
    smallest = Validation(corpus, replace(recipe, validation_frames=_FEWEST_SCORED))
    smallest.calibrate(copy.deepcopy(network))
    taken = time.monotonic() - started
    frames = min(int(_FEWEST_SCORED * (seconds - taken) / taken), recipe.validation_frames)
    return Validation(corpus, replace(recipe, validation_frames=frames)) if frames > _FEWEST_SCORED else smallest


def before_and_after(frames: Sequence[Frame], before: Network, after: Network, seconds: float) -> str:
    """On as many of the frames as the time allows."""
    deadline, rng, scored = time.monotonic() + seconds, np.random.default_rng(0), 0
    completers = {"nearest fill": None, "before": completer_of(before), "after": completer_of(after)}
    tallies = {name: Tally() for name in completers}
    for index in rng.permutation(len(frames)):
        started = time.monotonic()
        for trial in hidden_trials([frames[index]], rng):
            scored += 1
            for name, completer in completers.items():
                outcome = trial.completed_by(completer) if completer else nearest_fill(trial.depth)
                tallies[name].start_run()  # shuffled frames have no flicker to measure
                tallies[name].add(trial, distance_bands(trial), outcome, 0.001, 0)
        if scored >= _FEWEST_SCORED and 2 * time.monotonic() - started > deadline:  # the next would end too late
            break
    if not scored:
        return "The held-back frames have too few readings to hide any, so there is no report."
    lines = [f"Hidden readings in {scored} held-back frames (the real holes have no truth, and go unscored):"]
    for name, tally in tallies.items():
        figures = tally.summary()
        line = f"  {name:<13}MAE {figures['mae']:.4f} m, {figures['bad']:.1%} more than 5% off"
        if figures["trusted_right"] is not None:
            line += f", {figures['trusted']:.0%} trusted and {figures['trusted_right']:.1%} of those right"
        lines.append(line)
    return "\n".join(lines)
