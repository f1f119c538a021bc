"""All that a run needs to go on exactly where it stopped."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import torch

from dcnlar_ros.errors import InputError

FORMAT_VERSION = 1


def save_checkpoint(path: Path, **state: Any) -> None:
    """The last checkpoint stays in place until the whole of this one is on disk."""
    unfinished = path.with_name(path.name + ".part")
    with unfinished.open("wb") as file:
        torch.save({"format_version": FORMAT_VERSION, **state}, file)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)


def load_checkpoint(path: Path) -> dict[str, Any]:
    remedy = "Move it away and go on from the run's weights with --init, or give another --out."
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # torch raises a different type for each kind of damage
        raise InputError(f"The checkpoint {path} is damaged. {remedy}") from error
    if not isinstance(state, dict) or state.get("format_version") != FORMAT_VERSION:
        raise InputError(f"The checkpoint {path} is not of format version {FORMAT_VERSION}. {remedy}")
    return state
