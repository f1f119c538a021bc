"""DC-NLAR's modules for real time. Recovery and auto-regression are those of a pyramid level."""

from __future__ import annotations

from collections.abc import Sequence

from torch import Tensor

from dcnlar_ros.models.layers import Head
from dcnlar_ros.models.pyramid import Level, Memory, Place, Pyramid, Widths

WIDTHS = Widths(colour=4, encoder=(32, 32, 64, 96, 96), decoder=(16, 32, 48, 64))


class LiteStage(Level):
    def __init__(self, place: Place, widths: Widths) -> None:
        super().__init__(place, widths)
        self.trust = Head(widths.decoder[place.level], [-3])

    def consistency(self, x: Tensor, memory: Memory) -> Tensor:
        """The gradient of |y - Ax|^2, where A is a learned trust in each reading."""
        y, measured = self.readings(memory)
        return self.trust(memory.features).sigmoid() * measured * (x - y)


class LiteModules(Pyramid):
    def __init__(self, levels: Sequence[int]) -> None:
        super().__init__(WIDTHS, LiteStage, levels)
