"""Drives the node's pipeline over a whole recording, dropping no frame."""

from __future__ import annotations

import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from pathlib import Path

from tqdm import tqdm

from dcnlar_ros.errors import InputError, gist
from dcnlar_ros.messages.outputs import Output
from dcnlar_ros.messages.types import Entry
from dcnlar_ros.pipeline import Intake, Pipeline
from dcnlar_ros.recordings.bag import Bag
from dcnlar_ros.recordings.bag_writer import CLEAN, RECORDED, bag_like
from dcnlar_ros.recordings.folder import Folder
from dcnlar_ros.recordings.folder_writer import FolderWriter
from dcnlar_ros.recordings.recording import Recording
from dcnlar_ros.settings import Settings

_MOST_NOTICES = 5
_MOST_WORKERS = 4


class Replay:
    def __init__(self, recording: Recording, settings: Settings, clean: bool = False) -> None:
        self._recording, self._clean, self._cloud_cell = recording, clean, settings.cloud_cell
        self._camera = recording.camera(settings)
        self._intake = Intake(settings, self._camera)
        self._calibration = recording.calibration(self._camera)
        self._pipeline = Pipeline(settings)
        self._workers = min(max((os.cpu_count() or 1) // settings.threads, 1), _MOST_WORKERS)
        self._methods: Counter[str] = Counter()
        self._skipped = 0
        self._notices: dict[str, str] = {}
        self._file_notes: list[str] = []

    def to_bag(self, bag: Bag, path: Path) -> None:
        streams, copied = self._camera.streams, 0

        def entries() -> Iterator[Entry]:
            nonlocal copied
            for connection, time, data in bag.raw(bag.reader.connections):
                writer.copy(connection, time, data)
                copied += 1
                if connection.topic in streams and (message := bag.parse(connection, data)):
                    yield Entry(connection.topic, time, message)

        names = RECORDED + CLEAN if self._clean else RECORDED
        with bag_like(bag, path, names) as writer:
            for time, output in self._complete(entries()):
                for name in names:
                    try:
                        writer.write(time, name, output.message(name, self._cloud_cell))
                    except InputError as error:
                        self._note(f"Some frames have no {name}. {error}")
            if copied < bag.reader.message_count:
                raise InputError(
                    f"{bag.path} lists {bag.reader.message_count} messages, but only {copied} can be read. "
                    "Run `ros2 bag reindex` on a copy of it."
                )

    def to_folder(self, folder: Folder, path: Path) -> None:
        writer = FolderWriter(folder, path, self._clean)
        for _, output in self._complete(folder.read(self._camera.streams)):
            writer.write(output)
        self._file_notes = writer.finish()

    def summary(self) -> str:
        """Raises InputError if there is nothing to show for the replay."""
        notices = list(self._notices.values())
        if not self._methods:
            raise InputError(f"No frame could be completed. {notices[0] if notices else 'All are corrupt.'}")
        methods = ", ".join(f"{count} {method}" for method, count in self._methods.items())
        source = self._recording.describe(self._camera.depth)
        lines = [f"Completed {sum(self._methods.values())} frames of {source} ({methods})."]
        if self._skipped or self._recording.corrupt:
            lines.append(f"Skipped {self._skipped + self._recording.corrupt} corrupt or unusable messages.")
        if not self._camera.colour:
            lines.append("It has no colour that we can find. In a bag, name it with --color-topic; in a folder, rgb/.")
        return "\n".join(lines + notices + self._recording.notes + self._file_notes)

    def _complete(self, entries: Iterable[Entry]) -> Iterator[tuple[int, Output]]:
        """Each output in order, with the time at which a node of no latency would have published it."""
        total = self._recording.count(self._camera.depth)
        for time, future in tqdm(self._in_parallel(entries), total=total, unit="frame", disable=None):
            try:
                output = future.result()
            except InputError as error:
                self._skipped += 1
                self._note(str(error))
                continue
            self._methods[output.result.method or "passed through"] += 1
            for notice in output.notices:
                self._note(notice)
            yield time, output

    def _in_parallel(self, entries: Iterable[Entry]) -> Iterator[tuple[int, Future[Output]]]:
        """Several frames at once, but each on the node's number of threads, which keeps the pixels the same."""
        pending: deque[tuple[int, Future[Output]]] = deque()
        with ThreadPoolExecutor(self._workers) as pool:
            for time, job in self._intake.drain(chain(self._calibration, entries)):
                pending.append((time, pool.submit(self._pipeline.step, job)))
                if len(pending) > 2 * self._workers:
                    yield pending.popleft()
            yield from pending

    def _note(self, notice: str) -> None:
        if len(self._notices) < _MOST_NOTICES:
            self._notices.setdefault(gist(notice), self._recording.explain(notice))
