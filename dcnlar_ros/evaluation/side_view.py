"""A frame's points from the side, where those that float between surfaces show."""

from __future__ import annotations

import numpy as np

from dcnlar_ros.depth import distances
from dcnlar_ros.geometry.camera_model import CameraModel
from dcnlar_ros.observation import Observation
from dcnlar_ros.result import ESTIMATED, MEASURED, REMEMBERED, Result

HEIGHT, WIDTH = 360, 480
COLOURS = {MEASURED: (150, 150, 150), REMEMBERED: (0, 114, 178), ESTIMATED: (230, 159, 0)}
REJECTED = (220, 0, 0)
_USUAL_FOCAL = 0.8  # as a share of the width. Without intrinsics, only the picture's proportions are off
_MARGIN = 1.15


def side_views(observation: Observation, result: Result) -> tuple[np.ndarray, np.ndarray]:
    """RGB pictures of the raw and of the clean points, on one scale. The camera looks to the right."""
    height, width = observation.depth.shape
    focal = _USUAL_FOCAL * width
    down = (observation.camera_model or CameraModel(height, width, focal, focal, width / 2, height / 2)).rays()[1]
    raw, clean = (distances(each).astype(float) for each in (observation.depth, result.clean))
    pictures = np.full((2, HEIGHT, WIDTH, 3), 245, np.uint8)
    if not (shown := (raw > 0) & np.isfinite(down)).any():
        return pictures[0], pictures[1]
    top, bottom = np.percentile((down * raw)[shown], [1, 99])
    scale = 1 / (_MARGIN * max(np.percentile(raw[shown], 95) / WIDTH, (bottom - top) / HEIGHT))

    def draw(picture: np.ndarray, depth: np.ndarray, chosen: np.ndarray, colour: tuple[int, int, int]) -> None:
        z = depth[chosen]
        rows, columns = HEIGHT / 2 + scale * (down[chosen] * z - (top + bottom) / 2), scale * z
        inside = (z > 0) & (columns < WIDTH) & (rows >= 0) & (rows < HEIGHT)
        picture[rows[inside].astype(int), columns[inside].astype(int)] = colour

    draw(pictures[0], raw, shown, COLOURS[MEASURED])
    draw(pictures[0], raw, result.rejected, REJECTED)
    for source, colour in COLOURS.items():
        draw(pictures[1], clean, result.source == source, colour)
    return pictures[0], pictures[1]
