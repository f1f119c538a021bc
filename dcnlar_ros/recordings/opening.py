"""Tells a bag from a folder of images."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dcnlar_ros.errors import InputError
from dcnlar_ros.recordings.bag import BAG_SUFFIXES, Bag, open_bag
from dcnlar_ros.recordings.folder import Folder


@contextmanager
def open_recording(path: Path) -> Iterator[Bag | Folder]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a bag, or a folder of frames.")
    if path.name == "metadata.yaml":
        path = path.parent
    if path.is_file() or (path / "metadata.yaml").exists():
        with open_bag(path) as bag:
            yield bag
        return
    names = {child.name.casefold(): child for child in path.iterdir()}
    parts = sorted(child for child in names.values() if child.suffix.lower() in BAG_SUFFIXES)
    if parts and "depth" not in names:
        reindex = "" if parts[0].suffix == ".bag" else f"Run `ros2 bag reindex {path}`, or "
        raise InputError(f"{path} has bag files but no metadata.yaml. {reindex}give one file, such as {parts[0]}.")
    yield Folder(path)
