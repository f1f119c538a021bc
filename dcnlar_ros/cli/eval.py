"""dcnlar eval"""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from dcnlar_ros.cli.options import settings_files, settings_from
from dcnlar_ros.evaluation.evaluate import evaluate
from dcnlar_ros.evaluation.report import as_html
from dcnlar_ros.evaluation.table import as_json, as_text
from dcnlar_ros.recordings.opening import open_recording
from dcnlar_ros.recordings.output import new_files
from dcnlar_ros.recordings.recording import Recording
from dcnlar_ros.settings import Settings

_RENDERERS = {"json": as_json, "report": as_html}
_OWN_REPORT = re.compile(
    rb'\{\s*"format_version": \d+,\s*"verdict"|\s*<!doctype html>.*<title>Depth completion on', re.S
)


def run(options: argparse.Namespace) -> None:
    paths = {"json": options.json, "report": options.report}
    with open_recording(options.input, options.rgb, options.truth) as recording:
        settings = settings_from(options, recording.depth_scale)
        # A report may well lie beside the frames, and be replaced by the next.
        earlier = {path.resolve() for path in paths.values() if path and _is_report(path)}
        files = [path for path in recording.inputs if not path.is_dir() and not (earlier and path.resolve() in earlier)]
        with new_files(paths, files + settings_files(options, settings), options.force) as drafts:
            evaluation = evaluate(recording, settings, options.protocol, options.frames, options.seed)
            evaluation.notes[1:1] = [_unit_note(name, options, recording, settings) for name in evaluation.scales]
            for name, draft in drafts.items():
                draft.write_text(_RENDERERS[name](evaluation), "utf-8", "replace")
    print(as_text(evaluation))


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _OWN_REPORT.match(file.read(300)) is not None


def _unit_note(name: str, options: argparse.Namespace, recording: Recording, settings: Settings) -> str:
    """`name` is that of the setting which turned the depth into metres."""
    scale = getattr(settings, name)
    unit = {0.001: "1 millimetre", 1: "1 metre"}.get(scale, f"{scale:g} m")
    note = f"The unit of the {'integer' if name == 'depth_scale' else 'float'} depth is {unit}"
    if options.depth_scale or getattr(options, name):
        return f"{note} (given on the command line)."
    if name == "depth_scale" and recording.depth_scale:
        source = recording.unit_source
    else:
        source = "assumed" if scale == getattr(Settings, name) else f"set in {options.params_file}"
    return f"{note} ({source}). If it is another, give its metres with --depth-scale."
