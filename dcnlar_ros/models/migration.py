"""Tensors of format 1, as today's networks hold them."""

from __future__ import annotations

import re
from collections.abc import Mapping

import torch
from torch import Tensor

from dcnlar_ros.models.blocks import Heads
from dcnlar_ros.models.network import Network

# Today's heads, and the layer and the rows that held each in format 1.
_HEADS = {
    "correction": ("{stage}.choice", slice(1)),
    "candidates": ("{stage}.choice", slice(1, None)),
    "neighbours": ("{stage}.similarity", slice(None)),
    "upsampling": ("{stage}.upsampler.scores", slice(None)),
    "trust": ("{stage}.trust", slice(None)),
    "confidence": ("body.sureness", slice(None)),
}


def from_format_1(tensors: Mapping[str, Tensor], network: Network) -> dict[str, Tensor]:
    """The state dict of `network`. Raises KeyError if a tensor is missing."""
    old = {re.sub(r"^(network|prior)\.", "body.", name): tensor for name, tensor in tensors.items()}
    for path, module in network.named_modules():
        if isinstance(module, Heads):
            stage = path.removesuffix(".heads")
            sources = [(layer.format(stage=stage), rows) for layer, rows in map(_HEADS.__getitem__, module.sizes)]
            for part in ("weight", "bias"):
                old[f"{path}.linear.{part}"] = torch.cat([old[f"{name}.linear.{part}"][rows] for name, rows in sources])
    return {name: old[name] for name in network.state_dict()}
