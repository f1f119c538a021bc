"""What clean depth gains over raw depth: fewer specks, less noise, and remembered readings in the holes.

python -m benchmarks.clean ../shared/data [--weights FILE]
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from benchmarks.streams import print_heading, print_row
from dcnlar_ros import Completer, Result, Stream
from dcnlar_ros.geometry.camera_model import CameraModel
from dcnlar_ros.geometry.tracking import View, track
from dcnlar_ros.geometry.warping import reproject
from dcnlar_ros.recordings.images import read_rgb, read_stored_depth
from dcnlar_ros.result import MEASURED, REMEMBERED
from dcnlar_ros.synthetic import drives
from dcnlar_ros.synthetic.textures import smooth_noise

RIGHT = 0.05  # as a share of the depth
NEARER = 0.1
LATER = 30  # frames
Film = Sequence[tuple[np.ndarray, np.ndarray, Result]]  # depth, colour, and the stream's result


def is_right(depth: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.abs(depth.astype(np.float32) - truth) < RIGHT * truth


def change_between_frames(film: Film) -> float:
    """The median change of clean depth over that of raw depth, where two frames in a row have a reading.

    Whole millimetres would make a small median jump, so each is taken as spread evenly over its millimetre.
    """
    counts = np.zeros((2, 2**16))
    for (before, _, old), (after, _, new) in pairwise(film):
        both = (before > 0) & (after > 0) & (old.clean > 0) & (new.clean > 0)
        for row, pair in zip(counts, ((before, after), (old.clean, new.clean))):
            row += np.bincount(cv2.absdiff(*pair)[both], minlength=2**16)
    raw, clean = (np.interp(0.5, [0, *row.cumsum() / row.sum()], [0, *np.arange(2**16) + 0.5]) for row in counts)
    return clean / raw


def shown_at_once(film: Film) -> float:
    """Of the readings that are 10% nearer than a frame before, the share that clean depth has in the same frame."""
    pairs = pairwise(film)
    shown = [is_right(new.clean, now)[(now > 0) & (now < (1 - NEARER) * was)] for (was, *_), (now, _, new) in pairs]
    return np.concatenate(shown).mean()


def covered(film: Film) -> float:
    return np.mean([(result.clean[depth == 0] > 0).mean() for depth, _, result in film])


def agreement(film: Film, model: CameraModel) -> tuple[float, float]:
    """How many remembered pixels agree with the first later reading at their place, and how many get one.

    The recordings have no poses, so the camera is tracked here too: at full size, and from the raw depth.
    """
    greys = [cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for _, rgb, _ in film]
    views = [View(grey, np.ones(grey.shape, bool), depth) for grey, (depth, *_) in zip(greys, film)]
    motions = [track(view, grey, model)[0] for view, grey in zip(views, greys[1:])]
    right = judged = total = 0
    for index, (*_, result) in enumerate(film[:-1]):
        pixels = np.flatnonzero(result.source == REMEMBERED)[::5]
        (x, y), z = (ray.take(pixels) for ray in model.rays()), result.clean.take(pixels).astype(np.float32)
        total += len(z)
        for motion, (depth, *_) in zip(motions[index : index + LATER], film[index + 1 :]):
            if motion is None:
                break
            x, y, z = reproject(motion, x, y, z)
            columns, rows = (np.rint(each).astype(int) for each in model.project(x, y))
            is_inside = (columns >= 0) & (columns < model.width) & (rows >= 0) & (rows < model.height)
            reading = depth.take(rows * model.width + columns, mode="clip") * is_inside
            right, judged = right + is_right(z, reading).sum(), judged + np.count_nonzero(reading)
            x, y, z = (each[reading == 0] for each in (x, y, z))
    return right / max(judged, 1), judged / max(total, 1)


def box_in_place(weights: str | None) -> float:
    shares, stream = [], Stream(drives.intrinsics(480, 640), weights=weights)
    for seed in range(100, 105):
        for shot in drives.approach(seed):  # its stamps start again, and so does the stream
            result = stream(np.rint(1000 * shot.depth).astype(np.uint16), shot.rgb, stamp=shot.stamp)
        shares.append(is_right(result.clean, 1000 * shot.truth)[shot.subject].mean())
    return np.mean(shares)


def walls() -> Iterator[tuple[np.ndarray, ...]]:
    """Depth and colour of a wall with false specks of 1 to 4 px and a pole 2 px wide before it; and where those are."""
    for seed in range(10):
        rng = np.random.default_rng([14, seed])
        depth = np.tile(np.linspace(*rng.uniform(2000, 3500, 2), 640), (480, 1))
        rgb = rng.uniform(60, 220, 3) + 8 * smooth_noise(rng, depth.shape, 12)[..., None]
        specks, pole = np.zeros((2, *depth.shape), bool)
        for row, column, height, width in rng.integers([0, 0, 1, 1], [476, 636, 5, 5], (60, 4)):
            speck = np.s_[row : row + height, column : column + width]
            depth[speck], specks[speck] = rng.uniform(500, 1600), True
        left = rng.integers(100, 540)
        pole[:, left : left + 2] = True
        depth[pole], rgb[pole] = rng.uniform(800, 1500), rng.uniform(20, 235, 3)
        depth *= 1 + 0.003 * rng.standard_normal(depth.shape)
        rgb += rng.normal(0, 2, rgb.shape)
        yield depth.astype(np.uint16), rgb.clip(0, 255).astype(np.uint8), specks & ~pole, pole


def specks_and_pole(weights: str | None) -> tuple[float, float]:
    completer, shares = Completer(weights=weights), []
    for depth, rgb, specks, pole in walls():
        is_kept = completer(depth, rgb).source == MEASURED
        shares.append((1 - is_kept[specks].mean(), is_kept[pole].mean()))
    return tuple(np.mean(shares, axis=0))


def filmed(folder: Path, weights: str | None) -> tuple[Film, CameraModel]:
    intrinsics = next(iter(json.loads((folder / "intrinsics.json").read_text()).values()))
    stream, film = Stream(intrinsics, weights=weights), []
    for index, file in enumerate(sorted((folder / "depth").iterdir())):
        depth, rgb = read_stored_depth(file), read_rgb(folder / "rgb" / f"{file.stem}.jpg")
        film.append((depth, rgb, stream(depth, rgb, stamp=index / 30)))
    return film, CameraModel(*depth.shape, *intrinsics)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds streams/")
    parser.add_argument("--weights")
    options = parser.parse_args()
    streams, weights = options.data / "streams", options.weights

    print_heading("Clean depth", "What", "Measured", "Target")
    removed, kept = specks_and_pole(weights)
    print_row("Specks before a wall removed (generated)", f"{removed:.0%}", "90%")
    print_row("A measured 2 px pole kept (generated)", f"{kept:.0%}", "90%")
    film, _ = filmed(streams / "d435_people", weights)
    print_row("d435_people: median change between frames, over raw", f"{change_between_frames(film):.2f}", "0.25")
    print_row("d435_people: what comes nearer shows in the same frame", f"{shown_at_once(film):.1%}", "95%")
    for name in ("d435_robot", "xtion_corridor"):
        film, model = filmed(streams / name, weights)
        agreeing, judged = agreement(film, model)
        print_row(f"{name}: holes covered", f"{covered(film):.0%}", "45%")
        print_row(f"{name}: remembered pixels that agree with later readings", f"{agreeing:.0%}", "85%")
        print_row(f"{name}: remembered pixels that get a later reading", f"{judged:.0%}", "")
    print_row("A box 0.5 s inside the minimum range, in place (generated)", f"{box_in_place(weights):.0%}", "70%")


if __name__ == "__main__":
    main()
