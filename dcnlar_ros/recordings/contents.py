"""Lists what a folder holds, through its links."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Contents:
    files: list[Path] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    unreachable: list[Path] = field(default_factory=list)  # broken or circular links, locked folders, pipes


def list_contents(root: Path) -> Contents:
    contents = Contents()

    def visit(folder: Path, above: set[Path]) -> None:
        real = folder.resolve()
        above = above | {real, *real.parents}
        children = sorted(folder.iterdir())
        contents.folders.append(folder)
        for child in children:
            try:
                if child.is_file():
                    contents.files.append(child)
                elif child.is_dir() and child.resolve() not in above:
                    visit(child, above)
                else:
                    contents.unreachable.append(child)
            except PermissionError:
                contents.unreachable.append(child)

    visit(root, set())
    return contents
