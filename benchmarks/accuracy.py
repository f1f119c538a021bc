"""The shipped weights beside the classical fills, on the scored sets."""

import argparse
from pathlib import Path

from dcnlar_ros.camera.topics import Camera
from dcnlar_ros.evaluation.evaluate import evaluate
from dcnlar_ros.recordings.folder import Folder
from dcnlar_ros.settings import Settings

# Columns: a heading, the figure and its format.
HOLES = [("MAE", "mae", ".4f"), ("bad", "bad", ".1%")]
TRUST = [("kept", "trusted", ".1%"), ("right", "trusted_right", ".1%")]
SAMPLES = [("RMSE", "rmse", ".4f")]
SETS = {
    "Stereo": ("holes/stereo", "truth"),
    "Kinect": ("holes/kinect", "truth"),
    "Glass": ("sensors_glass", "truth"),
    "NYU-500": ("nyu/test", "500"),
    "NYU-500 wide": ("nyu/test", "500-wide"),
    "SUN-500": ("sun/frames", "500"),
}


class DepthOnly(Folder):
    def camera(self, settings: Settings) -> Camera:
        return super().camera(settings)._replace(colour=None)


def print_table(scores: dict, columns: list[tuple[str, str, str]], protocols: tuple[str, ...]) -> None:
    cells = [(name, *column) for name, (_, protocol) in SETS.items() if protocol in protocols for column in columns]
    print("\n| Method | " + " | ".join(f"{name}: {heading}" for name, heading, _, _ in cells) + " |")
    print("|---" * (len(cells) + 1) + "|")
    for method in scores["Stereo"]:
        figures = [(scores[name].get(method, {}).get(key), style) for name, _, key, style in cells]
        if any(value is not None for value, _ in figures):
            print(
                f"| {method} | "
                + " | ".join("-" if value is None else format(value, style) for value, style in figures)
                + " |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    data = parser.parse_args().data
    scores = {}
    for name, (folder, protocol) in SETS.items():
        scores[name] = evaluate(Folder(data / folder), Settings(), protocol).methods
        if protocol == "truth":
            blank = evaluate(DepthOnly(data / folder), Settings(method="dcnlar"), protocol)
            scores[name]["DC-NLAR, blank colour"] = blank.methods["DC-NLAR"]
    print_table(scores, HOLES, ("truth",))
    print_table(scores, TRUST, ("truth",))
    print_table(scores, SAMPLES, ("500", "500-wide"))


if __name__ == "__main__":
    main()
