"""DC-NLAR's modules for real time. Recovery and auto-regression are those of a pyramid level."""

from __future__ import annotations

from torch import Tensor

from dcnlar_ros.models.config import ModelConfig
from dcnlar_ros.models.network import StageState
from dcnlar_ros.models.pyramid import Level, Place, sample


class LiteStage(Level):
    def __init__(self, config: ModelConfig, place: Place) -> None:
        super().__init__(config, place, {"trust": [-3]})

    def consistency(self, x: Tensor, state: StageState) -> Tensor:
        """The gradient of |y - Ax|^2, where A is a learned trust in each reading."""
        y, mask = (sample(each, self.level) for each in (state.inputs.prefill, state.inputs.mask))
        return state.heads["trust"].sigmoid() * mask * (x - y)
