"""Time from arrays to arrays."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import cv2
import numpy as np
import torch

from benchmarks.streams import CAMERA, D435_TRANSFORM, SIZES, print_heading, print_row, resized, stream
from dcnlar_ros import Completer
from dcnlar_ros.evaluation import baselines
from dcnlar_ros.messages.outputs import OUTPUTS
from dcnlar_ros.pipeline import Intake, Pipeline, observe
from dcnlar_ros.settings import Settings
from training.data import Frame


def interleaved(calls: Mapping[str, Callable], inputs: Iterable[tuple]) -> dict[str, np.ndarray]:
    """Milliseconds of wall and of CPU time for each input but the first. All meet the same load."""
    times = defaultdict(list)
    for arguments in inputs:
        for name, call in calls.items():
            wall, cpu = time.perf_counter(), time.process_time()
            call(*arguments)
            times[name].append((time.perf_counter() - wall, time.process_time() - cpu))
    return {name: 1e3 * np.array(each[1:]).T for name, each in times.items()}


def beside_peers(frames: list[Frame]) -> None:
    peers = {name: fill for name, fill in baselines.installed()[0].items() if name != "Nearest fill"}
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    title = f"Python on {Completer().device}: median CPU ms on one thread"
    print_heading(title, "Size", "Holes", "DC-NLAR", "SBI", *peers, "Telea over DC-NLAR")
    for size in SIZES:
        completer = Completer()
        fills = {"DC-NLAR": completer, "SBI": lambda depth, rgb, fill=completer: fill(depth), **peers}
        for many in (False, True):
            inputs = [(each.depth, each.rgb) for each in (resized(frame, size, many) for frame in frames)]
            times = {name: np.median(cpu) for name, (_, cpu) in interleaved(fills, inputs).items()}
            holes = np.mean([depth == 0 for depth, _ in inputs])
            print_row("{}x{}".format(*size), f"{holes:.0%}", *times.values(), times["Telea"] / times["DC-NLAR"])


def full_preset(frames: list[Frame]) -> None:
    print_heading("`full` in Python: median wall ms", "Size", "One thread", "Two threads", "Telea")
    cv2.setNumThreads(1)
    for size in ((320, 240), (640, 480), (1920, 1080)):
        fills = {threads: Completer(weights="dcnlar-full", threads=threads) for threads in (1, 2)}
        inputs = [(each.depth, each.rgb) for each in (resized(frame, size) for frame in frames[:11])]
        times = interleaved({**fills, "Telea": baselines.telea}, inputs)
        print_row("{}x{}".format(*size), *(np.median(wall) for wall, _ in times.values()))


def by_step(frames: list[Frame]) -> None:
    settings = Settings(depth_to_color=D435_TRANSFORM)
    pipeline = Pipeline(settings)
    jobs = [job for _, job in Intake(settings, CAMERA).drain(stream(frames, 60, (848, 480), (1280, 720)))]
    steps = {
        "Decoding and registration": lambda job, _: observe(job),
        "Completing": lambda _, output: pipeline.completer.complete(output.observation),
    }
    for name in OUTPUTS:  # from a copy of the result, which has nothing cached
        steps[f"`~/{name}`"] = lambda _, output, name=name: replace(output, result=replace(output.result)).message(name)
    print_heading("The steps of a stock RealSense frame, on one thread", "Step", "Median ms")
    for name, (wall, _) in interleaved(steps, ((job, pipeline.step(job)) for job in jobs)).items():
        print_row(name, np.median(wall))
