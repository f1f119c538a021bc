"""Weights files: safetensors, which run no code, with metadata that names the architecture."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from dcnlar_ros.errors import InputError
from dcnlar_ros.models.dcnlar import DCNLAR
from dcnlar_ros.models.method import Method
from dcnlar_ros.models.sbi import SBI

FORMAT_VERSION = "1"
METHODS: dict[str, Callable[..., Method]] = {DCNLAR.name: DCNLAR, SBI.name: SBI}
SHIPPED = {path.stem: path for path in Path(__file__).with_name("shipped").glob("*.safetensors")}


def build_method(name: str, preset: str, architecture: dict[str, Any]) -> Method:
    return METHODS[name](preset, **architecture)


def save_weights(method: Method, path: Path, **provenance: str) -> None:
    metadata = {"format_version": FORMAT_VERSION, "method": method.name, "preset": method.preset, **provenance}
    metadata["architecture"] = json.dumps(method.architecture)
    tensors = {name: tensor.contiguous() for name, tensor in method.state_dict().items()}
    unfinished = path.with_name(path.name + ".part")
    unfinished.write_bytes(save(tensors, metadata))
    unfinished.replace(path)


def load_weights(path: str | os.PathLike[str]) -> tuple[Method, dict[str, str]]:
    """The method that the file describes, ready to run, and the file's metadata.

    The name of a shipped file, such as "sbi-paper", stands for its path.
    """
    path = SHIPPED.get(str(path)) or Path(path).expanduser()

    def unusable(cause: str) -> InputError:
        return InputError(
            f"Cannot use the weights {path}: {cause}. Give a .safetensors file made by "
            f"`python -m training.train`, or the name of a shipped one: {', '.join(sorted(SHIPPED))}."
        )

    if not path.is_file():
        raise unusable("there is no such file")
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in list(file.keys())}
    except (OSError, SafetensorError) as error:
        raise unusable(f"the file is damaged or not safetensors ({error})") from error
    version = metadata.get("format_version")
    if version != FORMAT_VERSION:
        raise unusable(f"its format version is {version or 'missing'}, and this release reads {FORMAT_VERSION}")
    try:
        with torch.random.fork_rng(devices=[]):  # building a model must not use up the caller's seed
            method = build_method(
                metadata["method"], metadata["preset"], json.loads(metadata.get("architecture", "{}"))
            )
        method.load_state_dict(tensors)
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        architecture = f"{metadata.get('method')}/{metadata.get('preset')}"
        raise unusable(f"its tensors fit no known architecture (it names {architecture})") from error
    if not all(tensor.isfinite().all() for tensor in method.state_dict().values()):
        raise unusable("it holds NaN or infinite values")
    return method.eval(), metadata
