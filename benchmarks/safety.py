"""How much is trusted or rejected, and how rightly. Pixels are pooled within each set."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import shapes
from benchmarks.streams import print_heading, print_row
from dcnlar_ros import Completer
from dcnlar_ros.depth import nearest_fill
from dcnlar_ros.evaluation.metrics import is_right
from dcnlar_ros.evaluation.protocols import Trial, real_holes
from training.data import read_frames
from training.validation import erased_trial, hidden_trials

REAL_HOLES = {"Stereo": "holes/stereo", "Kinect": "holes/kinect", "Glass": "sensors_glass"}


def sets(data: Path) -> Iterator[tuple[str, list[Trial]]]:
    for name, folder in REAL_HOLES.items():
        pairs = zip(*(read_frames(data / folder, each) for each in ("depth", "truth")))
        yield name, [real_holes(frame.depth, frame.rgb, truth.depth) for frame, truth in pairs]
    rng = np.random.default_rng(0)
    yield "Hidden, robot", hidden_trials(read_frames(data / "streams" / "d435_robot", "depth"), rng)
    erased = [erased_trial(frame, rng) for frame in read_frames(data / "sun" / "frames", "depth")]
    yield "Erased objects", [trial for trial in erased if trial.scored.any()]


def floor_rise(completer: Completer, height: float) -> list[float]:
    """The most that a trusted floor rises within 2.5 m and anywhere, as a share of the camera's height."""
    rises = []
    for trial in shapes.floors(height):
        trusted = trial.completed_by(completer).trusted
        rise = np.where(trial.scored & (trusted > 0), 1 - trusted / trial.truth, 0)
        rises.append([rise[trial.truth < 2.5].max(initial=0), rise.max()])
    return np.max(rises, axis=0).tolist()


def score(completer: Completer, trials: list[Trial], readings_have_truth: bool) -> list[str]:
    trusted, right, errors, rejected, right_readings, of_all = [], [], [], [], [], []
    for trial in trials:
        result, known = trial.completed_by(completer), (trial.depth > 0) & (trial.truth > 0)
        truth = trial.truth[trial.scored].astype(float)
        errors.append([np.abs(each[trial.scored] - truth).mean() for each in (result.depth, nearest_fill(trial.depth))])
        trusted.append(result.trusted[trial.scored] > 0)
        right.append(is_right(result.depth[trial.scored], truth))
        rejected.append(result.rejected[known])
        of_all.append(result.rejected[trial.depth > 0])
        right_readings.append(is_right(trial.depth, trial.truth)[known])
    trusted, right, rejected, right_readings = map(np.concatenate, (trusted, right, rejected, right_readings))
    ours, nearest = np.mean(errors, axis=0)
    shares = [trusted.mean(), right[trusted].mean(), (trusted & ~right).mean(), np.concatenate(of_all).mean()]
    cells = [f"{ours / nearest:.2f}", *(f"{share:.1%}" for share in shares)]
    judged = (
        f"{rejected[~right_readings].mean():.1%} / {rejected[right_readings].mean():.1%}" if readings_have_truth else ""
    )
    return [*cells, judged]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--weights")
    options = parser.parse_args()
    completer = Completer(weights=options.weights, runtime="torch")  # the sets have many sizes
    columns = "Trusted", "Of those, right", "Trusted and wrong", "Readings rejected", "Of wrong / right ones"
    print_heading("Safety", "Set", "Method", "MAE over nearest fill's", *columns)
    for name, trials in sets(options.data):
        for title, method in (("DC-NLAR", "dcnlar"), ("SBI", "sbi")):
            figures = score(completer.configured(method, completer.trust_threshold), trials, name == "Stereo")
            print_row(name, title, *figures)
    print_heading("The most that a trusted floor rises", "Method", "Camera, m", "Within 2.5 m", "Anywhere")
    for title, method in (("DC-NLAR", "dcnlar"), ("SBI", "sbi")):
        for height in (1.2, 0.25):
            rises = floor_rise(completer.configured(method, completer.trust_threshold), height)
            print_row(title, str(height), *(f"{rise:.1%}" for rise in rises))


if __name__ == "__main__":
    main()
