"""What to train, on what, and how fast."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Recipe:
    method: str
    preset: str
    steps: int
    learning_rate: float = 2e-3
    loss: str = "completion"
    validation_frames: int = 100  # the most in each set
    # (frames, height, width), taken in turn. Whole frames teach the holes that crops are too small for.
    batches: tuple[tuple[int, int, int], ...] = ((8, 112, 144),) * 3 + ((2, 224, 304),)
    # The share of each kind of example; the names are methods of `Examples`.
    mix: dict[str, float] = field(
        default_factory=lambda: {"sparse": 0.27, "real": 0.38, "generated": 0.16, "stereo": 0.11, "hidden": 0.08}
    )


RECIPES = {
    "dcnlar-lite": Recipe("dcnlar", "lite", steps=80_000),
    "dcnlar-paper": Recipe("dcnlar", "paper", steps=80_000, learning_rate=1e-3, batches=((12, 224, 304),)),
    "sbi-lite": Recipe(
        "sbi",
        "lite",
        steps=50_000,
        mix={"sparse": 0.05, "strokes": 0.14, "real": 0.36, "generated": 0.22, "stereo": 0.15, "hidden": 0.08},
    ),
    "sbi-paper": Recipe(
        "sbi",
        "paper",
        steps=6000,
        learning_rate=1.2e-3,
        loss="denoising",
        validation_frames=2,
        batches=((12, 40, 40),),
        mix={"exact": 1.0},
    ),
}
