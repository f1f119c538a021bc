"""An evaluation as a table, as text and as JSON."""

from __future__ import annotations

import json

from dcnlar_ros.evaluation.evaluate import Evaluation

COLUMNS = {
    "mae": ("MAE m", ".4f"),
    "rmse": ("RMSE m", ".4f"),
    "rel": ("REL", ".4f"),
    "delta1": ("δ1", ".1%"),
    "delta2": ("δ2", ".1%"),
    "delta3": ("δ3", ".1%"),
    "bad": (">5% off", ".1%"),
    "mid_air": ("Flying", ".1%"),
    "flicker": ("Flicker", ".2%"),
    "trusted": ("Trusted", ".1%"),
    "trusted_right": ("…right", ".1%"),
    "milliseconds": ("ms", ".1f"),
}


def cells(evaluation: Evaluation) -> list[list[str]]:
    """The headings, then a row for each method."""
    return [["Method", *(heading for heading, _ in COLUMNS.values())]] + [
        [name, *("-" if figures[key] is None else format(figures[key], style) for key, (_, style) in COLUMNS.items())]
        for name, figures in evaluation.methods.items()
    ]


def as_text(evaluation: Evaluation) -> str:
    rows = cells(evaluation)
    first, *widths = (max(map(len, column)) for column in zip(*rows))
    lines = ["  ".join([name.ljust(first), *map(str.rjust, figures, widths)]) for name, *figures in rows]
    return "\n".join([*lines, "", *evaluation.notes, "", evaluation.verdict])


def as_json(evaluation: Evaluation) -> str:
    parts = {name: getattr(evaluation, name) for name in ("verdict", "notes", "settings", "methods")}
    return json.dumps({"format_version": 1, **parts}, indent=2) + "\n"
