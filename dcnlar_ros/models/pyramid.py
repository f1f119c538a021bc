"""The coarse-to-fine network behind both `lite` presets: one U-Net, with one level for each iteration."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dcnlar_ros.models import blocks
from dcnlar_ros.models.blocks import Decoder, Encoder, Heads, blend
from dcnlar_ros.models.config import ModelConfig
from dcnlar_ros.models.grid import GRID, cropped, doubled, size_of, unfold_cells
from dcnlar_ros.models.network import Prediction, StageState
from dcnlar_ros.models.preprocess import NetworkInput
from dcnlar_ros.models.surroundings import extremes, sides

# The level of each iteration, by their number.
SCHEDULES = {2: (1, 0), 4: (3, 2, 1, 0), 5: (3, 2, 1, 0, GRID), 6: (3, 2, 2, 1, 1, 0)}
NON_LOCAL = [(0, 0), *blocks.ring(1), *blocks.ring(3)]
OUTLIER_PRIOR = -3.0
_LOGITS = ("confidence", "outlier")


class Place(NamedTuple):
    """The levels of three iterations in a row."""

    before: int
    level: int
    after: int


class Level(nn.Module):
    def __init__(self, config: ModelConfig, place: Place, more_heads: Mapping[str, Sequence[float]]) -> None:
        super().__init__()
        self.level = level = place.level
        width, skip = (
            config.grid_width if level == GRID else widths[level]
            for widths in (config.decoder_widths, config.encoder_widths)
        )
        self.offsets = NON_LOCAL[:9] if level == GRID else NON_LOCAL  # the level before has reached further
        coarser = (*config.decoder_widths, config.encoder_widths[-1])[place.before]
        body = blocks.conv_block(skip, width, int(level > 0), level in config.normalised_levels)
        offered = [*([] if config.blind else [1]), -1, -1, -1, -1, -2, -2]  # scores of the prefill, sides and extremes
        self.decoder = Decoder(coarser, skip, len(offered) + 3, body, 2 ** (place.before - level))
        self._is_anchored = config.anchored or (place.after == GRID and not config.blind)
        # Untrained, a level mostly keeps the estimate that it is given.
        biases: dict[str, Sequence[float]] = {
            "correction": [0],
            "candidates": [4 if level == GRID else 2, *offered],
            "neighbours": [-1 - max(map(abs, at)) if any(at) else 1 for at in self.offsets],
        }
        if place.after < level:
            biases["upsampling"] = blocks.nearly_bilinear(self._is_anchored)
        if level == GRID:  # changes to the logits of the stage before
            biases |= {name: [0] for name in _LOGITS}
        elif place.after == GRID:  # for each quarter of a cell
            biases |= {"confidence": [0] * 4, "outlier": [OUTLIER_PRIOR] * 4}
        self.heads = Heads(width, {**biases, **more_heads})

    def offer(self, x: Tensor, state: StageState) -> Tensor:
        return state.sampled[self.level][:, :-1]

    def reach(self, offered: Tensor) -> Tensor | float:
        """The greatest correction."""
        return 0.3

    def recover(self, x: Tensor, state: StageState) -> tuple[Tensor, StageState]:
        """Chooses among x and the depths on offer, and adds a correction."""
        offered, distance = self.offer(x, state), state.sampled[self.level][:, -1:]
        differences = torch.cat([offered - x, blocks.slopes(x)], 1).detach()
        fit = blocks.as_features(blocks.compand(differences), distance)
        features = self.decoder(state.features, state.encoded[self.level], fit)
        heads = self.heads(features)
        if self.level == GRID:
            heads |= {name: heads[name] + unfold_cells(state.heads[name], x) for name in _LOGITS}
        z = blend([x, offered], heads["candidates"]) + self.reach(offered) * torch.tanh(heads["correction"] / 15)
        return z, state._replace(features=features, heads=heads)

    def upsample(self, x: Tensor, state: StageState) -> Tensor:
        """To the level of the next iteration, or from the last one to the grid."""
        if "upsampling" not in state.heads:
            return x
        prefill = state.sampled[self.level - 1][:, :1] if self.level else state.inputs.prefill
        return blocks.upsample(x, state.heads["upsampling"], prefill, self._is_anchored)


class Pyramid(nn.Module):
    def __init__(self, config: ModelConfig, stage: Callable[[ModelConfig, Place], Level]) -> None:
        super().__init__()
        levels = SCHEDULES[config.stages]
        self.encoder = Encoder(config)
        places = map(Place, [len(config.decoder_widths), *levels], levels, [*levels[1:], GRID])
        self.stages = nn.ModuleList(stage(config, place) for place in places)
        self.levels, self._is_blind = levels, config.blind

    def begin(self, inputs: NetworkInput) -> tuple[Tensor, StageState]:
        encoded, first = self.encoder(inputs), self.levels[0]
        planes = [halved(inputs.prefill)]
        if not self._is_blind:
            planes += [sides(inputs.halved), cropped(extremes(inputs.prefill, 4), size_of(inputs.halved))]
        sampled = {0: torch.cat([*planes, halved(inputs.distance)], 1)}
        for level in range(first):
            sampled[level + 1] = halved(sampled[level])
        if GRID in self.levels:
            sampled[GRID] = torch.cat([inputs.prefill, doubled(sampled[0][:, 1:-1], inputs.mask), inputs.distance], 1)
        return sampled[first][:, :1], StageState(inputs, encoded, sampled, features=encoded[max(encoded)])

    def finish(self, x: Tensor, state: StageState, inputs: NetworkInput) -> Prediction:
        logits = [state.heads[name] if GRID in self.levels else unfold_cells(state.heads[name], x) for name in _LOGITS]
        return Prediction(x, logits[0], logits[1])


def halved(image: Tensor) -> Tensor:
    """Samples one level where the next has its cells."""
    return image[..., ::2, ::2]
