"""Time per frame through Python, beside the classical fills, and through the command line and the node."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import cv2

from dcnlar_ros import Completer
from dcnlar_ros.cli.play import live_entries
from dcnlar_ros.evaluation import baselines
from dcnlar_ros.node.probe import measure
from dcnlar_ros.recordings.folder import Folder
from dcnlar_ros.recordings.output import write_image
from training.data import Frame, read_frames

SIZES = [(320, 240), (640, 480), (847, 479), (1280, 720), (1920, 1080)]


def resized(frame: Frame, size: tuple[int, int]) -> Frame:
    return Frame(cv2.resize(frame.rgb, size), cv2.resize(frame.depth, size, interpolation=cv2.INTER_NEAREST))


def through_python(frames: list[Frame]) -> None:
    completer = Completer()
    fills = {"DC-NLAR": completer, "SBI": lambda depth, rgb: completer(depth), **baselines.installed()[0]}
    print(f"Median ms on {completer.device}\n\n| Size | {' | '.join(fills)} |\n" + "|---" * (len(fills) + 1) + "|")
    for size in SIZES:
        seconds = defaultdict(list)
        for rgb, depth in [resized(frame, size) for frame in frames] * 2:
            for name, fill in fills.items():  # interleaved, so that all meet the same load
                started = time.perf_counter()
                fill(depth, rgb)
                seconds[name].append(time.perf_counter() - started)
        medians = " | ".join(f"{1e3 * statistics.median(each):.1f}" for each in seconds.values())
        print(f"| {size[0]}x{size[1]} | {medians} |")


def through_command_line(frame: Frame) -> None:
    for size in (SIZES[1], SIZES[-1]):
        with tempfile.TemporaryDirectory() as folder:
            for name, pixels in resized(frame, size)._asdict().items():
                write_image(Path(folder, f"{name}.png"), pixels)
            command = [
                sys.executable,
                "-m",
                "dcnlar_ros.cli",
                "complete",
                "depth.png",
                "--rgb",
                "rgb.png",
                "-o",
                "o.png",
            ]
            started = time.perf_counter()
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        print(f"dcnlar complete, one {size[0]}x{size[1]} image: {time.perf_counter() - started:.1f} s")


def through_node(clip: Folder) -> None:
    for method in ("dcnlar", "sbi"):
        measurement = measure(clip.topics, live_entries(clip, list(clip.topics)), "-p", f"method:={method}")
        print(f"Node, {method}: {measurement.summary()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    data = parser.parse_args().data
    frames = read_frames(data / "holes" / "kinect", "depth")
    through_node(Folder(data / "tum_fr1_xyz_clip"))
    through_command_line(frames[0])
    through_python(frames)


if __name__ == "__main__":
    main()
