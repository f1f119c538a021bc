"""Which folder a request trains in. A folder holds one run, and no other request resumes or replaces it."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

from dcnlar_ros.errors import InputError
from dcnlar_ros.models.network import Network
from training.checkpoint import FORMAT_VERSION, load_checkpoint, network_of
from training.digest import digest_of
from training.recipe import Recipe

CHECKPOINT, BEST_WEIGHTS = "checkpoint.pt", "best.safetensors"


@dataclass(frozen=True)
class Request:
    recipe: Recipe
    start: Network
    data: str  # its digest
    seed: int
    named_init: str | None = None  # as the command line gave it

    def key(self) -> dict[str, object]:
        """All that a run depends on but its length."""
        key: dict[str, object] = {
            name: value
            for name, value in asdict(self.recipe).items()
            if name not in ("steps", "epochs", "init") and value != getattr(Recipe(), name)
        }
        weights = [tensor.numpy() for tensor in self.start.state_dict().values()]
        start = digest_of(weights) if self.recipe.init else None
        return key | {"data": self.data, "seed": self.seed, "starting weights": start}


def choose_folder(wanted: Path, request: Request, may_rename: bool) -> Path:
    """`wanted`, or if that is taken and it `may_rename`, the first of NAME-2, NAME-3... that is free or ours."""
    if not (other := _other_run(wanted, request)):
        return wanted
    if not may_rename:
        raise InputError(f"{wanted} holds {other}. Give another --out, or to resume that run, its own command.")
    folder = next(each for each in _numbered(wanted) if not _other_run(each, request))
    print(f"{wanted} holds {other}, and stays as it is. This run is in {folder}")
    return folder


def keep_format_1(folder: Path) -> Path:
    """Copies the files that a run is about to replace. Returns where to."""
    kept = folder / "format-1"
    kept = next(each for each in _numbered(kept) if not each.exists()) if kept.exists() else kept
    kept.mkdir()
    for name in (CHECKPOINT, BEST_WEIGHTS):
        if (folder / name).exists():
            shutil.copy2(folder / name, kept)
    return kept


def _shapes(network: Network) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}


def _numbered(folder: Path) -> Iterator[Path]:
    return (folder.with_name(f"{folder.name}-{number}") for number in count(2))


def _other_run(folder: Path, request: Request) -> str | None:
    """What the folder holds, if that is anything but this request's run."""
    if not (folder / CHECKPOINT).exists():
        return "weights with no checkpoint" if (folder / BEST_WEIGHTS).exists() else None
    state = load_checkpoint(folder / CHECKPOINT)
    held = network_of(state, folder / CHECKPOINT)
    if state["format_version"] == FORMAT_VERSION:
        ours, theirs = request.key(), state["key"]
        differing = [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]
        fits = held.config == request.start.config
    else:  # format 1 has no key, and gives only its tensors
        fits = _shapes(held) == _shapes(request.start)
        words = {word.split("=")[-1] for line in state["progress"]["commands"] for word in shlex.split(line)}
        differing = ["starting weights"] if request.named_init and request.named_init not in words else []
    if not differing and not fits:
        differing = ["architecture"]
    return f"a run that differs in its {', '.join(differing)}" if differing else None
