"""A network's whole shape. It is stored with the weights."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

from dcnlar_ros.models.grid import MAX_CELLS

METHODS = ("dcnlar", "sbi")


@dataclass(frozen=True)
class ModelConfig:
    method: str
    preset: str
    stages: int = 4  # iterations of the paper's loop
    # Channels at each level. In a pyramid, level 0 is half the size of the grid, and each next one half of that.
    encoder_widths: tuple[int, ...] = ()
    encoder_depths: tuple[int, ...] = (0, 1, 1, 1, 2)  # residual blocks
    decoder_widths: tuple[int, ...] = ()
    normalised_levels: tuple[int, ...] = (2, 3, 4)  # by batch norm; without it, the coarse levels die in training
    grid_width: int = 0  # channels of a last stage on the whole grid, if the stages are five
    backbone: bool = False  # whether the encoder also gets DINOv2's features
    coarse_prefill: bool = False  # at half the grid's size, which is four times less to blend
    anchored: bool = False  # whether upsampling between levels may take the prefill, as that to the grid does
    blind: bool = False  # whether the levels blend only the cells of their input, and are offered no reading
    embedding: int = 0  # channels of DC-NLAR's θ and φ
    consistency_width: int = 0  # of its data-consistency module
    max_cells: int = MAX_CELLS  # of the working grid
    pixel_step: bool = False  # whether a last step follows at the frame's own size, where the grid has halved it
    snaps: bool = True  # whether flying pixels join a surface, which is safer and costs PSNR
    # Ablations turn these off. SBI's data consistency is its x-step and b.
    nlar: bool = True
    consistency: bool = True

    @property
    def name(self) -> str:
        return f"{self.method}-{self.preset}"

    @property
    def uses_colour(self) -> bool:
        return self.method == "dcnlar"


PRESETS = {
    config.name: config
    for config in (
        ModelConfig(
            "dcnlar",
            "lite",
            encoder_widths=(32, 32, 48, 64, 64),
            decoder_widths=(16, 32, 32, 48),
            coarse_prefill=True,
            embedding=2,
            consistency_width=8,
        ),
        ModelConfig(
            "dcnlar",
            "full",
            stages=5,
            encoder_widths=(32, 48, 64, 96, 128),
            decoder_widths=(24, 48, 64, 96),
            grid_width=16,
            backbone=True,
            embedding=2,
            consistency_width=8,
        ),
        ModelConfig(
            "dcnlar", "paper", encoder_widths=(64, 128, 256, 512, 1024, 2048), embedding=16, consistency_width=32
        ),
        ModelConfig(
            "sbi",
            "lite",
            encoder_widths=(16, 32, 32, 64, 64),
            decoder_widths=(16, 32, 32, 48),
            coarse_prefill=True,
            blind=True,
            pixel_step=True,
        ),
        ModelConfig("sbi", "paper", stages=6, encoder_widths=(64,), max_cells=640 * 480, snaps=False),
    )
}


def preset_config(method: str, preset: str, changes: Mapping[str, object] | None = None) -> ModelConfig:
    """`changes` are as JSON or YAML gives them. Raises KeyError or TypeError for a name that does not exist."""
    values = {name: tuple(value) if isinstance(value, list) else value for name, value in (changes or {}).items()}
    return replace(PRESETS[f"{method}-{preset}"], **values)  # type: ignore[arg-type]


def stored_config(method: str, preset: str, stored: Mapping[str, object]) -> ModelConfig:
    """A file of format 2 names every option of its day. A newer option takes its default, whatever the preset has."""
    return preset_config(method, preset, {**asdict(ModelConfig(method, preset)), **stored})
