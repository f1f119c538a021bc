"""dcnlar play"""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from dcnlar_ros.depth import MILLIMETRE, unit_of
from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.encodings import DEPTH_TYPES, decode_depth
from dcnlar_ros.messages.types import Entry, Image, Unreadable
from dcnlar_ros.recordings.folder import Folder
from dcnlar_ros.recordings.images import rescaled
from dcnlar_ros.recordings.opening import open_recording
from dcnlar_ros.recordings.recording import Recording


def run(options: argparse.Namespace) -> None:
    from dcnlar_ros.node.session import ros_session  # first, for it explains a missing ROS

    with open_recording(options.input) as recording, ros_session([]), suppress(KeyboardInterrupt):
        from dcnlar_ros.node.player import Player

        if not recording.topics:
            raise InputError(f"{options.input} has no image topics. Record the camera's depth topic.")
        player = Player(f"dcnlar_play_{os.getpid()}", recording.topics)
        print("Playing on:", *player.topics, sep="\n  ", flush=True)
        for note in [*recording.notes, *_unit_notes(recording, options.depth_scale)]:
            print(note, flush=True)
        player.wait_for_listener(options.wait)
        while True:
            player.play(live_entries(recording, player.topics, options.depth_scale), options.rate, options.restamp)
            time.sleep(1 / 30 / options.rate)
            if not options.loop:
                break
        player.wait_until_delivered()
        if recording.corrupt:
            print(f"Skipped {recording.corrupt} corrupt messages.")


def live_entries(recording: Recording, topics: list[str], depth_scale: float | None = None) -> Iterator[Entry]:
    """As a camera would send them: a folder's depth in millimetres or float metres, as its topic's name promises."""
    for entry in recording.read(topics):
        message = entry.message
        if isinstance(message, Unreadable):
            print(message.cause, file=sys.stderr)
            # An empty image keeps its place, or a neighbour's colour would be taken for this frame's.
            message = Image(message.header, 0, 0, "", 0, 0, np.zeros(0, np.uint8))
        elif isinstance(recording, Folder) and getattr(message, "encoding", "") in DEPTH_TYPES:
            depth = decode_depth(message)
            stated = (recording.depth_scale or MILLIMETRE) * recording.relative_scale(entry.time)
            factor = unit_of(depth, depth_scale or stated, depth_scale or 1.0) / unit_of(depth)
            if factor != 1:
                message = Image.of(rescaled(depth, factor, depth.dtype), message.encoding, message.header)
        yield entry._replace(message=message)


def _unit_notes(recording: Recording, depth_scale: float | None) -> list[str]:
    if depth_scale and not isinstance(recording, Folder):
        raise InputError(f"A bag plays as it was recorded. Give the node depth_scale:={depth_scale:g} instead.")
    if depth_scale or recording.depth_scale in (None, MILLIMETRE):
        return []
    unit = f"The depth's unit is {recording.depth_scale:g} m ({recording.unit_source})."
    if isinstance(recording, Folder):
        return [f"{unit} It is sent in millimetres. If the unit is another, give --depth-scale."]
    return [f"{unit} Give the node depth_scale:={recording.depth_scale:g}."]
