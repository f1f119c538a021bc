"""dcnlar demo"""

from __future__ import annotations

import argparse
import os
import statistics
import time
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import chain, count
from pathlib import Path

import cv2
import numpy as np

from dcnlar_ros.depth import nearest_fill
from dcnlar_ros.evaluation.metrics import errors
from dcnlar_ros.evaluation.protocols import Trial, real_holes
from dcnlar_ros.messages.encodings import decode_depth
from dcnlar_ros.messages.topics import REALSENSE
from dcnlar_ros.messages.types import SECOND, Entry, Header, Image
from dcnlar_ros.preview import panels
from dcnlar_ros.recordings.folder import TOPICS
from dcnlar_ros.recordings.images import write_image
from dcnlar_ros.recordings.output import new_output
from dcnlar_ros.synthetic.scenes import random_scene
from dcnlar_ros.synthetic.stereo import match_stereo

PICTURE = Path("dcnlar_demo.png")
_SCENE = 9


def run(options: argparse.Namespace) -> None:
    path = options.output or (PICTURE if options.force else _free_name())
    with new_output(path, [], options.force) as draft:
        write_image(draft, _demonstrate(options.frames))
    print(f"Saved {path}")


def _free_name() -> Path:
    names = chain([PICTURE], (PICTURE.with_stem(f"{PICTURE.stem}_{number}") for number in count(2)))
    return next(name for name in names if not os.path.lexists(name))


def _demonstrate(frames: int) -> np.ndarray:
    """Prints the figures, and returns the picture."""
    rng = np.random.default_rng(_SCENE)
    view, matched = match_stereo(rng, random_scene(rng))
    trial = real_holes(np.rint(1000 * matched).astype(np.uint16), view.rgb, 1000 * view.depth)
    print(f"A generated room, seen by a stereo camera at 640x480: {trial.scored.mean():.0%} of the depth is missing.")

    completed, speed = (_through_node if find_spec("rclpy") else _directly)(trial, frames)
    ours, theirs = (
        errors(each[trial.scored], trial.truth[trial.scored]) for each in (completed, nearest_fill(trial.depth))
    )
    print(f"Speed: {speed}")
    print(f"Mean error in the holes: {ours.mae:.0f} mm (nearest fill: {theirs.mae:.0f} mm)")

    colour, before, after, truth = map(np.array, panels(view.rgb, trial.depth, completed, trial.truth))
    for panel, label in ((colour, "colour"), (truth, "truth"), (before, "before"), (after, "after")):
        cv2.rectangle(panel, (0, 0), (120, 40), (255, 255, 255), -1)
        cv2.putText(panel, label, (10, 29), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (0, 0, 0), 2, cv2.LINE_AA)
    return np.vstack([np.hstack([before, after]), np.hstack([colour, truth])])


def _through_node(trial: Trial, frames: int) -> tuple[np.ndarray, str]:
    from dcnlar_ros.node.probe import measure

    def entries() -> Iterator[Entry]:
        assert trial.rgb is not None and REALSENSE.colour
        for index in range(frames):
            stamp = SECOND + index * SECOND // 30
            header = Header.at(stamp, "camera")
            yield Entry(REALSENSE.colour, stamp, Image.of(trial.rgb, "rgb8", header))
            yield Entry(REALSENSE.depth, stamp, Image.of(trial.depth, "16UC1", header))

    print("Starting the node, and playing the scene to it over DDS...", flush=True)
    measurement = measure(TOPICS, entries(), "--log-level", "error")
    return decode_depth(measurement.last), measurement.summary()


def _directly(trial: Trial, frames: int) -> tuple[np.ndarray, str]:
    from dcnlar_ros.completer import Completer

    print("rclpy is not installed, so this calls Completer directly, without the node.")
    completer, seconds = Completer(), []
    for _ in range(frames):
        started = time.perf_counter()
        result = completer(trial.depth, trial.rgb)
        seconds.append(time.perf_counter() - started)
    median = statistics.median(seconds)
    return result.depth, f"{1 / median:.1f} frames a second, median latency {median * 1e3:.0f} ms"
