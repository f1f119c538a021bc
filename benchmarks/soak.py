"""The node's memory and latency over ten minutes, with bad frames and a driver that is killed every minute."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import rclpy
from rosbags.rosbag2 import StoragePlugin

from benchmarks.speed_processes import fill_cache
from benchmarks.streams import CAMERA, D435_TRANSFORM, TOPICS, print_heading, print_row, stream, write_bag
from dcnlar_ros.messages.outputs import OUTPUTS
from dcnlar_ros.messages.types import Entry, stamp_of
from dcnlar_ros.node.conversions import TYPES
from dcnlar_ros.node.probe import node_process, stay_on_this_machine
from dcnlar_ros.node.session import ros_session, spin_until
from training.data import Frame, read_frames

NAMESPACE = "/dcnlar_soak"
FAULTS = (
    lambda image: replace(image, data=image.data[:999]),
    lambda image: replace(image, encoding="nonsense"),
    lambda image: replace(image, data=np.zeros_like(image.data)),
)


def faulty_stream(frames: list[Frame]) -> Iterator[Entry]:
    """A stock RealSense for two seconds, with each fault once in depth and once in colour."""
    for index, (topic, stamp, message) in enumerate(stream(frames, 60, (848, 480), (1280, 720))):
        frame = index // len(TOPICS)
        if (topic, frame % 20) in ((CAMERA.depth, 5), (CAMERA.colour, 15)):
            message = FAULTS[frame // 20](message)
        yield Entry(NAMESPACE + topic, stamp, message)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--minutes", type=int, default=10)
    options = parser.parse_args()
    stay_on_this_machine()
    fill_cache((848, 480))
    arguments = ["-r", f"__ns:={NAMESPACE}", "-p", f"depth_to_color:={D435_TRANSFORM}", "--log-level", "fatal"]
    arguments += ["-p", f"depth_topic:={NAMESPACE}{CAMERA.depth}"]
    with tempfile.TemporaryDirectory() as folder, node_process(arguments) as process, ros_session([]):
        bag, topics = Path(folder, "bag"), {NAMESPACE + topic: kind for topic, kind in TOPICS.items()}
        write_bag(
            bag, topics, faulty_stream(read_frames(options.data / "holes" / "kinect", "depth")), StoragePlugin.MCAP
        )
        listener, ages = rclpy.create_node("listener", namespace=NAMESPACE), []
        for name in ("depth", "points"):
            note = lambda message, name=name: name == "depth" and ages.append(time.time_ns() - stamp_of(message))  # noqa: E731
            listener.create_subscription(TYPES[OUTPUTS[name]], f"depth_completion/{name}", note, 10)
        print_heading("Latency is from a frame's stamp to its output", "Minute", "Frames", "Median ms", "99th", "MB")
        for minute in range(1, options.minutes + 1):
            end = time.monotonic() + 60
            play = [sys.executable, "-m", "dcnlar_ros.cli", "play", bag, "--loop", "--restamp"]
            with subprocess.Popen(play, stdout=subprocess.DEVNULL) as driver:
                spin_until(listener, lambda end=end: time.monotonic() > end)
                driver.kill()
            memory = psutil.Process(process.pid).memory_info().rss >> 20
            print_row(minute, len(ages), *np.percentile(ages, [50, 99]) / 1e6, memory)
            ages.clear()


if __name__ == "__main__":
    main()
