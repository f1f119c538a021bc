"""SBI's denoisers for real time: four from coarse to fine, trained through the loop. A U-Net gives their weights.

Each blends only the cells of its own input, so that a reading's depth reaches the estimate through Eq. 4 alone. A fifth
iteration runs on the grid. Those of format 1 are not `blind` in that way, and have no fifth.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from dcnlar_ros.models.blocks import blend, smooth_part
from dcnlar_ros.models.config import ModelConfig
from dcnlar_ros.models.grid import ADJACENT, GRID, cropped, doubled, neighbours, size_of, unfold_cells
from dcnlar_ros.models.network import StageState
from dcnlar_ros.models.preprocess import is_within
from dcnlar_ros.models.pyramid import Level, Place, Pyramid
from dcnlar_ros.models.surroundings import extremes, sides

_CROSS = [(0, 0), *ADJACENT]
_FULL_RELIEF = 0.1
_LOG_MU = -1.0  # before training


class LiteIteration(Level):
    def __init__(self, config: ModelConfig, place: Place) -> None:
        kernel = [0.0 if any(at) else 2.0 for at in _CROSS for _ in range(4)]  # for each quarter of a cell
        super().__init__(config, place, {"kernel": kernel} if config.blind and place.after == GRID else {})
        self.log_mu, self._is_blind = nn.Parameter(torch.tensor(_LOG_MU)), config.blind

    @property
    def mu(self) -> Tensor:
        return self.log_mu.exp()

    def readings(self, state: StageState) -> tuple[Tensor, Tensor]:
        """A cell that holds any reading takes the one nearest to its middle."""
        sampled = state.sampled[self.level]
        return sampled[:, :1], is_within(1.2 * 2**self.level, sampled[:, -1:]).float()

    def offer(self, x: Tensor, state: StageState) -> Tensor:
        if not self._is_blind:
            return super().offer(x, state)
        _, H = self.readings(state)
        r = x.detach()  # the gradient of a fill overflows
        return torch.cat([sides(torch.cat([H * r, H], 1)), cropped(extremes(r, 2), size_of(r))], 1)

    def reach(self, offered: Tensor) -> Tensor | float:
        """It shrinks with the relief around the cell, so that a flat input comes out as it went in."""
        if not self._is_blind:
            return super().reach(offered)
        relief = offered[:, -1:] - offered[:, -2:-1]
        return super().reach(offered) * (relief / _FULL_RELIEF).clamp(max=1)

    def denoise(self, r: Tensor, state: StageState) -> tuple[Tensor, StageState]:
        z, state = self.recover(r, state)
        u = blend(neighbours(z, self.offsets), state.heads["neighbours"])
        return u, state._replace(estimates=[*state.estimates, u])

    def carry(self, u: Tensor, b: Tensor, state: StageState) -> tuple[Tensor, Tensor]:
        finer = self.upsample(u, state)
        if size_of(finer) == size_of(b):
            return finer, b
        return finer, doubled(smooth_part(b) if self._is_blind else b, finer)


class GridIteration(nn.Module):
    """It has no layer of its own: the level before predicts its kernel, which is four times cheaper."""

    def __init__(self) -> None:
        super().__init__()
        self.log_mu = nn.Parameter(torch.tensor(_LOG_MU))

    @property
    def mu(self) -> Tensor:
        return self.log_mu.exp()

    def readings(self, state: StageState) -> tuple[Tensor, Tensor]:
        return state.inputs.prefill, state.inputs.mask

    def denoise(self, r: Tensor, state: StageState) -> tuple[Tensor, StageState]:
        return blend(neighbours(r, _CROSS), unfold_cells(state.heads["kernel"], r)), state

    def carry(self, u: Tensor, b: Tensor, state: StageState) -> tuple[Tensor, Tensor]:
        return u, b


class LitePrior(Pyramid):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, LiteIteration)
        self.last = GridIteration() if config.blind else None

    @property
    def iterations(self) -> list[LiteIteration | GridIteration]:
        return [*self.stages, *([self.last] if self.last else [])]  # type: ignore[list-item]
