"""Times both methods through Python, the command line and the node, beside the classical fills."""

import argparse
from pathlib import Path

from benchmarks import speed_processes, speed_python, speed_runtimes
from training.data import read_frames

PARTS = {
    "python": speed_python.beside_peers,
    "full": speed_python.full_preset,
    "steps": speed_python.by_step,
    "command": speed_processes.command_line,
    "node": speed_processes.node,
    "cold": speed_processes.cold_node,
    "dds": speed_processes.default_dds,
    "runtimes": speed_runtimes.compare,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    options = parser.parse_args()
    frames = read_frames(options.data / "holes" / "kinect", "depth")
    for part in options.only:
        PARTS[part](frames)


if __name__ == "__main__":
    main()
