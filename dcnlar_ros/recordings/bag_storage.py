"""Opens a bag's files with rosbags, and says what is wrong with those that do not open."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

import yaml
from rosbags import rosbag1, rosbag2

from dcnlar_ros.errors import InputError, shortage

BAG_SUFFIXES = (".bag", ".mcap", ".db3")
METADATA, ROOT = "metadata.yaml", "rosbag2_bagfile_information"

Reader = rosbag1.Reader | rosbag2.Reader


def read_metadata(folder: Path) -> dict[str, Any]:
    """Of a ROS 2 bag. Empty if the folder has no metadata.yaml, or one that is not a bag's."""
    with suppress(LookupError, TypeError, ValueError, yaml.YAMLError):
        path = _in_any_case(folder, METADATA)
        return dict(yaml.safe_load(path.read_bytes())[ROOT]) if path.is_file() else {}
    return {}


@contextmanager
def open_reader(path: Path) -> Iterator[Reader]:
    with TemporaryDirectory() as links:
        with explaining_damage(path, links):
            is_ros1 = path.is_file() and path.suffix.lower() == ".bag"
            reader = rosbag1.Reader(path) if is_ros1 else rosbag2.Reader(_plainly_named(path, Path(links)))
            reader.open()
        with closing(reader):
            yield reader


@contextmanager
def explaining_damage(path: Path, alias: str = "") -> Iterator[None]:
    """`alias` is the folder through which the bag was opened."""
    try:
        yield
    except (InputError, PermissionError):
        raise
    except Exception as error:  # each storage and each codec raises its own type
        remedy = (
            "Run `rosbag reindex` on a copy of it."
            if path.suffix.lower() == ".bag"
            else "Repair a copy of it with `mcap recover` or sqlite3's `.recover`, then run `ros2 bag reindex`."
        )
        if isinstance(error, MemoryError):
            raise InputError(
                f"There is too little memory to read {path}. Close other programs. "
                f"If much is free, the bag states a wrong size. {remedy}"
            ) from error
        if lacking := shortage(error):
            raise InputError(f"Cannot unpack {path} in {gettempdir()} (TMPDIR sets the place). {lacking}") from error
        cause = str(error).replace(f"{alias}/", "") if alias else str(error)
        if "not supported" in cause:
            raise InputError(
                f"The bag {path} is of a kind that we cannot read ({cause.split(';')[0].rstrip('.')}). "
                "Make a plain mcap or sqlite3 bag of it with `ros2 bag convert`."
            ) from error
        raise InputError(
            f"The bag {path} is truncated, unindexed or damaged ({cause.rstrip('.')}). {remedy}"
        ) from error


def _plainly_named(path: Path, links: Path) -> Path:
    """The bag, as links. rosbags knows only lower-case suffixes, and takes a #, ? or % in a path for part of a URI."""

    def link(file: Path, number: int) -> Path:
        if not file.is_file():
            raise InputError(f"{path / METADATA} lists {file.name}, which is missing. Run `ros2 bag reindex {path}`.")
        file.open("rb").close()  # or a locked file would pass for a damaged one
        alias = links / f"{number}{file.suffix.lower()}"
        alias.symlink_to(file.absolute())
        return alias

    if path.is_file():
        return link(path, 0)
    metadata = read_metadata(path)
    files = [_in_any_case(path, Path(name).name) for name in metadata["relative_file_paths"]]
    metadata["relative_file_paths"] = [link(file, number).name for number, file in enumerate(files)]
    (links / METADATA).write_text(yaml.safe_dump({ROOT: metadata}), "utf-8")
    return links


def _in_any_case(folder: Path, name: str) -> Path:
    twins = (child for child in folder.iterdir() if child.name.casefold() == name.casefold())
    return folder / name if (folder / name).exists() else next(twins, folder / name)
