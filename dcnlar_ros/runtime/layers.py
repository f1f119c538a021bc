"""Rewrites a module's layers for inference, in place."""

from __future__ import annotations

from itertools import pairwise

from torch import Tensor, nn


def without_batch_norms(module: nn.Module) -> nn.Module:
    """Folds each into the convolution before it."""
    for layers in [each for each in module.modules() if isinstance(each, nn.Sequential)]:
        for index, (first, second) in enumerate(pairwise(list(layers))):
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                layers[index], layers[index + 1] = nn.utils.fuse_conv_bn_eval(first, second), nn.Identity()
    return module


def in_bfloat16(module: nn.Module) -> nn.Module:
    """Its convolutions and linear layers, and nothing else. Features would overflow float16."""
    for layer in module.modules():
        if isinstance(layer, (nn.Conv2d, nn.Linear)):
            layer.bfloat16().register_forward_pre_hook(_input_in_bfloat16)
    return module


def _input_in_bfloat16(layer: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    return inputs[0].bfloat16()
