"""The shipped weights beside the classical fills, in one table."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks import shapes
from benchmarks.streams import print_heading, print_row
from dcnlar_ros import Completer
from dcnlar_ros.depth import nearest_fill
from dcnlar_ros.evaluation import baselines
from dcnlar_ros.evaluation.evaluate import evaluate
from dcnlar_ros.evaluation.metrics import errors, is_right
from dcnlar_ros.messages.topics import Camera
from dcnlar_ros.recordings.folder import Folder
from dcnlar_ros.settings import Settings
from training.data import VALIDATION_SCENES, read_frames
from training.validation import hidden_trials

BLANK = "DC-NLAR, blank colour"
# A row's heading, its figure and its format.
HOLES = [("MAE, m", "mae", ".4f"), ("bad", "bad", ".1%")]
SAMPLES = [("RMSE, m", "rmse", ".4f")]
SETS = {
    "Stereo": ("holes/stereo", "truth"),
    "Kinect": ("holes/kinect", "truth"),
    "Glass": ("sensors_glass", "truth"),
    "Kinect v2": ("sun/frames", "truth"),
    "NYU-500": ("nyu/test", "500"),
    "NYU-500 wide": ("nyu/test", "500-wide"),
    "SUN-500": ("sun/frames", "500"),
}
Row = tuple[str, str, dict[str, float | None]]


class DepthOnly(Folder):
    def camera(self, settings: Settings) -> Camera:
        return super().camera(settings)._replace(colour=None)


def scored_sets(data: Path, names: list[str], options: dict) -> Iterator[Row]:
    for name in names:
        folder, protocol = SETS[name]
        scores = evaluate(Folder(data / folder), Settings(**options), protocol).methods
        if protocol == "truth":
            scores[BLANK] = evaluate(DepthOnly(data / folder), Settings(method="dcnlar", **options)).methods["DC-NLAR"]
        for heading, key, style in HOLES if protocol == "truth" else SAMPLES:
            yield f"{name}: {heading}", style, {method: figures[key] for method, figures in scores.items()}


def other_tests(data: Path, options: dict) -> Iterator[Row]:
    completer = Completer(**options)
    fills = {"DC-NLAR": completer, "SBI": lambda depth, rgb: completer(depth), **baselines.installed()[0]}

    def outcomes(trials):
        for trial in trials:
            for name, fill in fills.items():
                outcome = fill(trial.depth, trial.rgb)
                dense = getattr(outcome, "depth", outcome)
                trusted = outcome.trusted[trial.scored] > 0 if hasattr(outcome, "trusted") else None
                yield name, nearest_fill(dense)[trial.scored], trial.truth[trial.scored], trusted

    rows = defaultdict(lambda: defaultdict(list))
    for title, frames in (
        ("Hidden, validation cameras", read_frames(data / "sensors", "depth", VALIDATION_SCENES)),
        ("Hidden, Kinect v2", read_frames(data / "sun" / "frames", "depth")),
    ):
        maes = defaultdict(list)
        for name, estimate, truth, _ in outcomes(hidden_trials(frames, np.random.default_rng(0))):
            maes[name].append(errors(estimate, truth).mae)
        shares = {name: sum(each) / sum(maes["Nearest fill"]) for name, each in maes.items()}
        yield f"{title}: MAE over nearest fill's", ".2f", shares
        typical = {name: geometric_mean(np.divide(each, maes["Nearest fill"])) for name, each in maes.items()}
        yield f"{title}: the same for a typical frame", ".2f", typical
    for name, estimate, _, trusted in outcomes(shapes.edges()):
        is_flying = ~is_right(estimate, np.array(shapes.NEAR)) & ~is_right(estimate, np.array(shapes.FAR))
        rows["Edge: flying"][name].extend(is_flying)
        rows["Edge: trusted, flying"][name].extend([] if trusted is None else is_flying[trusted])
    for name, estimate, truth, _ in outcomes(shapes.cables()):
        rows["Cable: restored"][name].extend(is_right(estimate, truth))
    for title, row in rows.items():
        yield title, ".2%", {name: np.mean(each) for name, each in row.items() if each}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--sets", choices=SETS, nargs="*", default=list(SETS))
    parser.add_argument("--weights", default="")
    parser.add_argument("--runtime", default="auto")
    given = parser.parse_args()
    options = {"weights": given.weights, "runtime": given.runtime}
    rows = [*scored_sets(given.data, given.sets, options), *other_tests(given.data, options)]
    methods = list(rows[0][2])
    print_heading("Accuracy", "", *methods)
    for title, style, figures in rows:
        print_row(title, *("" if figures.get(method) is None else format(figures[method], style) for method in methods))


if __name__ == "__main__":
    main()
