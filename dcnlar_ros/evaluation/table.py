"""An evaluation as a table, as text and as JSON."""

from __future__ import annotations

import json
from collections.abc import Mapping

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
UNTOUCHED_COLUMNS = {
    "covered": ("Holes covered", ".1%"),
    "rejected": ("Readings rejected", ".1%"),
    "noise": ("Noise", ".2%"),
    "flicker": ("Pixels flickering", ".1%"),
}
Table = list[list[str]]  # the headings, then the rows


def tables(evaluation: Evaluation) -> tuple[Table, Table]:
    """The scores of the methods, and what needs no truth."""
    scores = _table("Method", COLUMNS, evaluation.methods)
    return scores, _table("Untouched frames", UNTOUCHED_COLUMNS, evaluation.untouched)


def as_text(evaluation: Evaluation) -> str:
    return "\n\n".join([*map(_aligned, tables(evaluation)), "\n".join(evaluation.notes), evaluation.verdict])


def as_json(evaluation: Evaluation) -> str:
    parts = {name: getattr(evaluation, name) for name in ("verdict", "notes", "settings", "methods", "untouched")}
    return json.dumps({"format_version": 1, **parts}, indent=2) + "\n"


def _table(title: str, columns: Mapping[str, tuple[str, str]], rows: Mapping[str, Mapping[str, object]]) -> Table:
    return [[title, *(heading for heading, _ in columns.values())]] + [
        [name, *("-" if figures[key] is None else format(figures[key], style) for key, (_, style) in columns.items())]
        for name, figures in rows.items()
    ]


def _aligned(table: Table) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*table))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, figures, widths)]) for name, *figures in table)
