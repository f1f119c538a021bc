"""The node's settings as command-line options."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

from dcnlar_ros.params_file import read_params_file
from dcnlar_ros.settings import Settings

_OFFERED = [each for each in fields(Settings) if not each.metadata.get("live")]


def add_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the node's settings")
    group.add_argument("--params-file", type=Path, metavar="FILE", help="the node's YAML; options below win over it")
    for each in _OFFERED:
        flag, about = "--" + each.name.replace("_", "-"), each.metadata["about"]
        group.add_argument(flag, type=type(each.default), choices=each.metadata.get("choices"), help=about)


def settings_from(options: argparse.Namespace, recorded_scale: float | None = None) -> Settings:
    """An option wins over the unit that a recording states, and that over the parameters file."""
    values = read_params_file(options.params_file) if options.params_file else {}
    if recorded_scale:
        values["depth_scale"] = recorded_scale
    given = {each.name: getattr(options, each.name) for each in _OFFERED}
    if given["float_depth_scale"] is None:  # not the file's depth_scale: that stands beside float metres too
        given["float_depth_scale"] = given["depth_scale"]
    return Settings(**values | {name: value for name, value in given.items() if value is not None})


def settings_files(options: argparse.Namespace, settings: Settings) -> list[Path]:
    """They are inputs too."""
    return [Path(each) for each in (options.params_file, settings.weights) if each]


def at_least(least: float) -> Callable[[str], float]:
    """Parses a number of the same type as `least`."""

    def number(text: str) -> float:
        value = type(least)(text)
        if not least <= value < math.inf:
            raise argparse.ArgumentTypeError(f"give at least {least}")
        return value

    return number


def size(text: str) -> tuple[int, int]:
    width, height = text.lower().split("x")
    return int(width), int(height)
