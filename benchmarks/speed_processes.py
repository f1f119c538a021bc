"""Time and memory of the command line and of the node, each as a process of its own."""

import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.streams import CAMERA, D435_TRANSFORM, TOPICS, Size, print_heading, print_row, resized, stream
from dcnlar_ros import Completer
from dcnlar_ros.messages.types import Entry
from dcnlar_ros.recordings.images import write_image
from training.data import Frame

OPTIONS = {"dcnlar": "--method dcnlar", "sbi": "--method sbi", "full": "--weights dcnlar-full"}
COMMAND_SIZES = [(320, 240), (640, 480), (1920, 1080), (8192, 8192)]
NODE_COLUMNS = (
    "Input",
    "With",
    "Frames",
    "Dropped",
    "Guided",
    "Median ms",
    "99th",
    "CPU ms a frame",
    "Peak MB",
    "First frame, s",
)
RUNS = 10  # under the default DDS profile, where they differ most


class Case(NamedTuple):
    title: str = "640x480"
    size: Size = (640, 480)
    colour_size: Size | None = None  # if it is not aligned
    setting: str = "method:=auto"
    clouds: tuple[str, ...] = ()
    is_stock: bool = False  # whether the publisher has the DDS defaults, as a stock driver does


NODE_CASES = [
    Case(),
    Case(setting="method:=sbi"),
    Case(setting="weights:=dcnlar-full"),
    Case("640x480, with `~/points_clean`", clouds=("points_clean",)),
    Case("1280x720", (1280, 720)),
    Case("Stock RealSense, with clouds", (848, 480), (1280, 720), clouds=("points", "points_measured"), is_stock=True),
]


def peak_megabytes(pid: int) -> int:
    """From the kernel's own count. getrusage would include this process's."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


def fill_cache(size: Size, weights: str | None = None) -> None:
    Completer(weights=weights, threads=1).prepare(size[::-1], np.dtype(np.uint16))


def command_line(frames: list[Frame]) -> None:
    print_heading("`dcnlar complete` on one image, warm cache: seconds and peak MB", "Size", *OPTIONS)
    for size in COMMAND_SIZES:
        fill_cache(size)
        fill_cache(size, "dcnlar-full")
        with tempfile.TemporaryDirectory() as folder:
            rgb, depth, _ = resized(frames[0], size)
            write_image(Path(folder, "rgb.png"), rgb)
            write_image(Path(folder, "depth.png"), depth)
            print_row("{}x{}".format(*size), *(_complete(folder, method) for method in OPTIONS))


def _complete(folder: str, method: str) -> str:
    arguments = f"-m dcnlar_ros.cli complete depth.png --rgb rgb.png {OPTIONS[method]} -o {method}.png".split()
    started, peak = time.perf_counter(), 0
    with subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(TypeError):  # it has just ended
                peak = peak_megabytes(process.pid)
            time.sleep(0.01)
    assert process.returncode == 0
    return f"{time.perf_counter() - started:.1f} / {peak}"


def node(frames: list[Frame]) -> None:
    print_heading("The node at 30 Hz, with the publisher on the same cores", *NODE_COLUMNS)
    for case in NODE_CASES:
        fill_cache(case.size, case.setting.partition("weights:=")[2])
        _print_node_row(frames, case)


def cold_node(frames: list[Frame]) -> None:
    print_heading("The same from an empty cache. The compiling process is not counted", *NODE_COLUMNS)
    for case in (NODE_CASES[0], NODE_CASES[-1]):
        with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, XDG_CACHE_HOME=cache):
            _print_node_row(frames, case)


def default_dds(frames: list[Frame]) -> None:
    print_heading("The same with the default DDS profile at the publisher", *NODE_COLUMNS)
    fill_cache(Case().size)
    for _ in range(RUNS):
        _print_node_row(frames, Case(is_stock=True))


def _print_node_row(frames: list[Frame], case: Case) -> None:
    with multiprocessing.get_context("spawn").Pool(1) as pool:  # a process reads its DDS profile only once
        print_row(case.title, case.setting, *pool.apply(_stream_to_node, (frames, case)))


def _stream_to_node(frames: list[Frame], case: Case) -> list[object]:
    import rclpy
    from diagnostic_msgs.msg import DiagnosticArray
    from rclpy.qos import qos_profile_system_default
    from sensor_msgs.msg import PointCloud2

    from dcnlar_ros.node.probe import Probe, stay_on_this_machine
    from dcnlar_ros.node.session import use_large_frame_profile

    usage, diagnostics = [], []

    def entries() -> Iterator[Entry]:
        (process,) = psutil.Process().children()
        before = sum(process.cpu_times()[:2])
        yield from stream(frames[:5], 450 if case.colour_size else 240, case.size, case.colour_size)
        usage.extend([sum(process.cpu_times()[:2]) - before, peak_megabytes(process.pid)])

    arguments = "-p", case.setting, "-p", f"depth_to_color:={D435_TRANSFORM}", "--log-level", "error"
    stay_on_this_machine()
    if not case.is_stock:
        use_large_frame_profile()
    rclpy.init()
    probe = Probe(TOPICS, CAMERA.depth, qos_profile_system_default if case.is_stock else None)
    probe.create_subscription(DiagnosticArray, "/diagnostics", lambda message: diagnostics.extend(message.status), 10)
    for name in case.clouds:
        probe.create_subscription(PointCloud2, f"depth_completion/{name}", lambda _: None, 10)
    namespace, started = probe.get_namespace(), time.monotonic()
    result = probe.measure(entries(), *arguments)
    rclpy.shutdown()
    figures = [pair for each in diagnostics if each.hardware_id.startswith(namespace) for pair in each.values]
    guided, total = (
        sum(float(pair.value) for pair in figures if pair.key == f"{key} rate (Hz)")
        for key in ("guided output", "output")
    )
    done = len(result.latencies)
    latency = 1e3 * np.percentile(result.latencies, [50, 99])
    return [
        f"{done / len(result.sent):.1%}",
        [pair.value for pair in figures if pair.key == "dropped"][-1],
        f"{guided / total:.0%}",
        *latency,
        1e3 * usage[0] / done,
        usage[1],
        min(result.sent.values()) + result.latencies[0] - started,
    ]
