"""An evaluation as one HTML page that needs no other file and no network."""

from __future__ import annotations

import base64
import math
from pathlib import Path
from typing import Any

import jinja2

from dcnlar_ros.evaluation.evaluate import Evaluation
from dcnlar_ros.evaluation.table import tables
from dcnlar_ros.evaluation.tally import DISTANCES


def as_html(evaluation: Evaluation) -> str:
    source = Path(__file__).with_name("report.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(source)
    return template.render(
        evaluation=evaluation,
        tables=tables(evaluation),
        pictures=evaluation.gallery.chosen(),
        charts=[_distance_chart(evaluation), _reliability_chart(evaluation)],
        data_url=_data_url,
    )


def _distance_chart(evaluation: Evaluation) -> dict[str, Any]:
    """Points and ticks are shares of the axes."""
    curves = {name: figures["error_by_distance"] for name, figures in evaluation.methods.items()}
    # Scaled so that one wild peer leaves the chart, not so that it flattens the others.
    peaks = sorted(max(point["mae"] for point in curve) for curve in curves.values())
    highest = max(1e-3, *(peak for peak in peaks if peak <= 2 * peaks[len(peaks) // 2]))
    step = 10 ** math.floor(math.log10(highest))
    top = step * math.ceil(highest / step)
    place = {start: index / (len(DISTANCES) - 1) for index, start in enumerate(DISTANCES)}
    return {
        "title": "Error against distance from a reading",
        "x_label": "pixels from the nearest reading, at least",
        "y_label": "MAE in metres",
        "x_ticks": [(share, start) for start, share in place.items()],
        "y_ticks": [(share, f"{share * top:.3g}") for share in (0, 0.25, 0.5, 0.75, 1)],
        "lines": {name: [(place[p["from_pixels"]], p["mae"] / top) for p in curve] for name, curve in curves.items()},
    }


def _reliability_chart(evaluation: Evaluation) -> dict[str, Any]:
    ticks = [(share, f"{share:.0%}") for share in (0, 0.25, 0.5, 0.75, 1)]
    return {
        "title": "Reliability of the confidence",
        "x_label": "confidence (below the diagonal, it is overconfident)",
        "y_label": "share within 5% of the truth",
        "x_ticks": ticks,
        "y_ticks": ticks,
        "diagonal": True,
        "lines": {
            name: [(point["confidence"], point["right"]) for point in figures["reliability"]]
            for name, figures in evaluation.methods.items()
            if figures["reliability"]
        },
    }


def _data_url(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
