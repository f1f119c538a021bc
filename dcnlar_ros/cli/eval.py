"""dcnlar eval"""

from __future__ import annotations

import argparse
from contextlib import ExitStack

from dcnlar_ros.cli.options import settings_from
from dcnlar_ros.errors import InputError
from dcnlar_ros.evaluation.evaluate import evaluate
from dcnlar_ros.evaluation.report import as_html
from dcnlar_ros.evaluation.table import as_json, as_text
from dcnlar_ros.recordings.opening import open_recording
from dcnlar_ros.recordings.output import new_output


def run(options: argparse.Namespace) -> None:
    if options.json and options.json == options.report:
        raise InputError("--json and --report have the same path. Give each its own.")
    with ExitStack() as stack:
        recording = stack.enter_context(open_recording(options.input))
        inputs = [recording.path] if recording.path.is_file() else []  # a report may well lie beside the frames
        drafts = {
            render: stack.enter_context(new_output(path, inputs, options.force))
            for render, path in ((as_json, options.json), (as_html, options.report))
            if path
        }
        settings = settings_from(options, recording.depth_scale)
        evaluation = evaluate(recording, settings, options.protocol, options.frames, options.seed)
        for render, draft in drafts.items():
            draft.write_text(render(evaluation), "utf-8", "replace")
    print(as_text(evaluation))
