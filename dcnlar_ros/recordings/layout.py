"""Finds the depth frames among a folder's files, and the colour and truth of each."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.types import SECOND
from dcnlar_ros.recordings.images import JPEG, SUFFIXES, is_image
from dcnlar_ros.recordings.names import OWN_FOLDER, UNNAMED, Group, Key, key_of, natural_order, stream_of

RESULT_FOLDERS = ("depth_trusted", "confidence")
_PERIOD = Decimal(SECOND) / 30
_TIME = re.compile(r"\d{1,10}\.\d+|\d{10}(\d{3}){0,3}(\.\d+)?")  # seconds, or any unit since 1970


class File(NamedTuple):
    stamp: int
    path: Path | None  # None: the depth frame has no such partner


@dataclass
class Layout:
    depth: dict[int, Path]  # by stamp
    colour: list[File]
    truth: dict[Path, Path] = field(default_factory=dict)  # of each depth file that has one
    is_video: bool = False
    has_depth: bool = True  # or else the truth stands in
    passed_over: list[Path] = field(default_factory=list)  # named as depth, but no frame


def is_completed(folder: Path) -> bool:
    return all((folder / name).is_dir() for name in RESULT_FOLDERS)


def find_layout(root: Path, files: Sequence[Path]) -> Layout:
    """`files` are all those under `root`."""
    groups: dict[str | None, dict[Group, list[Path]]] = defaultdict(lambda: defaultdict(list))
    named_depth = []
    for path in sorted(files, key=natural_order):
        relative = path.relative_to(root)
        if relative.parts[0] in RESULT_FOLDERS or any(part.startswith(".") for part in relative.parts):
            continue
        stream, group = stream_of(relative)
        if is_image(path):
            groups[stream][group].append(path)
        if stream == "depth" and (is_image(path) or group.rule == OWN_FOLDER):
            named_depth.append(path)

    indexes = {path.name.casefold(): path for path in files if path.parent == root}
    has_depth = bool("depth.txt" in indexes or groups["depth"] or not groups["truth"])
    if "depth.txt" in indexes:
        colour_index = indexes.get("rgb.txt") or indexes.get("color.txt")
        colour = _read_index(colour_index, files) if colour_index else {}
        layout = Layout(_read_index(indexes["depth.txt"], files), [File(*each) for each in colour.items()], {}, True)
    else:
        candidates = groups["depth" if has_depth else "truth"]
        unnamed = [path for path in groups[None][Group(0, UNNAMED)] if path.suffix.lower() not in JPEG]
        group = min(candidates, default=Group(0, UNNAMED))
        depth = _one_format_each(candidates.get(group, unnamed))
        layout = _with_colour(root, depth, group.level, {**groups[None], **groups["colour"]})
    frames = set(layout.depth.values())
    if has_depth and groups["truth"]:
        layout.truth = _partners(root, sorted(frames), _one_format_each(groups["truth"][min(groups["truth"])]))
    layout.has_depth, layout.passed_over = has_depth, [path for path in named_depth if path not in frames]
    return layout


def _with_colour(root: Path, depth: Sequence[Path], level: int, groups: Mapping[Group, Sequence[Path]]) -> Layout:
    """Pairs by name, at 30 frames a second; or by time, if the names are times that mostly differ."""

    def place(path: Path) -> Key:
        return key_of("/".join(path.relative_to(root).parts[:level]))

    partners: dict[Path, Path] = {}
    frames, places, has_colour = set(depth), set(map(place, depth)), False
    for group in sorted(groups):
        colour = _one_format_each([path for path in groups[group] if path not in frames and path.suffix != ".raw"])
        # Only a stream that lies beside the depth is surely its colour. Other images must match by their whole name.
        is_stream = group.rule != UNNAMED and group.level == level
        beside = [path for path in colour if place(path) in places] if is_stream else []
        found = _partners(root, depth, beside or colour, by_number=bool(beside))
        if beside and not partners and len(found) <= len(depth) / 2:
            depth_times, colour_times = _times(root, depth), _times(root, beside)
            if depth_times and colour_times:
                return Layout(depth_times, [File(*each) for each in colour_times.items()], is_video=True)
        partners, has_colour = max(partners, found, key=len), has_colour or bool(beside or found)
    stamped = {SECOND + int(index * _PERIOD): path for index, path in enumerate(depth)}
    return Layout(stamped, [File(stamp, partners.get(path)) for stamp, path in stamped.items() if has_colour])


def _partners(root: Path, depth: Sequence[Path], others: Sequence[Path], by_number: bool = True) -> dict[Path, Path]:
    """Those with the same name; or with the same frame number, if more pair that way."""
    keys = [_keys(root, paths) for paths in (depth, others)]
    choices = []
    for ours, theirs in [keys, [_frame_numbers(each) for each in keys]] if by_number else [keys]:
        counts = Counter(theirs)
        unique = {key: path for key, path in zip(theirs, others) if counts[key] == 1}
        choices.append({path: unique[key] for key, path in zip(ours, depth) if key in unique})
    return max(choices, key=len)


def _keys(root: Path, paths: Sequence[Path]) -> list[Key]:
    return [key_of(str(path.relative_to(root).with_suffix(""))) for path in paths]


def _frame_numbers(keys: Sequence[Key]) -> list[Key]:
    """The first part in which a stream's names differ, if that is a number and tells them all apart."""
    column = next((parts for parts in zip(*keys) if len(set(parts)) > 1), ())
    if len(keys) == 1:
        column = tuple(part for part in keys[0] if part[0].isdigit())[-1:]
    is_number = len(set(column)) == len(keys) and all(part[0].isdigit() for part in column)
    return [(part,) for part in column] if is_number else []


def _times(root: Path, paths: Sequence[Path]) -> dict[int, Path]:
    numbers = [number for (number,) in _frame_numbers(_keys(root, paths))]
    return dict(zip(map(_nanoseconds, numbers), paths)) if all(map(_TIME.fullmatch, numbers)) else {}


def _one_format_each(paths: Sequence[Path]) -> list[Path]:
    """Of `0.npy` and its picture `0.png`, the first holds the distances."""
    best = {}
    for path in sorted(paths, key=lambda path: -SUFFIXES.index(path.suffix.lower())):
        best[path.with_suffix("")] = path
    return [path for path in paths if best[path.with_suffix("")] == path]


def _read_index(index: Path, files: Sequence[Path]) -> dict[int, Path]:
    """TUM's: on each line, a time in seconds and a path."""
    listed: dict[int, Path] = {}
    present, any_case = set(files), {str(path).casefold(): path for path in files}
    for number, line in enumerate(index.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        fields = re.fullmatch(r"\s*(\d{1,19}(?:\.\d+)?)\s+(.+?)\s*", line)
        relative = Path(fields[2].replace("\\", "/")) if fields else Path()
        if not fields or not relative.name or relative.is_absolute() or ".." in relative.parts:
            raise InputError(
                f"Line {number} of {index} is {line[:80]!r}. Write seconds, then a path inside the folder; "
                "or, if the file is no list of frames, rename it."
            )
        path = index.parent / relative
        path = path if path in present else any_case.get(str(path).casefold(), path)
        if listed.setdefault(_nanoseconds(fields[1]), path) != path:
            raise InputError(f"Line {number} of {index} repeats the time {fields[1]}. Give each frame its own.")
    return listed


def _nanoseconds(time: str) -> int:
    """Seconds since 1970 have ten digits, so more digits mean a finer unit."""
    value = Decimal(time)
    while value >= 10**10:
        value /= 1000
    return int(value * SECOND)
