"""Outputs appear whole or not at all, replace nothing unasked, and never replace an input."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import permutations
from pathlib import Path

from dcnlar_ros.errors import InputError

# Given a folder that is in the way, the files and subfolders in it that the command writes.
OwnFiles = Callable[[Path], Collection[Path]]


@contextmanager
def new_output(path: Path, inputs: Collection[Path], force: bool, own_files: OwnFiles | None = None) -> Iterator[Path]:
    """Gives a hidden place to write to, which becomes `path` if all goes well. With `own_files`, it is a folder."""
    target = _check(path, inputs, force, own_files)
    nearest = next(parent for parent in target.parents if parent.exists())
    try:
        scratch = tempfile.TemporaryDirectory(prefix=".unfinished-", dir=nearest)
    except (PermissionError, NotADirectoryError) as error:
        raise InputError(f"Cannot write {path} ({error.strerror}: {nearest}). Choose another place.") from error
    with scratch:
        draft, old = Path(scratch.name, "new", target.name), Path(scratch.name, "old")
        draft.parent.mkdir()
        yield draft
        target = _check(path, inputs, force, own_files)  # the run may have taken hours
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            if target.is_dir():
                target.rename(old)
            draft.replace(target)
        finally:
            if old.exists() and draft.exists():
                old.rename(target)


@contextmanager
def new_files(paths: Mapping[str, Path | None], inputs: Collection[Path], force: bool) -> Iterator[dict[str, Path]]:
    """As `new_output`, for each path that is given."""
    given = {name: path for name, path in paths.items() if path}
    for one, other in permutations(given.values(), 2):
        if _resolved(one).is_relative_to(_resolved(other)):
            raise InputError(f"The outputs {one} and {other} have the same path. Give each its own.")
    with ExitStack() as stack:
        yield {name: stack.enter_context(new_output(path, inputs, force)) for name, path in given.items()}
        for path in given.values():  # so that none appears if another cannot
            _check(path, inputs, force, None)


def _check(path: Path, inputs: Collection[Path], force: bool, own_files: OwnFiles | None) -> Path:
    """Where the output goes, once links are followed."""
    target = _resolved(path)
    if source := _overlapping(target, inputs):
        raise InputError(f"The output {path} overlaps the input {source}. Choose another place.")
    if not path.exists() and not target.exists():
        return target
    if not (target.is_dir() if own_files else target.is_file()):
        raise InputError(f"{path} exists, and is not a {'folder' if own_files else 'plain file'}. Choose another name.")
    if not force:
        raise InputError(f"{path} exists. Choose another name, or replace it with --force.")
    if own_files:
        own = {each for file in own_files(target) for each in (file, *file.parents)}
        for each in sorted(target.rglob("*")):
            if each.is_symlink() or each not in own:
                raise InputError(
                    f"{path} holds other things than this command writes, such as {each.relative_to(target)}, "
                    "so --force will not replace it. Move them away, or choose another name."
                )
    return target


def _overlapping(target: Path, inputs: Collection[Path]) -> Path | None:
    """An input that is the target, holds it or lies in it. Inodes tell, whatever the spelling, link or mount."""
    around = {_inode(each) for each in (target, *target.parents)} - {None}
    folder = _inode(target) if target.is_dir() else None
    for source in inputs:
        if _inode(source) in around or (folder and folder in map(_inode, _resolved(source).parents)):
            return source
    return None


def _inode(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def _resolved(path: Path) -> Path:
    real = Path(os.path.realpath(path))
    if any(each.is_symlink() for each in (real, *real.parents)):  # any other link has been followed
        raise InputError(f"{path} is a link that leads round in a loop. Choose another name.")
    return real
