"""What a file's path says: which stream it belongs to, and which frame it is."""

from __future__ import annotations

import re
from pathlib import PurePath
from typing import NamedTuple

Key = tuple[str, ...]

_STREAMS = {"truth": r"(?:ground)?truths?", "depth": r"depths?", "colour": r"rgbs?|colou?rs?"}  # the first wins
_STREAM_WORD = re.compile("|".join(_STREAMS.values()))
_WORD = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)?")
_PICTURES = re.compile(r"(frame|image|img|gr[ae]y)s?")
_FILLER = re.compile(f"{_PICTURES.pattern}|maps?")


class Group(NamedTuple):
    """The files that one rule found. Groups sort with the most certain first."""

    level: int  # how many folders down the stream is named
    rule: int
    nesting: int = 0  # how many folders further down the files lie
    folder: str = ""


OWN_FOLDER, IN_NAME, IN_FOLDER_NAME, IMAGE_FOLDER, UNNAMED = range(5)


def key_of(name: str) -> Key:
    """Its words and numbers, less those that name a stream: `Depth_007` and `rgb/frame-7` are the same frame."""
    words = _WORD.findall(_STREAM_WORD.sub(" ", name.casefold()))
    return tuple(re.sub(r"^0+(?=\d)", "", word) for word in words if not _FILLER.fullmatch(word))


def stream_of(path: PurePath) -> tuple[str | None, Group]:
    """Of a path inside the folder: "depth", "colour", "truth", or None if nothing says."""
    folders = [part.casefold() for part in path.parts[:-1]]
    for level, folder in enumerate(folders):
        if (stream := _named_in(folder)) and not key_of(folder):
            return stream, Group(level, OWN_FOLDER, len(folders) - level - 1, folder)
    if stream := _named_in(path.stem.casefold()):
        return stream, Group(len(folders), IN_NAME)
    for level, folder in reversed(list(enumerate(folders))):
        if stream := _named_in(folder):
            return stream, Group(level, IN_FOLDER_NAME)
        if _PICTURES.fullmatch(folder):
            return "colour", Group(level, IMAGE_FOLDER, len(folders) - level - 1, folder)
    return None, Group(len(folders), UNNAMED)


def natural_order(path: PurePath) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path).casefold())]


def _named_in(name: str) -> str | None:
    return next((stream for stream, words in _STREAMS.items() if re.search(words, name)), None)
