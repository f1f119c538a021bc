"""dcnlar complete"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from dcnlar_ros.cli.options import settings_from
from dcnlar_ros.cli.replay import Replay
from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.calibration import Calibration
from dcnlar_ros.messages.compressed import read_colour, read_depth
from dcnlar_ros.messages.outputs import Output
from dcnlar_ros.messages.pairing import Pair
from dcnlar_ros.messages.topics import REALSENSE
from dcnlar_ros.messages.types import Header, Image
from dcnlar_ros.pipeline import Job, Pipeline
from dcnlar_ros.recordings.bag import Bag
from dcnlar_ros.recordings.folder import IMAGE_SUFFIXES
from dcnlar_ros.recordings.opening import open_recording
from dcnlar_ros.recordings.output import new_output, write_image
from dcnlar_ros.settings import Settings


def run(options: argparse.Namespace) -> None:
    if options.input.suffix.lower() in IMAGE_SUFFIXES and not options.input.is_dir():
        _complete_image(options)
    elif options.rgb or options.trusted or options.confidence or options.preview:
        raise InputError(
            "--rgb, --trusted, --confidence and --preview go with a PNG or TIFF depth image. Leave them out."
        )
    else:
        _complete_recording(options)


def _complete_recording(options: argparse.Namespace) -> None:
    with open_recording(options.input) as recording:
        source = recording.path
        if source.is_file() and options.output.suffix != source.suffix:
            options.output = options.output.with_name(options.output.name + source.suffix)  # players go by it
        with new_output(options.output, [source], options.force) as draft:
            replay = Replay(recording, settings_from(options, recording.depth_scale))
            if isinstance(recording, Bag):
                replay.to_bag(recording, draft)
            else:
                replay.to_folder(recording, draft)
            summary = replay.summary()
    print(f"{summary}\nWrote {options.output}")


def _complete_image(options: argparse.Namespace) -> None:
    depth = _read(options.input, read_depth)
    rgb = _read(options.rgb, read_colour) if options.rgb else None
    paths = {
        "depth": options.output,
        "depth_trusted": options.trusted,
        "confidence": options.confidence,
        "preview": options.preview,
    }
    paths = {name: path for name, path in paths.items() if path}
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise InputError("Two outputs have the same path. Give each its own.")
    inputs = [path for path in (options.input, options.rgb) if path]
    with ExitStack() as stack:
        drafts = {name: stack.enter_context(new_output(path, inputs, options.force)) for name, path in paths.items()}
        output = _complete_arrays(depth, rgb, settings_from(options))
        for name, draft in drafts.items():
            write_image(draft, output.pixels(name))
    print(
        "\n".join(output.notices)
        or f"Filled {output.result.filled.mean():.1%} of the pixels with {output.result.method}."
    )
    print(f"Wrote {options.output}")


def _complete_arrays(depth: np.ndarray, rgb: np.ndarray | None, settings: Settings) -> Output:
    header = Header.at(0, "")
    pair = Pair(
        Image.of(depth, "16UC1" if depth.dtype == np.uint16 else "32FC1", header),
        None if rgb is None or settings.method == "sbi" else Image.of(rgb, "rgb8", header),
    )
    output = Pipeline(settings).step(
        Job(pair, Calibration(REALSENSE, settings.depth_scale, settings.float_depth_scale))
    )
    if rgb is not None and output.frame.why_no_colour:
        raise InputError(
            f"Colour is {rgb.shape[1]}x{rgb.shape[0]} but depth is {depth.shape[1]}x{depth.shape[0]}. "
            "Give depth that is aligned to the colour image, or no colour."
        )
    return output


def _read(path: Path, decode: Callable[[bytes], np.ndarray]) -> np.ndarray:
    try:
        return decode(path.read_bytes())
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
