"""Draws the model card's picture: glass, a mirror and a large hole, simulated in generated rooms."""

from pathlib import Path

import cv2
import numpy as np

from dcnlar_ros import Completer
from dcnlar_ros.preview import panels
from dcnlar_ros.recordings.images import write_image
from dcnlar_ros.synthetic.render import render
from dcnlar_ros.synthetic.scenes import random_scene

PANE = np.s_[100:380, 280:380]
HEADINGS = ("colour", "truth", "measured", "completed", "trusted")


def cases() -> list[tuple[np.ndarray, ...]]:
    """Colour, truth and what a camera would measure."""
    room, elsewhere = (render(random_scene(np.random.default_rng(seed))) for seed in (3, 8))
    with_pane, distance = room.depth.copy(), 0.8 * room.depth[PANE].min()
    with_pane[PANE] = distance
    through_glass, in_mirror, reflected, holed = (
        room.depth.copy(),
        room.depth.copy(),
        room.rgb.copy(),
        room.depth.copy(),
    )
    through_glass[PANE] = 0
    in_mirror[PANE], reflected[PANE] = distance + elsewhere.depth[PANE], elsewhere.rgb[PANE]
    in_mirror[PANE][::8] = 0
    holed[60:420, 140:540] = 0
    return [(room.rgb, with_pane, through_glass), (reflected, with_pane, in_mirror), (room.rgb, room.depth, holed)]


def main() -> None:
    completer, rows = Completer(), []
    for rgb, truth, measured in cases():
        result = completer(measured, rgb)
        row = np.hstack(panels(rgb, truth, measured, result.depth, result.trusted))
        rows.append(cv2.resize(row, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA))
    labels = np.full((30, rows[0].shape[1], 3), 255, np.uint8)
    for column, heading in enumerate(HEADINGS):
        cv2.putText(labels, heading, (256 * column + 8, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 0, 0), 1, cv2.LINE_AA)
    write_image(Path("docs/failures.png"), np.vstack([labels, *rows]))


if __name__ == "__main__":
    main()
