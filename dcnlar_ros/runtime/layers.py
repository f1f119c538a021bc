"""Rewrites a module's layers for inference, in place."""

from __future__ import annotations

from itertools import pairwise

from torch import nn


def without_batch_norms(module: nn.Module) -> nn.Module:
    """Folds each into the convolution before it."""
    for layers in [each for each in module.modules() if isinstance(each, nn.Sequential)]:
        for index, (first, second) in enumerate(pairwise(list(layers))):
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                layers[index], layers[index + 1] = nn.utils.fuse_conv_bn_eval(first, second), nn.Identity()
    return module
