"""TUM's depth.txt and rgb.txt: on each line, a time in seconds and a path."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.types import SECOND


def find_index(children: Iterable[Path], *names: str) -> Path | None:
    """Another tool's file of that name does not count: notes, a plain list of files, or a table of numbers."""
    for path in children:
        if path.name.casefold() in names and path.is_file():
            timed = [line for _, line in _lines(path) if re.match(r"\s*\d[\d.,]*(\s|$)", line)]
            if any(len(line.split()) < 3 or re.search(r"\.[A-Za-z]", line) for line in timed):
                return path
    return None


def read_index(index: Path, files: Sequence[Path]) -> dict[int, Path]:
    """Each stamp and its file, of which `files` may have another letter case."""
    listed: dict[int, Path] = {}
    present, any_case = set(files), {str(path).casefold(): path for path in files}
    for number, line in _lines(index):
        fields = re.fullmatch(r"\s*(\d{1,19}(?:\.\d+)?)\s+(.+?)\s*", line)
        relative = Path(fields[2].replace("\\", "/")) if fields else Path()
        if not fields or not relative.name or relative.is_absolute() or ".." in relative.parts:
            raise InputError(
                f"Line {number} of {index} is {line[:80]!r}. Write seconds, then a path inside the folder; "
                "or, if the file is no list of frames, rename it."
            )
        path = index.parent / relative
        path = path if path in present else any_case.get(str(path).casefold(), path)
        if listed.setdefault(nanoseconds(fields[1]), path) != path:
            raise InputError(f"Line {number} of {index} repeats the time {fields[1]}. Give each frame its own.")
    return listed


def nanoseconds(time: str) -> int:
    """Seconds since 1970 have ten digits, so more digits mean a finer unit."""
    value = Decimal(time)
    while value >= 10**10:
        value /= 1000
    return int(value * SECOND)


def _lines(index: Path) -> list[tuple[int, str]]:
    lines = enumerate(index.read_text("utf-8-sig", "replace").splitlines(), 1)
    return [(number, line) for number, line in lines if line.strip() and not line.lstrip().startswith("#")]
