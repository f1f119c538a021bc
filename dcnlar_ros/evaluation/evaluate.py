"""Scores our methods and the classical fills on a recording."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from dcnlar_ros.completer import MIN_READINGS, Result
from dcnlar_ros.depth import distances, unit_of
from dcnlar_ros.errors import InputError, gist
from dcnlar_ros.evaluation import baselines, protocols
from dcnlar_ros.evaluation.gallery import Gallery
from dcnlar_ros.evaluation.protocols import PROTOCOLS, Trial
from dcnlar_ros.evaluation.sampling import frame_limit, runs
from dcnlar_ros.evaluation.tally import Tally, distance_bands
from dcnlar_ros.evaluation.untouched import Untouched
from dcnlar_ros.messages.encodings import decode_depth
from dcnlar_ros.messages.outputs import Frame
from dcnlar_ros.messages.types import stamp_of
from dcnlar_ros.pipeline import Pipeline
from dcnlar_ros.recordings.images import rescaled
from dcnlar_ros.recordings.recording import Recording
from dcnlar_ros.settings import Settings

NAMES = {"dcnlar": "DC-NLAR", "sbi": "SBI"}
Contender = Callable[[Trial], np.ndarray | Result]


@dataclass
class Evaluation:
    verdict: str
    notes: list[str]
    settings: dict[str, Any]
    methods: dict[str, dict[str, Any]]  # ours first
    untouched: dict[str, dict[str, float | None]]  # what needs no truth, by output
    gallery: Gallery
    scales: list[str]  # the settings that turned the frames' depth into metres


def evaluate(
    recording: Recording, settings: Settings, protocol: str = "auto", frames: int | None = None, seed: int = 0
) -> Evaluation:
    camera = recording.camera(settings)
    if protocol == "auto":
        protocol = "truth" if recording.has_truth else "hidden"
    if protocol == "truth" and not recording.has_truth:
        raise InputError(f"{recording.path} has no truth. Give it in truth/ or by --truth, or use --protocol hidden.")
    pipeline = Pipeline(settings)
    # Under auto the first row is the node's output, and the second what it would give without colour.
    ours: dict[str, Contender] = {
        NAMES.get(settings.method, NAMES["dcnlar"]): lambda trial: trial.completed_by(pipeline.completer)
    }
    if settings.method == "auto":
        ours[NAMES["sbi"]] = lambda trial: pipeline.completer(trial.depth)
    fills, notes = baselines.installed()
    peers: dict[str, Contender] = {name: partial(_filled_by, fill) for name, fill in fills.items()}

    tallies: dict[str, Tally] = defaultdict(Tally)
    gallery, skipped, without_colour, last_run = Gallery(), [], Counter[str](), -1
    untouched = Untouched()
    scales: set[str] = set()
    notices: dict[str, str] = {}
    limit, total = frame_limit(recording, camera, frames), recording.count(camera.depth)
    for run, job in tqdm(runs(recording, camera, settings, limit), total=limit or total, unit="frame", disable=None):
        if run != last_run:
            for tally in tallies.values():
                tally.start_run()
            if limit:
                untouched.start_run()
        last_run = run
        try:
            output = pipeline.step(job)
            untouched.add(output)
            frame = output.frame
            # One seed for a run hides the same discs in each of its frames, so that flicker shows.
            trial = _trial(protocol, frame, recording, np.random.default_rng([seed, run]))
        except InputError as error:
            skipped.append(str(error))
            continue
        if frame.observation.rgb is None:
            without_colour[recording.explain(frame.why_no_colour)] += 1
        notices |= {gist(notice): notice for notice in output.notices if "without colour" not in notice}
        scales.add("depth_scale" if trial.depth.dtype == np.uint16 else "float_depth_scale")
        unit = frame.observation.unit * recording.relative_scale(stamp_of(frame))
        pipeline.completer.prepare(trial.depth.shape, trial.depth.dtype)  # or its time would count
        completed, mae = _score({**ours, **peers}, trial, unit, tallies)
        gallery.add(recording.frame_name(stamp_of(frame)), mae, output, trial, completed)
    if not tallies:
        raise InputError(
            f"No frame of {recording.path} could be scored. {skipped[0] if skipped else 'All are corrupt.'}"
        )

    scored = len(next(iter(tallies.values())).frames["mae"])
    methods = {name: tally.summary() for name, tally in tallies.items()}
    colourless = sum(without_colour.values())
    if colourless == scored:
        methods.pop(baselines.SMOOTHER, None)
        if settings.method == "auto":
            del methods[NAMES["dcnlar"]]
    how = ", sampled in short runs across the recording (--frames 0 takes all)" if limit else ""
    notes.insert(
        0, f"Scored {scored} of {total} frames of {recording.describe(camera.depth)}{how}, on {PROTOCOLS[protocol]}."
    )
    if colourless and settings.method != "sbi":
        notes.append(f"Frames with no colour to use: {colourless}. {without_colour.most_common(1)[0][0]}".strip())
    if skipped or recording.corrupt:
        notes.append(f"Skipped {len(skipped)} frames and {recording.corrupt} corrupt messages. {''.join(skipped[:1])}")
    notes += [*notices.values(), *recording.notes]
    record = {
        "input": str(recording.path),
        "protocol": protocol,
        "seed": seed,
        "frames": scored,
        "sampled": bool(limit),
    }
    topics = {"depth_topic": camera.depth, "color_topic": camera.colour or "", "device": pipeline.completer.device.type}
    record |= asdict(settings) | topics
    return Evaluation(_verdict(methods, protocol), notes, record, methods, untouched.summary(), gallery, sorted(scales))


def _trial(protocol: str, frame: Frame, recording: Recording, rng: np.random.Generator) -> Trial:
    seen = frame.observation
    depth, truth = _plain(seen.depth), None
    if recording.has_truth and protocol != "hidden":
        truth = _plain(decode_depth(recording.truth(stamp_of(frame))))
        if truth.shape != depth.shape:
            raise InputError("The truth has another size than the depth. Save both alike, or use --protocol hidden.")
        if truth.dtype != depth.dtype:  # one is float, and has that type's unit
            factor = unit_of(truth, frame.calibration.depth_scale, frame.calibration.float_depth_scale) / seen.unit
            truth = rescaled(truth, factor, depth.dtype)
    if protocol == "truth":
        assert truth is not None
        trial = protocols.real_holes(depth, seen.rgb, truth)._replace(has_colour=seen.has_colour)
    elif protocol == "hidden":
        trial = protocols.hidden_pixels(depth, seen.rgb, rng)._replace(has_colour=seen.has_colour)
    else:
        small = cv2.resize(depth if truth is None else truth, (320, 240), interpolation=cv2.INTER_NEAREST)
        rgb = None if seen.rgb is None else cv2.resize(seen.rgb, (320, 240), interpolation=cv2.INTER_AREA)
        trial = protocols.sparse_samples(small, rgb, rng, (224, 320) if protocol == "500-wide" else (228, 304))
    if np.count_nonzero(trial.depth) < MIN_READINGS or not trial.scored.any():
        raise InputError(f"A frame had fewer than {MIN_READINGS} readings, or no pixel to score.")
    return trial


def _filled_by(fill: baselines.Fill, trial: Trial) -> np.ndarray:
    return fill(trial.depth, trial.rgb)


def _plain(depth: np.ndarray) -> np.ndarray:
    """With 0 wherever there is no distance, which is all that the peers understand."""
    return distances(depth).astype(depth.dtype)


def _score(
    contenders: Mapping[str, Contender], trial: Trial, unit: float, tallies: Mapping[str, Tally]
) -> tuple[np.ndarray, float]:
    """Returns the first contender's depth and MAE."""
    bands, outcomes = distance_bands(trial), []
    for name, fill in contenders.items():
        started = time.perf_counter()
        outcomes.append(fill(trial))
        tallies[name].add(trial, bands, outcomes[-1], unit, time.perf_counter() - started)
    assert isinstance(outcomes[0], Result)
    return outcomes[0].depth, tallies[next(iter(contenders))].frames["mae"][-1]


def _verdict(methods: Mapping[str, Mapping[str, Any]], protocol: str) -> str:
    ours = next(iter(methods))
    best = min((name for name in methods if name not in NAMES.values()), key=lambda name: methods[name]["mae"])
    mine, theirs = methods[ours]["mae"], methods[best]["mae"]
    change = mine / theirs - 1 if theirs > 1e-6 else 0
    relation = "about the same as" if abs(change) < 0.02 else f"{abs(change):.0%} {'below' if change < 0 else 'above'}"
    verdict = f"{ours}'s mean error is {mine:.4f} m, {relation} the best classical fill's ({best}, {theirs:.4f} m)"
    if protocol == "truth":
        return f"{verdict}."
    return f"{verdict}, on readings hidden for the test: the real holes themselves went unscored."
