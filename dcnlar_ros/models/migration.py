"""Tensors of format 1, as today's networks hold them.

What a network has gained since starts switched off, so it predicts as it did and rejects no reading. One thing is
dropped: the data step of each `lite`, which saw few of the readings and moved the error by a thousandth.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

import torch
from torch import Tensor

from dcnlar_ros.models.blocks import Heads
from dcnlar_ros.models.network import Network

# Format 1 did not store its shape, which was then the preset's.
_LITE: dict[str, object] = {"normalised_levels": (), "coarse_prefill": False, "anchored": True, "consistency": False}
_LITE |= {"blind": False, "pixel_step": False}
SHAPES: dict[str, dict[str, object]] = {
    "dcnlar-lite": _LITE | {"encoder_widths": (32, 32, 64, 96, 96), "decoder_widths": (16, 32, 48, 64)},
    "sbi-lite": _LITE | {"encoder_widths": (16, 32, 48, 64, 64), "decoder_widths": (16, 32, 48, 48)},
    "sbi-paper": {"stages": 24, "snaps": True},
}
# The layer and the rows that held each head.
_HEADS = {
    "correction": ("{stage}.choice", slice(1)),
    "candidates": ("{stage}.choice", slice(1, None)),
    "neighbours": ("{stage}.similarity", slice(None)),
    "upsampling": ("{stage}.upsampler.scores", slice(None)),
    "confidence": ("body.sureness", slice(None)),
}
# These keep their starting values. Each feeds something that starts at zero, which could not learn otherwise.
_NEW_INPUTS = re.compile(r"outlier_threshold|.*\.dc\.0\.(weight|bias)")
_NEW_INPUT_HEADS = ("phi",)
# The paper preset's layers that have gained the mask as an input, or the outlier logit as an output.
_WIDENED = re.compile(r".*\.(unet\.first\.0|unet\.last|dc\.0\.0)\.(weight|bias)")


def from_format_1(tensors: Mapping[str, Tensor], network: Network) -> dict[str, Tensor]:
    """The state dict for a newly built `network`. Raises KeyError if a tensor is missing."""
    fresh = network.state_dict()
    known = {name: tensor for name, tensor in fresh.items() if _NEW_INPUTS.fullmatch(name)}
    for name, tensor in tensors.items():
        name = re.sub(r"^(network|prior)\.", "body.", name)
        if _WIDENED.fullmatch(name):
            known[name] = torch.zeros_like(fresh[name])
            known[name][tuple(map(slice, tensor.shape))] = tensor
        else:
            known[name] = tensor
    for path, heads in network.named_modules():
        if isinstance(heads, Heads):
            for part in ("weight", "bias"):
                known[f"{path}.linear.{part}"] = _joined(heads, part, known, path.removesuffix(".heads"))
    if network.config.name == "dcnlar-lite":  # δ starts afresh, with the data step that it scales
        known["steps"] = torch.cat([known["steps"][:, :2], fresh["steps"][:, 2:]], 1)
    return {name: known[name] for name in fresh}


def _joined(heads: Heads, part: str, old: Mapping[str, Tensor], stage: str) -> Tensor:
    joined = []
    for name, fresh in zip(heads.sizes, getattr(heads.linear, part).detach().split([*heads.sizes.values()])):
        if name in _HEADS:
            layer, rows = _HEADS[name]
            joined.append(old[f"{layer.format(stage=stage)}.linear.{part}"][rows])
        else:
            joined.append(fresh if part == "bias" or name in _NEW_INPUT_HEADS else torch.zeros_like(fresh))
    return torch.cat(joined)
