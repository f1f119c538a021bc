"""DC-NLAR's modules as section 3.3 of the paper gives them, all at full size. Needs a GPU to train."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dcnlar_ros.models.blocks import non_local_mean
from dcnlar_ros.models.config import ModelConfig
from dcnlar_ros.models.network import Prediction, StageState
from dcnlar_ros.models.preprocess import NetworkInput

PATCH = [(dy, dx) for dy in range(-3, 4) for dx in range(-3, 4)]  # p = 7, the best of Table 4


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    def __init__(self, inputs: int, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        pairs = list(pairwise(widths))
        self.first = _layer(inputs, widths[0])
        self.down = nn.ModuleList(_layer(fine, coarse, stride=2) for fine, coarse in pairs)
        self.up = nn.ModuleList(_layer(coarse, fine) for fine, coarse in reversed(pairs))
        self.last = nn.Conv2d(widths[0], outputs, 3, padding=1)

    def forward(self, image: Tensor) -> Tensor:
        skips = [self.first(image)]
        for layer in self.down:
            skips.append(layer(skips[-1]))
        features = skips.pop()
        for layer, skip in zip(self.up, reversed(skips)):
            features = skip + layer(F.interpolate(features, skip.shape[-2:]))
        return self.last(features).float()


class PaperStage(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.unet = UNet(6, config.encoder_widths, 3)
        self.theta, self.phi = (nn.Conv2d(1, config.embedding, 3, padding=1) for _ in range(2))
        self.g, self.out = (nn.Conv2d(1, 1, 1) for _ in range(2))
        # A gradient has a sign, so the last layer has no ReLU.
        width = config.consistency_width
        hidden = _layer(3, width), _layer(width, width), _layer(width, width)
        self.dc = nn.Sequential(*hidden, nn.Conv2d(width, 1, 3, padding=1))
        for last in (self.unet.last, self.out, self.dc[-1]):  # an untrained stage changes nothing
            for parameter in last.parameters():
                nn.init.zeros_(parameter)

    def recover(self, x: Tensor, state: StageState) -> tuple[Tensor, StageState]:
        assert state.inputs.colour is not None
        change, confidence, outlier = self.unet(torch.cat([x, state.inputs.colour, state.inputs.mask], 1)).chunk(3, 1)
        return x + change, state._replace(heads={"confidence": confidence, "outlier": outlier})

    def nlar(self, z: Tensor, state: StageState) -> Tensor:
        """Eq. 9 with the embedded Gaussian of Eq. 10, and the skip connection of Fig. 4."""
        return z + self.out(non_local_mean(self.g(z), self.theta(z), self.phi(z), PATCH, z.new_zeros(())))

    def consistency(self, x: Tensor, state: StageState) -> Tensor:
        """F of Eq. 17. A is the mask, less the readings that are judged wrong."""
        mask = state.inputs.mask
        A = mask * torch.sigmoid(-state.heads["outlier"])
        return self.dc(torch.cat([x, mask * state.inputs.prefill, A], 1)).float()

    def upsample(self, x: Tensor, state: StageState) -> Tensor:
        return x


class PaperModules(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.stages = nn.ModuleList(PaperStage(config) for _ in range(config.stages))

    def begin(self, inputs: NetworkInput) -> tuple[Tensor, StageState]:
        return inputs.prefill, StageState(inputs)

    def finish(self, x: Tensor, state: StageState, inputs: NetworkInput) -> Prediction:
        return Prediction(x, state.heads["confidence"], state.heads["outlier"])
