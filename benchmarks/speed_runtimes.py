"""The one model definition on each runtime that we have tried."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from benchmarks.speed_python import interleaved
from benchmarks.streams import print_heading, print_row
from dcnlar_ros import Completer
from dcnlar_ros.cli.__main__ import main as dcnlar
from dcnlar_ros.cli.export import ExportedModel
from dcnlar_ros.models.frame import FrameModel
from dcnlar_ros.models.weights import load_weights
from training.data import Frame


def through_completer(runtime: str) -> Callable:
    completer = Completer("dcnlar", device="cpu", runtime=runtime)
    return lambda depth, rgb: completer(depth, rgb).confidence


def compiled() -> Callable:
    model = ExportedModel(FrameModel(load_weights("dcnlar-lite")[0])).to(memory_format=torch.channels_last)
    run = torch.no_grad()(torch.compile(model, options={"freezing": True}))
    return lambda *images: run(*map(torch.from_numpy, images))


def onnx_runtime() -> Callable:
    import onnxruntime

    with tempfile.TemporaryDirectory() as folder:
        dcnlar(["export", "-o", str(Path(folder, "model.onnx"))])
        session = onnxruntime.InferenceSession(Path(folder, "model.onnx"))
    return lambda depth, rgb: session.run(None, {"depth": depth, "rgb": rgb})


RUNTIMES = {
    "OpenVINO": lambda: through_completer("auto"),
    "Eager torch": lambda: through_completer("torch"),
    "`torch.compile`": compiled,
    "ONNX Runtime": onnx_runtime,
}


def compare(frames: list[Frame]) -> None:
    """One after another, since the idle threads of some would slow the next."""
    torch.set_num_threads(os.cpu_count())  # a Pipeline may have lowered it
    inputs, rows = [(frame.depth.astype(np.float32), frame.rgb) for frame in frames] * 3, []
    for name, build in RUNTIMES.items():
        started = time.perf_counter()
        run = build()
        run(*inputs[0])
        setup = time.perf_counter() - started
        rows.append((name, *np.median(interleaved({name: run}, inputs)[name], axis=1), setup))
    print_heading(
        "DC-NLAR on float depth at 640x480, with its confidence", "Runtime", "Median ms", "CPU ms", "Set-up, s"
    )
    for row in rows:
        print_row(*row)
