"""Times each runtime on a GPU, from arrays on the host to arrays on the host."""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.profiler import ProfilerActivity, profile

from dcnlar_ros import Completer
from training.data import Frame, read_frames

SIZES = {"auto": [(320, 240), (640, 480), (1280, 720), (1920, 1080)], "torch": [(640, 480)]}
NAMES = ("dcnlar-lite", "sbi-lite", "dcnlar-full")


def milliseconds(complete: Completer, frame: Frame) -> float:
    started = time.perf_counter()
    complete(frame.depth, frame.rgb)
    return 1e3 * (time.perf_counter() - started)


def row(complete: Completer, frames: list[Frame], size: tuple[int, int]) -> str:
    frames = [Frame(*(cv2.resize(each, size, interpolation=cv2.INTER_NEAREST) for each in one[:2])) for one in frames]
    first, *times = (milliseconds(complete, frame) for frame in frames * 10)
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        milliseconds(complete, frames[0])
    kernels = sum(event.count for event in profiler.key_averages() if event.device_time_total)
    return f"{np.median(times):.2f} | {np.percentile(times, 99):.2f} | {kernels} | {first / 1e3:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--weights", nargs="+", default=NAMES)
    parser.add_argument("--runtimes", choices=SIZES, nargs="+", default=SIZES)
    options = parser.parse_args()
    frames = read_frames(options.data / "holes" / "kinect", "depth")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    print("| Weights | Runtime | Size | Median ms | 99th | Kernels and copies | First frame, s |\n" + "|---" * 7 + "|")
    for name in options.weights:
        for runtime in options.runtimes:
            complete = Completer(name.partition("-")[0], name, "cuda", runtime=runtime)
            for size in SIZES[runtime]:
                print(f"| `{name}` | {runtime} | {size[0]}x{size[1]} | {row(complete, frames, size)} |", flush=True)


if __name__ == "__main__":
    main()
