"""Outputs appear whole or not at all, and replace nothing unasked."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from dcnlar_ros.errors import InputError


@contextmanager
def new_output(path: Path, inputs: Iterable[Path], force: bool) -> Iterator[Path]:
    """Gives a hidden place to write to, which becomes `path` if all goes well."""
    target = path.resolve()
    for source in (each.resolve() for each in inputs):
        if source.is_relative_to(target) or target.is_relative_to(source):
            raise InputError(f"The output {path} overlaps the input {source}. Choose another place.")
    if target.exists() and not force:
        raise InputError(f"{path} exists. Choose another name, or replace it with --force.")
    if target.is_dir() and not _is_replaceable(target):
        raise InputError(f"{path} is a folder that holds other things, so --force will not replace it. Choose another.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        if target.is_dir() or (draft.is_dir() and target.exists()):
            target.rename(Path(scratch, target.name + ".old"))
        draft.replace(target)


def write_image(path: Path, pixels: np.ndarray) -> None:
    """Three channels are RGB."""
    suffixes = {"uint8": (".png", ".jpg", ".jpeg"), "uint16": (".png", ".tif", ".tiff"), "float32": (".tif", ".tiff")}
    fitting = suffixes[pixels.dtype.name]
    if path.suffix.lower() not in fitting:
        raise InputError(f"{path.name} cannot hold {pixels.dtype} pixels exactly. End it in {' or '.join(fitting)}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].tobytes())


def _is_replaceable(folder: Path) -> bool:
    """It is empty, a bag, or a completed folder."""
    names = {child.name for child in folder.iterdir()}
    return not names or "metadata.yaml" in names or "depth_trusted" in names
