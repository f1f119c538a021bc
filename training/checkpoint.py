"""All that a run needs to go on exactly where it stopped."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from dcnlar_ros.errors import InputError, shortage
from dcnlar_ros.models.config import preset_config, stored_config
from dcnlar_ros.models.network import Network
from dcnlar_ros.models.weights import restore_network

FORMAT_VERSION = 2
_PARTS = {1: {"kind", "model", "progress"}, 2: {"key", "config", "model", "optimiser", "progress"}}


def save_checkpoint(path: Path, **state: Any) -> None:
    """The last checkpoint stays in place until the whole of this one is on disk."""
    unfinished = path.with_name(path.name + ".part")
    try:
        with unfinished.open("wb") as file:
            torch.save({"format_version": FORMAT_VERSION, **state}, file)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def is_checkpoint(path: Path) -> bool:
    """By its name, which a damaged one has too, or by its content."""
    return path.is_file() and (path.suffix.lower() == ".pt" or zipfile.is_zipfile(path))


def load_checkpoint(path: Path) -> dict[str, Any]:
    """Of format 1 or 2."""
    with path.open("rb") as file, reading(path):
        if damaged := zipfile.ZipFile(file).testzip():  # torch reads no checksum
            raise zipfile.BadZipFile(damaged)
        file.seek(0)
        state = torch.load(file, map_location="cpu", weights_only=True)
        version = state["format_version"]
        if version not in _PARTS:
            raise InputError(f"The checkpoint {path} is of format {version}. Use the release that wrote it.")
        return {name: state[name] for name in {"format_version", *_PARTS[version]}}


def network_of(state: dict[str, Any], path: Path) -> Network:
    with reading(path):
        if state["format_version"] == 1:
            config = preset_config(*state["kind"][:3])
        else:
            config = stored_config(state["config"]["method"], state["config"]["preset"], state["config"])
        return restore_network(config, state["model"], state["format_version"])


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """torch raises a different type for each kind of damage."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or shortage(error):
            raise
        raise InputError(
            f"The checkpoint {path} is damaged. To go on from the run's best.safetensors, "
            "give that as --init, and another --out."
        ) from error
