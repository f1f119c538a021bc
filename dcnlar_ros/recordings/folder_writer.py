"""Writes a copy of a folder whose depth is dense, with depth_trusted/, confidence/ and perhaps depth_clean/ added."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.outputs import Output
from dcnlar_ros.messages.types import stamp_of
from dcnlar_ros.recordings.folder import Folder
from dcnlar_ros.recordings.images import InexactFormatError, read_stored_depth, stored_like, write_image
from dcnlar_ros.recordings.layout import RESULT_FOLDERS, is_completed

_MOST_NAMED = 10
_ADDED = (*RESULT_FOLDERS, "depth_clean")


class FolderWriter:
    def __init__(self, source: Folder, path: Path, clean: bool) -> None:
        self._added = _ADDED if clean else RESULT_FOLDERS
        self._source, self._path, self._results = source, path, _result_paths(source, self._added)
        self._written: set[Path] = set()
        self._unfilled: list[Path] = []

    def write(self, output: Output) -> None:
        file = self._source.layout.depth[stamp_of(output.frame)]
        stored = read_stored_depth(file)
        for name, relative in self._results[file].items():
            pixels = output.pixels(name) if name == "confidence" else stored_like(stored, output.pixels(name))
            try:
                write_image(self._path / relative, pixels)
            except InexactFormatError:  # OpenCV reads some formats that it does not write exactly
                write_image(self._path / relative.with_suffix(".tif"), pixels)
        self._written.add(file)
        if output.result.method is None:
            self._unfilled.append(file)

    def finish(self) -> list[str]:
        """Copies all that has not been written. Returns what the user should know of it."""
        source, layout = self._source, self._source.layout
        for folder in source.contents.folders:
            (self._path / _copy_path(source, folder, self._added)).mkdir(parents=True, exist_ok=True)
        for file in source.contents.files:
            if file not in self._written or not layout.has_depth:
                shutil.copyfile(file, self._path / _copy_path(source, file, self._added))
        skipped = [file for file in self._results if file not in self._written]
        renamed = [each for each in source.path.iterdir() if each.name in self._added]
        return [
            *self._listing("Left unfilled", sorted({*skipped, *self._unfilled, *layout.passed_over})),
            *self._listing("Not copied, being broken links or unreadable", source.contents.unreachable),
            *(f"The input's own {each.name} is now {_copy_path(source, each, self._added)}." for each in renamed),
        ]

    def _listing(self, heading: str, files: Collection[Path]) -> list[str]:
        names = [str(file.relative_to(self._source.path)) for file in files]
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        return [f"{heading} ({len(names)}): {', '.join(names[:_MOST_NAMED])}{more}."] if names else []


def own_folder_files(path: Path, source: Folder | None) -> list[Path]:
    """If `path` is a completed folder: its frames, their colour, and what completing `source` would copy into it."""
    if not is_completed(path):
        return []
    files = []
    if source:
        copied = source.contents.files + source.contents.folders
        files += [path / _copy_path(source, each, added) for each in copied for added in (RESULT_FOLDERS, _ADDED)]
    with suppress(InputError):
        earlier = Folder(path)
        files += [file.path for file in earlier.layout.colour if file.path]
        for results in _result_paths(earlier, _ADDED).values():
            if (path / results["confidence"]).exists():
                files += [path / each for each in results.values()]
    return files


def _result_paths(folder: Folder, added: Collection[str]) -> dict[Path, dict[str, Path]]:
    """For each depth file, where its outputs go. They keep as much of its path as tells the frames apart."""
    files = list(dict.fromkeys(folder.layout.depth.values()))
    common = os.path.commonpath([file.parent for file in files])
    stems_differ = len({file.with_suffix("") for file in files}) == len(files)
    results = {}
    for file in files:
        name = file.relative_to(common)
        results[file] = {
            "depth": file.relative_to(folder.path) if folder.layout.has_depth else "depth" / name,
            **{each: each / name for each in added},
            "confidence": "confidence" / name.with_name(f"{name.stem if stems_differ else name.name}.png"),
        }
    return results


def _copy_path(source: Folder, path: Path, added: Collection[str]) -> Path:
    """Other tools write a confidence/ too, and theirs must not be lost under ours."""
    first, *rest = path.relative_to(source.path).parts or (".",)
    if first in added:
        while (source.path / first).exists():
            first += "_original"
    return Path(first, *rest)
