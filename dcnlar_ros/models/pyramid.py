"""The coarse-to-fine network behind both `lite` presets: one U-Net, with one level for each iteration."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dcnlar_ros.models import layers
from dcnlar_ros.models.evidence import Evidence
from dcnlar_ros.models.layers import Decoder, Encoder, Head, Upsampler, blend

SCHEDULES = {2: (1, 0), 4: (3, 2, 1, 0), 6: (3, 2, 2, 1, 1, 0)}  # the level of each iteration, by their number
NON_LOCAL = [(0, 0), *layers.ring(1), *layers.ring(3)]


class Widths(NamedTuple):
    """Channels at each level. Level 0 is half the size of the grid, and each next one half of that."""

    colour: int
    encoder: tuple[int, ...]  # has one level more than the decoder, for context
    decoder: tuple[int, ...]


class Place(NamedTuple):
    """The levels of three iterations in a row. The grid itself is level -1."""

    before: int
    level: int
    after: int


class Memory(NamedTuple):
    evidence: Evidence
    encoded: list[Tensor]
    features: Tensor  # of the latest level


class Level(nn.Module):
    def __init__(self, place: Place, widths: Widths) -> None:
        super().__init__()
        self.level = level = place.level
        width, coarser = widths.decoder[level], (*widths.decoder, widths.encoder[-1])[place.before]
        self.decoder = Decoder(coarser, widths.encoder[level], 10, width, min(level, 1), 2 ** (place.before - level))
        # Untrained, a level mostly keeps the estimate that it is given.
        self.choice = Head(width, [0, 2, 1, -1, -1, -1, -1, -2, -2])
        self.similarity = Head(width, [-1 - max(map(abs, at)) if any(at) else 1 for at in NON_LOCAL])
        self.upsampler = Upsampler(width) if place.after < level else None

    def readings(self, memory: Memory) -> tuple[Tensor, Tensor]:
        """y, and the mask of where it was measured."""
        return _at(memory.evidence.rough, self.level), _at(memory.evidence.measured, self.level)

    def recover(self, x: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        """Chooses among x and the readings around, and adds a correction."""
        evidence = memory.evidence
        around = [_at(each, self.level - 1) for each in (evidence.sides, evidence.extremes)]
        readings = torch.cat([_at(evidence.rough, self.level), *around], 1)
        differences = torch.cat([readings - x, layers.slopes(x)], 1).detach()
        state = layers.as_features(layers.compand(differences), _at(evidence.gap, self.level))
        features = self.decoder(memory.features, memory.encoded[self.level], state)
        correction, scores = self.choice(features).split([1, 8], 1)
        return blend([x, readings], scores) + 0.3 * torch.tanh(correction / 15), memory._replace(features=features)

    def nlar(self, z: Tensor, memory: Memory) -> Tensor:
        """Each cell as a weighted mean of near and far neighbours; the features say which are alike."""
        return blend(layers.neighbours(z, NON_LOCAL), self.similarity(memory.features))

    def hand_over(self, x: Tensor, memory: Memory) -> Tensor:
        """To the next finer level, or from the last one to the grid."""
        return self.upsampler(x, memory.features, _at(memory.evidence.rough, self.level - 1)) if self.upsampler else x


class Pyramid(nn.Module):
    def __init__(self, widths: Widths, stage: Callable[[Place, Widths], Level], levels: Sequence[int]) -> None:
        super().__init__()
        self.encoder = Encoder(widths.colour, widths.encoder, depths=(0, 1, 1, 1, 2))
        places = map(Place, [len(widths.decoder), *levels], levels, [*levels[1:], -1])
        self.stages = nn.ModuleList(stage(place, widths) for place in places)
        self._first_level = levels[0]
        self.sureness = Head(widths.decoder[0], [0] * 4)

    def begin(self, evidence: Evidence, *colour: Tensor) -> tuple[Tensor, Memory]:
        encoded = self.encoder(evidence, *colour)
        return _at(evidence.rough, self._first_level), Memory(evidence, encoded, encoded[-1])

    def certainty(self, memory: Memory) -> Tensor:
        return layers.unfold_cells(self.sureness(memory.features), memory.evidence.rough)


def _at(image: Tensor, level: int) -> Tensor:
    """Samples the grid where a level has its cells."""
    step = 2 ** (level + 1)
    return image[..., ::step, ::step]
