"""What to train, on what, and how fast. Each file in recipes/ holds one."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import yaml

from dcnlar_ros.errors import InputError

RECIPES = {path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.yaml"))}


@dataclass(frozen=True)
class Recipe:
    method: str = "dcnlar"  # auto: the one that the node would use on the data
    preset: str = "lite"
    architecture: dict[str, Any] = field(default_factory=dict)  # options of the method's class
    init: str = ""  # the weights to start from; "shipped" is those of the method and preset
    reshape: bool = False  # whether they take the recipe's shape, keeping the channels in common
    steps: int = 0
    epochs: int = 0  # stands in for steps
    optimiser: str = "muon"
    learning_rate: float = 2e-3
    frozen_norm: float = 0.0  # the share of the run, at its end, in which batch norm keeps its statistics
    loss: str = "completion"
    batches: list[list[int]] = field(default_factory=list)  # [frames, height, width], taken in turn
    mix: dict[str, float] = field(default_factory=dict)  # the share of each kind in `Examples`
    colour_reuse: int = 1  # how many examples share a colour image, which spares a backbone that much work
    scenes: int = 0  # how many to generate
    validation: list[str] = field(default_factory=list)  # the sets that choose the best weights
    validation_frames: int = 100  # the most in each set
    fits_time: bool = False  # under --minutes, the schedule shrinks to fit, where other runs pause
    stages: list[dict[str, Any]] = field(default_factory=list)  # the keys that each stage sets otherwise

    def chain(self) -> list[Recipe]:
        """One for each stage."""
        return [replace(self, stages=[], **changes) for changes in self.stages] or [self]

    def length(self, frames: int) -> int:
        """In steps."""
        return self.steps or self.epochs * math.ceil(frames / self.batches[0][0])


def load_recipe(name: str) -> Recipe:
    """From a file, or by the name of one of ours."""
    recipe = Recipe(**_read(RECIPES.get(name, Path(name)), ()))
    for stage in recipe.chain():
        shaped = stage.batches and all(isinstance(each, list) and len(each) == 3 for each in stage.batches)
        if not (shaped and stage.mix and stage.validation and max(stage.steps, stage.epochs) > 0):
            raise InputError(f"The recipe {name} lacks steps, batches, mix or validation. Add them, or a `base:`.")
        if stage.fits_time and recipe.stages:
            raise InputError(f"The recipe {name} has stages, so it cannot fit the time. Set `fits_time: false`.")
    return recipe


def choose(what: str, name: str, table: dict[str, Any]) -> Any:
    if name not in table:
        raise InputError(f"The recipe's {what} is {name!r}. Choose one of: {', '.join(table)}.")
    return table[name]


def _read(path: Path, derived: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in derived:
        raise InputError(f"The recipe {path} is its own base. Remove its `base:` line.")
    try:
        given = dict(yaml.safe_load(path.read_bytes()))
    except (OSError, TypeError, ValueError, yaml.YAMLError) as error:
        raise InputError(
            f"Cannot read the recipe {path} ({error}). Give a YAML file, or one of: {', '.join(RECIPES)}."
        ) from error
    base = str(given.pop("base", ""))
    values = _read(RECIPES.get(base, path.parent / base), (*derived, path.resolve())) if base else {}
    values |= _typed(given, path)
    if "stages" in given:
        if not all(isinstance(stage, dict) and not {"stages", "init"} & set(stage) for stage in values["stages"]):
            raise InputError(f"Give each stage in {path} as keys and values, without `init` or `stages`.")
        values["stages"] = [_typed(stage, path) for stage in values["stages"]]
    return values


def _typed(given: dict[str, Any], path: Path) -> dict[str, Any]:
    kinds, values = {each.name: type(getattr(Recipe(), each.name)) for each in fields(Recipe)}, {}
    for key, value in given.items():
        kind = choose("key", key, kinds)
        try:
            values[key] = kind(value)  # YAML reads 1e-3 as text
        except (TypeError, ValueError) as error:
            raise InputError(f"{path} sets {key} to {value!r}. Give a value of the type {kind.__name__}.") from error
    return values
