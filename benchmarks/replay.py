"""Memory and time of `dcnlar complete` on a short and a long bag, beside Completer alone."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from rosbags.rosbag2 import StoragePlugin

from benchmarks.streams import write_bag
from dcnlar_ros.messages.types import SECOND, Entry, Header, stamp_of
from dcnlar_ros.pipeline import Intake, Pipeline, observe
from dcnlar_ros.recordings.folder import Folder
from dcnlar_ros.settings import Settings


def looped(clip: Folder, passes: int) -> Iterator[Entry]:
    period = clip.span[1] - clip.span[0] + SECOND // 30
    for turn in range(passes):
        for topic, _, message in clip.read(clip.topics):
            message.header = Header.at(stamp_of(message) + turn * period, message.header.frame_id)
            yield Entry(topic, stamp_of(message), message)


def replay(bag: Path) -> tuple[float, float]:
    """Seconds, start-up included, and peak megabytes."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "dcnlar_ros.cli", "complete", bag, "-o", bag.with_name("out")]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def completer_alone(clip: Folder, passes: int) -> float:
    settings = Settings(threads=os.cpu_count())  # as a plain Completer has
    camera, pipeline = clip.camera(settings), Pipeline(settings)
    frames = [observe(job).observation for _, job in Intake(settings, camera).drain(clip.read(camera.streams))]
    pipeline.completer.complete(frames[0])
    started = time.perf_counter()
    for frame in frames * passes:
        pipeline.completer(frame.depth, frame.rgb)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    clip = Folder(parser.parse_args().data / "tum_fr1_xyz_clip")
    runs = {}
    for storage in StoragePlugin:
        for passes in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                write_bag(Path(folder, "in"), clip.topics, looped(clip, passes), storage)
                os.sync()  # or the replay would pay for writing its own input
                runs[storage.name.lower(), passes] = replay(Path(folder, "in"))
    alone = completer_alone(clip, 10) / 10  # last, because a child's peak memory starts at its parent's
    print("| Storage | Frames | Peak MB | Seconds | Completer alone | Ratio |\n" + "|---" * 6 + "|")
    for (storage, passes), (seconds, megabytes) in runs.items():
        figures = f"{megabytes:.0f} | {seconds:.1f} | {alone * passes:.1f} | {seconds / (alone * passes):.2f}"
        print(f"| {storage} | {passes * len(clip.layout.depth)} | {figures} |")


if __name__ == "__main__":
    main()
