"""Finds the depth frames among a folder's files, and the colour and truth of each."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dcnlar_ros.messages.types import SECOND
from dcnlar_ros.recordings.images import JPEG, SUFFIXES, has_distances, is_image
from dcnlar_ros.recordings.names import OWN_FOLDER, UNNAMED, Group, Key, key_of, natural_order, stream_of
from dcnlar_ros.recordings.tum_index import find_index, nanoseconds, read_index

RESULT_FOLDERS = ("depth_trusted", "confidence")
_TIME = re.compile(r"\d{1,10}\.\d+|\d{10}(\d{3}){0,3}(\.\d+)?")  # seconds, or any unit since 1970

Streams = dict[str | None, dict[Group, list[Path]]]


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
    groups, named_depth = _sort_into_streams(root, files)
    children = [path for path in files if path.parent == root]
    index, colour_index = find_index(children, "depth.txt"), find_index(children, "rgb.txt", "color.txt")
    has_depth, pictures = bool(index or groups["depth"] or not groups["truth"]), groups[None] | groups["colour"]
    if index and colour_index:
        colour = [File(*each) for each in read_index(colour_index, files).items()]
        layout = Layout(read_index(index, files), colour, is_video=True)
    elif index:
        listed = read_index(index, files)
        partners = _partners(root, list(listed.values()), [path for each in groups["colour"].values() for path in each])
        colour = [File(stamp, partners.get(path)) for stamp, path in listed.items() if partners]
        layout = Layout(listed, colour, is_video=True)
    else:
        candidates = groups["depth" if has_depth else "truth"]
        unnamed = [path for path in groups[None].get(Group(0, UNNAMED), []) if path.suffix.lower() not in JPEG]
        group = min(candidates, default=Group(0, UNNAMED))
        depth = _one_format_each(candidates.get(group, unnamed), has_distances)
        layout = _with_colour(root, depth, group.level, pictures)
    frames = set(layout.depth.values())
    if has_depth and groups["truth"]:
        truth = _one_format_each(groups["truth"][min(groups["truth"])], has_distances)
        layout.truth = _partners(root, sorted(frames), truth)
    layout.has_depth, layout.passed_over = has_depth, [path for path in named_depth if path not in frames]
    return layout


def _sort_into_streams(root: Path, files: Sequence[Path]) -> tuple[Streams, list[Path]]:
    """Also returns all files that are named as depth, whether or not we can read them."""
    groups: Streams = defaultdict(lambda: defaultdict(list))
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
    return groups, named_depth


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
    stamped = {SECOND + index * SECOND // 30: path for index, path in enumerate(depth)}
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
    return dict(zip(map(nanoseconds, numbers), paths)) if all(map(_TIME.fullmatch, numbers)) else {}


def _one_format_each(paths: Sequence[Path], serves: Callable[[Path], bool] = bool) -> list[Path]:
    """`0.png` may be the depth of `0.npy` again, or a picture of it. `serves` judges one file of each format."""
    twins = defaultdict(list)
    for path in paths:
        twins[path.with_suffix("")].append(path)
    samples = {path.suffix: path for each in twins.values() if len(each) > 1 for path in each}
    ranks = {suffix: (not serves(path), SUFFIXES.index(suffix.lower())) for suffix, path in samples.items()}
    return [min(each, key=lambda path: ranks.get(path.suffix, ())) for each in twins.values()]
