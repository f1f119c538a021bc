"""Tells a bag from a folder of images, and both from one image."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dcnlar_ros.errors import InputError
from dcnlar_ros.recordings.bag import Bag
from dcnlar_ros.recordings.bag_storage import BAG_SUFFIXES, METADATA, open_reader, read_metadata
from dcnlar_ros.recordings.folder import Folder, NoFramesError
from dcnlar_ros.recordings.images import is_image


@contextmanager
def open_recording(path: Path, rgb: Path | None = None, truth: Path | None = None) -> Iterator[Bag | Folder]:
    """`rgb` and `truth` go with a single depth image."""
    for each in (path, rgb, truth):
        if each and not each.exists():
            raise InputError(f"No such file or folder: {each}. Check the path.")
    if path.name.casefold() == METADATA:
        path = path.parent
    if path.is_file() and is_image(path):
        yield Folder.of_frame(path, rgb, truth)
    elif rgb or truth:
        raise InputError(f"--{'rgb' if rgb else 'truth'} goes with a single depth image. Leave it out.")
    elif path.is_dir() and not read_metadata(path):
        yield _open_folder(path)
    elif path.is_dir() or path.suffix.lower() in BAG_SUFFIXES:
        with open_reader(path) as reader:
            yield Bag(path, reader)
    else:
        around = f" If it is part of one, give its folder, {path.parent}." if path.suffix in (".zstd", ".txt") else ""
        raise InputError(
            f"{path} is not a recording that we can read. Give a depth image (PNG, TIFF, .npy and the like), "
            f"a folder of them, or a bag ({', '.join(BAG_SUFFIXES)}, or its folder).{around}"
        )


def _open_folder(path: Path) -> Folder:
    try:
        return Folder(path)
    except NoFramesError as error:
        parts = sorted(child for child in path.iterdir() if child.suffix.lower() in (*BAG_SUFFIXES, ".zstd"))
        inner = sorted(path.glob(f"*/{METADATA}"))
        if parts:
            reindex = "Give" if parts[0].suffix.lower() == ".bag" else f"Run `ros2 bag reindex {path}`, or give"
            raise InputError(
                f"{path} has bag files but no readable metadata.yaml. {reindex} one file, such as {parts[0]}."
            ) from error
        if inner:
            raise InputError(f"{path} is a folder of bags. Give one, such as {inner[0].parent}.") from error
        raise
