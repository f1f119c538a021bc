"""A frozen backbone's features for training batches. It is the dearest part of a step, so they are kept for a round."""

from __future__ import annotations

import torch
from torch import Tensor

from dcnlar_ros.models.backbone import Backbone
from training.batch import Batch
from training.digest import digest_of
from training.examples import ROUND


class Semantics:
    def __init__(self, backbone: Backbone) -> None:
        self._backbone, self._device = backbone, backbone.mean.device
        self._kept: dict[int, tuple[str, Tensor]] = {}

    @torch.no_grad()
    def __call__(self, batch: Batch, step: int) -> Tensor:
        rgb = batch.rgb * batch.has_colour
        digest, slot = digest_of(rgb.byte().contiguous().numpy()), step % ROUND
        if slot not in self._kept or self._kept[slot][0] != digest:
            self._kept[slot] = digest, self._backbone(rgb.to(self._device)).half()
        return self._kept[slot][1].float()
