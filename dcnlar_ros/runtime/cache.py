"""Keeps what is slow to make in the user's cache folder, which may be deleted at any time."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_BYTES_KEPT = 200 << 20


def is_cached(key: str) -> bool:
    return os.access(_folder() / key, os.R_OK)


def _folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "dcnlar_ros")  # noqa: PTH111


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    """What `make` returns, now or in an earlier run."""
    folder = _folder()
    with suppress(OSError):
        stored = (folder / key).read_bytes()
        if stored[:32] == hashlib.sha256(stored[32:]).digest():  # or else it was cut short, and is made again
            return stored[32:]
    made = make()
    with suppress(OSError):  # a robot's home may be read-only
        folder.mkdir(parents=True, exist_ok=True)
        (folder / key).write_bytes(hashlib.sha256(made).digest() + made)
        total = 0
        for file in sorted(folder.iterdir(), key=lambda file: -file.stat().st_mtime):
            if (total := total + file.stat().st_size) > _BYTES_KEPT:
                file.unlink()
    return made
