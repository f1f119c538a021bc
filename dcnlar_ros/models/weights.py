"""Weights files: safetensors, which run no code, with metadata that names the architecture."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from dcnlar_ros.errors import InputError
from dcnlar_ros.models.blocks import Heads
from dcnlar_ros.models.config import ModelConfig, preset_config, stored_config
from dcnlar_ros.models.dcnlar import DCNLAR
from dcnlar_ros.models.migration import SHAPES, from_format_1
from dcnlar_ros.models.network import Network
from dcnlar_ros.models.sbi import SBI

FORMAT_VERSION = 2
SHIPPED = {path.stem: path for path in Path(__file__).with_name("shipped").glob("*.safetensors")}


def build_network(config: ModelConfig) -> Network:
    return {"dcnlar": DCNLAR, "sbi": SBI}[config.method](config)


def restore_network(config: ModelConfig, tensors: Mapping[str, Tensor], version: int = FORMAT_VERSION) -> Network:
    """Raises LookupError, RuntimeError, TypeError or ValueError if the tensors do not fit the configuration."""
    if version == 1:
        config = replace(config, **SHAPES.get(config.name, {}))  # type: ignore[arg-type]
    with torch.random.fork_rng(devices=[]):  # building a network must not use up the caller's seed
        torch.default_generator.manual_seed(0)
        network = build_network(config)
    network.load_state_dict(from_format_1(tensors, network) if version == 1 else tensors)
    return network.eval()


def reshaped(network: Network, config: ModelConfig) -> Network:
    """A network of another shape, which keeps the channels that it has in common with this one.

    New channels do not reach the old ones at first, so a wider network starts out as good.
    """
    new, old = build_network(config), _tensors_by_head(network)
    for name, tensor in _tensors_by_head(new).items():
        if name in old and old[name].shape[2:] == tensor.shape[2:]:
            common = tuple(slice(min(sizes)) for sizes in zip(tensor.shape, old[name].shape))
            tensor[common[:1]] = 0
            tensor[common] = old[name][common]
    return new


def _tensors_by_head(network: Network) -> dict[str, Tensor]:
    """Views of the state dict, in which each head has its own rows."""
    tensors = network.state_dict()
    for path, heads in network.named_modules():
        if isinstance(heads, Heads):
            for name in (f"{path}.linear.weight", f"{path}.linear.bias"):
                rows = tensors.pop(name).split([*heads.sizes.values()])
                tensors.update({f"{name}.{head}": each for head, each in zip(heads.sizes, rows)})
    return tensors


def save_weights(network: Network, path: Path, **provenance: str) -> None:
    config = network.config
    metadata = {"format_version": str(FORMAT_VERSION), "method": config.method, "preset": config.preset, **provenance}
    metadata["architecture"] = json.dumps(asdict(config))
    tensors = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    unfinished = path.with_name(path.name + ".part")
    unfinished.write_bytes(save(tensors, metadata))
    unfinished.replace(path)


def load_weights(path: str | os.PathLike[str]) -> tuple[Network, dict[str, str]]:
    """The network that the file describes, ready to run, and the file's metadata.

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
    if version not in ("1", str(FORMAT_VERSION)):
        raise unusable(f"its format version is {version or 'missing'}, and this release reads 1 and {FORMAT_VERSION}")
    try:
        read_config = preset_config if version == "1" else stored_config
        config = read_config(metadata["method"], metadata["preset"], json.loads(metadata.get("architecture", "{}")))
        network = restore_network(config, tensors, int(version))
    except (LookupError, RuntimeError, TypeError, ValueError) as error:
        architecture = f"{metadata.get('method')}/{metadata.get('preset')}"
        raise unusable(f"its tensors fit no known architecture (it names {architecture})") from error
    if not all(tensor.isfinite().all() for tensor in network.state_dict().values()):
        raise unusable("it holds NaN or infinite values")
    return network, metadata
