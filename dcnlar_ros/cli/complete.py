"""dcnlar complete"""

from __future__ import annotations

import argparse
from pathlib import Path

from dcnlar_ros.cli.options import settings_files, settings_from
from dcnlar_ros.cli.replay import Replay
from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.encodings import check_readable
from dcnlar_ros.pipeline import Intake, Pipeline
from dcnlar_ros.recordings.bag import Bag
from dcnlar_ros.recordings.bag_writer import own_bag_files
from dcnlar_ros.recordings.folder import Folder
from dcnlar_ros.recordings.folder_writer import own_folder_files
from dcnlar_ros.recordings.images import read_stored_depth, stored_like, write_image
from dcnlar_ros.recordings.opening import open_recording
from dcnlar_ros.recordings.output import new_files, new_output
from dcnlar_ros.recordings.ply import write_ply
from dcnlar_ros.settings import Settings


def run(options: argparse.Namespace) -> None:
    with open_recording(options.input, options.rgb) as recording:
        settings = settings_from(options, recording.depth_scale)
        inputs = recording.inputs + settings_files(options, settings)
        if isinstance(recording, Folder) and recording.completed:
            raise InputError(
                f"{recording.completed} is already completed, so its estimates would pass for readings. "
                "Complete the original instead."
            )
        if isinstance(recording, Folder) and recording.path.is_file():
            _complete_image(recording, settings, inputs, options)
        elif options.trusted or options.confidence or options.preview:
            raise InputError("--trusted, --confidence and --preview go with a single depth image. Leave them out.")
        elif _is_ply(options.output):
            raise InputError("A .ply holds one frame. Give a single depth image, or use --clean and another name.")
        else:
            _complete_recording(recording, settings, inputs, options)


def _complete_recording(
    recording: Bag | Folder, settings: Settings, inputs: list[Path], options: argparse.Namespace
) -> None:
    def own_files(folder: Path) -> list[Path]:
        return own_bag_files(folder) + own_folder_files(folder, recording if isinstance(recording, Folder) else None)

    path, suffix, is_file = options.output, recording.path.suffix.lower(), recording.path.is_file()
    if is_file and path.suffix.lower() != suffix:
        path = Path(f"{path}{suffix}")  # players go by it
    with new_output(path, inputs, options.force, None if is_file else own_files) as draft:
        replay = Replay(recording, settings, options.clean)
        if isinstance(recording, Bag):
            replay.to_bag(recording, draft)
        else:
            replay.to_folder(recording, draft)
        summary = replay.summary()
    print(f"{summary}\nWrote {path}")


def _complete_image(frame: Folder, settings: Settings, inputs: list[Path], options: argparse.Namespace) -> None:
    paths = {
        "points_clean" if _is_ply(options.output) else "depth_clean" if options.clean else "depth": options.output,
        "depth_trusted": options.trusted,
        "confidence": options.confidence,
        "preview": options.preview,
    }
    camera = frame.camera(settings)
    entries = list(frame.read(camera.streams))
    for entry in entries:
        check_readable(entry.message)
    with new_files(paths, inputs, options.force) as drafts:
        ((_, job),) = Intake(settings, camera).drain(entries)
        output, stored = Pipeline(settings).step(job), read_stored_depth(frame.path)
        if output.frame.why_no_colour and options.rgb:
            raise InputError(f"{frame.explain(output.frame.why_no_colour)} Or leave --rgb out.")
        if cloud := drafts.pop("points_clean", None):
            if output.observation.camera_model is None:
                raise InputError(
                    f"A cloud needs the intrinsics of {frame.path}. Put an intrinsics.json beside it, "
                    'such as {"fx": 525, "fy": 525, "cx": 319.5, "cy": 239.5}.'
                )
            write_ply(cloud, output.clean_cloud(settings.cloud_cell))
            print(f"The cloud is in metres, at {1e3 * output.observation.unit:g} mm for each unit of depth.")
        for name, draft in drafts.items():
            pixels = output.pixels(name)
            write_image(draft, stored_like(stored, pixels) if name.startswith("depth") else pixels)
    if output.result.method:
        print(f"Filled {output.result.filled.mean():.1%} of the pixels with {output.result.method}.")
    print(*output.notices, f"Wrote {options.output}", sep="\n")


def _is_ply(path: Path) -> bool:
    return path.suffix.lower() == ".ply"
