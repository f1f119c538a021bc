"""Building blocks of the real-time presets. Features may be of low precision; depth never is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dcnlar_ros.models.backbone import BACKBONE_WIDTH
from dcnlar_ros.models.config import ModelConfig
from dcnlar_ros.models.grid import GRID, Offsets, cropped, fold_cells, neighbours, size_of, unfold_cells
from dcnlar_ros.models.preprocess import NetworkInput


def ring(radius: int) -> list[tuple[int, int]]:
    return [(dy * radius, dx * radius) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]


CORNERS = [(0, 0), (0, 1), (1, 0), (1, 1)]
_MOST_BIAS = 0.05


def blend(candidates: Sequence[Tensor], scores: Tensor) -> Tensor:
    """A softmax-weighted mean of depths: the network chooses among them, it does not make them up."""
    weights = _weights(scores)
    return (weights * torch.cat(list(candidates), 1)).sum(1, keepdim=True) / weights.sum(1, keepdim=True)


def non_local_mean(g: Tensor, theta: Tensor, phi: Tensor, offsets: Offsets, bias: Tensor) -> Tensor:
    """Eq. 9 of DC-NLAR, Σ f g / Σ f over the neighbours j of each cell i, with f = exp(θ(i)·φ(j) + bias) of Eq. 10."""
    log_f = bias
    for theta_k, phi_k in zip(theta.split(1, 1), phi.split(1, 1)):  # faster than all channels at once
        log_f = log_f + theta_k * torch.cat(neighbours(phi_k, offsets), 1)
    return blend(neighbours(g, offsets), log_f)


def _weights(scores: Tensor) -> Tensor:
    """A softmax before its division, which is cheaper done once on the sum."""
    return (scores - scores.detach().amax(1, keepdim=True)).exp_()


def compand(difference: Tensor) -> Tensor:
    """Brings a gentle slope and a jump between surfaces into one range."""
    return 3 * difference * torch.rsqrt(difference.abs() + 0.005)


def smooth_part(residual: Tensor) -> Tensor:
    """Fades a large residual. It comes from an edge or a wrong reading, and says little about the cells around."""
    return residual / (1 + (residual / _MOST_BIAS).square())


def slopes(x: Tensor) -> Tensor:
    return torch.cat(neighbours(x, [(0, 1), (1, 0)]), 1) - x


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, gain: float = 1.0) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2)
    nn.init.normal_(layer.weight, std=gain * (2 / (inputs * size**2)) ** 0.5)
    nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
    return layer


def conv3(inputs: int, outputs: int, batch_norm: bool, stride: int = 1, gain: float = 1.0) -> nn.Module:
    """Runtimes fold the batch norm into the convolution, so it costs only training."""
    if not batch_norm:
        return conv(inputs, outputs, stride=stride, gain=gain)
    norm = nn.BatchNorm2d(outputs, momentum=0.02)  # slow, since a batch holds few frames
    nn.init.constant_(norm.weight, gain)
    return nn.Sequential(conv(inputs, outputs, stride=stride), norm)


def conv_block(inputs: int, width: int, depth: int, batch_norm: bool, stride: int = 1) -> nn.Sequential:
    residuals = (Residual(width, batch_norm) for _ in range(depth))
    return nn.Sequential(conv3(inputs, width, batch_norm, stride), nn.ReLU(inplace=True), *residuals)


def as_features(*planes: Tensor) -> Tensor:
    """Convolutions are fastest with channels last."""
    return torch.cat(planes, 1).contiguous(memory_format=torch.channels_last)


class Heads(nn.Module):
    """Features to named float32 planes, the layout in which arithmetic on depth is fastest. One product makes all."""

    def __init__(self, inputs: int, biases: Mapping[str, Sequence[float]]) -> None:
        """`biases` are about what each plane gives before training."""
        super().__init__()
        self.sizes = {name: len(bias) for name, bias in biases.items()}
        self.linear = nn.Linear(inputs, sum(self.sizes.values()))
        self.linear.bias.data = torch.tensor([each for bias in biases.values() for each in bias], dtype=torch.float32)
        nn.init.normal_(self.linear.weight, std=0.01)

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        weight = self.linear.weight.expand(int(features.shape[0]), -1, -1)
        planes = torch.baddbmm(
            self.linear.bias[:, None], weight, features.permute(0, 2, 3, 1).flatten(1, 2).transpose(1, 2)
        )
        return dict(zip(self.sizes, planes.float().unflatten(2, size_of(features)).split([*self.sizes.values()], 1)))


class Residual(nn.Module):
    def __init__(self, width: int, batch_norm: bool) -> None:
        super().__init__()
        self.conv = conv3(width, width, batch_norm, gain=0.3)

    def forward(self, features: Tensor) -> Tensor:
        return F.relu(features + self.conv(features), inplace=True)


class Encoder(nn.Module):
    """Reads the whole input once. Each level halves the size."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        widths = [8 if config.uses_colour else 4, *config.encoder_widths]
        self.grid = conv_block(widths[0], config.grid_width, 0, False) if config.grid_width else None
        self.levels = nn.ModuleList(
            conv_block(widths[level], widths[level + 1], depth, level in config.normalised_levels, stride=2)
            for level, depth in enumerate(config.encoder_depths)
        )
        # They start near zero, so that a network without a backbone is a good start for one with.
        self.semantics = nn.ModuleList(
            conv(BACKBONE_WIDTH, width, 1, gain=0.02) for width in config.encoder_widths[1:] if config.backbone
        )

    def forward(self, inputs: NetworkInput) -> dict[int, Tensor]:
        planes = [2 * inputs.prefill, inputs.distance, compand(slopes(inputs.prefill))]
        features = as_features(*planes) if inputs.colour is None else as_features(*planes, inputs.colour)
        pyramid = {GRID: self.grid(features)} if self.grid else {}
        for level, block in enumerate(self.levels):
            features = block(features)
            if level and self.semantics:
                semantics = self.semantics[level - 1](inputs.semantics)
                features = features + F.interpolate(semantics, size_of(features), mode="bilinear")
            pyramid[level] = features
        return pyramid


