"""The coarse-to-fine network behind both `lite` presets: one U-Net, with one level for each iteration."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dcnlar_ros.models import blocks
from dcnlar_ros.models.blocks import Decoder, Encoder, Heads, blend
from dcnlar_ros.models.config import ModelConfig
from dcnlar_ros.models.grid import unfold_cells
from dcnlar_ros.models.network import Prediction, StageState
from dcnlar_ros.models.preprocess import NetworkInput

SCHEDULES = {2: (1, 0), 4: (3, 2, 1, 0), 6: (3, 2, 2, 1, 1, 0)}  # the level of each iteration, by their number
NON_LOCAL = [(0, 0), *blocks.ring(1), *blocks.ring(3)]
GRID = -1  # its level
OUTLIER_PRIOR = [-3.0] * 4  # a logit for each quarter of a cell


class Place(NamedTuple):
    """The levels of three iterations in a row."""

    before: int
    level: int
    after: int


class Level(nn.Module):
    def __init__(self, config: ModelConfig, place: Place, more_heads: Mapping[str, Sequence[float]]) -> None:
        super().__init__()
        self.level = level = place.level
        width, skip = config.decoder_widths[level], config.encoder_widths[level]
        coarser = (*config.decoder_widths, config.encoder_widths[-1])[place.before]
        body = blocks.conv_block(skip, width, min(level, 1), level in config.normalised_levels)
        self.decoder = Decoder(coarser, skip, 10, body, 2 ** (place.before - level))
        # Untrained, a level mostly keeps the estimate that it is given.
        biases: dict[str, Sequence[float]] = {
            "correction": [0],
            "candidates": [2, 1, -1, -1, -1, -1, -2, -2],
            "neighbours": [-1 - max(map(abs, at)) if any(at) else 1 for at in NON_LOCAL],
        }
        if place.after < level:
            biases["upsampling"] = blocks.NEARLY_BILINEAR
        if place.after == GRID:
            biases |= {"confidence": [0] * 4, "outlier": OUTLIER_PRIOR}
        self.heads = Heads(width, {**biases, **more_heads})

    def recover(self, x: Tensor, state: StageState) -> tuple[Tensor, StageState]:
        """Chooses among x and the readings around, and adds a correction."""
        readings, distance = state.sampled[self.level].split([7, 1], 1)
        differences = torch.cat([readings - x, blocks.slopes(x)], 1).detach()
        fit = blocks.as_features(blocks.compand(differences), distance)
        features = self.decoder(state.features, state.encoded[self.level], fit)
        heads = self.heads(features)
        z = blend([x, readings], heads["candidates"]) + 0.3 * torch.tanh(heads["correction"] / 15)
        return z, state._replace(features=features, heads=heads)

    def upsample(self, x: Tensor, state: StageState) -> Tensor:
        """To the level of the next iteration, or from the last one to the grid."""
        if "upsampling" not in state.heads:
            return x
        prefill = state.sampled[self.level - 1][:, :1] if self.level else state.inputs.prefill
        return blocks.upsample(x, state.heads["upsampling"], prefill)


class Pyramid(nn.Module):
    def __init__(self, config: ModelConfig, stage: Callable[[ModelConfig, Place], Level]) -> None:
        super().__init__()
        levels = SCHEDULES[config.stages]
        self.encoder = Encoder(config)
        places = map(Place, [len(config.decoder_widths), *levels], levels, [*levels[1:], GRID])
        self.stages = nn.ModuleList(stage(config, place) for place in places)
        self.first_level = levels[0]

    def begin(self, inputs: NetworkInput) -> tuple[Tensor, StageState]:
        encoded = self.encoder(inputs)
        sampled = [torch.cat([halved(inputs.prefill), inputs.sides, inputs.extremes, halved(inputs.distance)], 1)]
        while len(sampled) <= self.first_level:
            sampled.append(halved(sampled[-1]))
        return sampled[-1][:, :1], StageState(inputs, encoded, sampled, features=encoded[-1])

    def finish(self, x: Tensor, state: StageState, inputs: NetworkInput) -> Prediction:
        return Prediction(x, unfold_cells(state.heads["confidence"], x), unfold_cells(state.heads["outlier"], x))


def halved(image: Tensor) -> Tensor:
    """Samples one level where the next has its cells."""
    return image[..., ::2, ::2]
