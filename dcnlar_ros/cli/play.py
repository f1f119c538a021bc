"""dcnlar play"""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from dcnlar_ros.depth import BEYOND_RANGE, MILLIMETRE
from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.encodings import decode_depth
from dcnlar_ros.messages.types import Entry, Image, Unreadable
from dcnlar_ros.recordings.folder import Folder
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
        player.wait_for_listener(options.wait)
        while True:
            player.play(live_entries(recording, player.topics), options.rate, options.restamp)
            time.sleep(1 / 30 / options.rate)
            if not options.loop:
                break
        player.wait_until_delivered()
        if recording.corrupt:
            print(f"Skipped {recording.corrupt} corrupt messages.")


def live_entries(recording: Recording, topics: list[str]) -> Iterator[Entry]:
    """As a camera would send them: a folder's depth in millimetres, as its topic's name promises."""
    for entry in recording.read(topics):
        message = entry.message
        if isinstance(message, Unreadable):
            print(message.cause, file=sys.stderr)
            # An empty image keeps its place, or a neighbour's colour would be taken for this frame's.
            message = Image(message.header, 0, 0, "", 0, 0, np.zeros(0, np.uint8))
        elif isinstance(recording, Folder) and recording.depth_scale and getattr(message, "encoding", "") == "16UC1":
            depth = decode_depth(message)
            millimetres = np.rint(depth * np.float32(recording.depth_scale / MILLIMETRE)).astype(np.uint16)
            millimetres[depth == BEYOND_RANGE] = BEYOND_RANGE
            message = Image.of(millimetres, "16UC1", message.header)
        yield entry._replace(message=message)