class Decoder(nn.Module):
    """One step up a U-Net, which also sees how the current estimate sits among its candidates."""

    def __init__(self, coarser: int, skip: int, state: int, body: nn.Module, zoom: int) -> None:
        super().__init__()
        self._zoom = float(zoom)
        self.coarser = conv(coarser, skip, 1, gain=0.5)
        self.state = conv(state, skip, 1, gain=0.5)
        self.body = body

    def forward(self, coarser: Tensor, skip: Tensor, state: Tensor) -> Tensor:
        context = cropped(F.interpolate(self.coarser(coarser), scale_factor=self._zoom), size_of(skip))
        return self.body(F.relu(context + skip + self.state(state), inplace=True))


def nearly_bilinear(is_anchored: bool) -> list[float]:
    """Scores for `upsample`."""
    places = [*CORNERS, (1, 1)] if is_anchored else CORNERS
    return [-2 * (abs(dy - row / 2) + abs(dx - column / 2)) for dy, dx in places for row, column in CORNERS]


def upsample(x: Tensor, scores: Tensor, prefill: Tensor, is_anchored: bool) -> Tensor:
    """Doubles the size and keeps edges: a new cell blends the four old ones around it, and if anchored its prefill."""
    weights = _weights(scores.unflatten(1, (-1, 4))).unbind(1)  # one by one, the products fuse into one pass
    depths = [*neighbours(x, CORNERS), *([fold_cells(prefill)[:, 0]] if is_anchored else [])]
    return unfold_cells(reduce(torch.add, map(torch.mul, weights, depths)) / reduce(torch.add, weights), prefill)
