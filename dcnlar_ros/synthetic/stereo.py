"""A stereo camera: real block matching on two rendered views, with all its holes and mistakes."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from dcnlar_ros.synthetic.render import Scene, View, render


def match_stereo(rng: np.random.Generator, scene: Scene) -> tuple[View, np.ndarray]:
    """The left view, and the depth in metres that semi-global matching finds for it (0: no match)."""
    left = render(scene)
    return left, _match(rng, left, lambda focal_baseline: render(scene, focal_baseline / scene.camera.focal).rgb)


def match_photo(rng: np.random.Generator, left: View) -> np.ndarray:
    """The same for a photograph with depth. Its right view is made by moving each pixel."""

    def right(focal_baseline: float) -> np.ndarray:
        disparity = focal_baseline / left.depth
        rows, columns = np.indices(disparity.shape, np.float32)
        seen = np.zeros_like(disparity)  # the disparity of the nearest surface, at each pixel of the right view
        for rounded in (np.floor, np.ceil):
            target = rounded(columns - disparity).clip(0).astype(int)
            np.maximum.at(seen, (rows.astype(int), target), disparity)
        moved = cv2.remap(left.rgb, columns + seen, rows, cv2.INTER_LINEAR)
        return np.where(seen[..., None] > 0, moved, left.rgb[::-1])  # what the left camera missed matches nothing

    return _match(rng, left, right)


def _match(rng: np.random.Generator, left: View, right: Callable[[float], np.ndarray]) -> np.ndarray:
    largest_disparity = rng.uniform(0.06, 0.16) * left.depth.shape[1]
    focal_baseline = largest_disparity * float(np.percentile(left.depth[::8, ::8], 2))
    noise, gain = 0.2 + 1.3 * rng.random() ** 2, rng.normal(1, 0.02)
    first, second = (
        cv2.convertScaleAbs(
            cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) * np.float32(exposure)
            + noise * rng.standard_normal(left.depth.shape, np.float32)
        )
        for rgb, exposure in ((left.rgb, 1.0), (right(focal_baseline), gain))
    )

    block, search = int(rng.choice([3, 3, 5, 5, 7])), 16 * int(largest_disparity / 16 + 1.5)
    smoothness = block**2 * int(rng.choice([1, 3]))
    matcher = cv2.StereoSGBM.create(
        numDisparities=search,
        blockSize=block,
        P1=8 * smoothness,
        P2=32 * smoothness,
        disp12MaxDiff=1,
        uniquenessRatio=int(rng.integers(5, 16)),
        speckleWindowSize=int(rng.choice([30, 100, 200])),
        speckleRange=2,
        mode=int(rng.choice([cv2.STEREO_SGBM_MODE_SGBM, cv2.STEREO_SGBM_MODE_SGBM_3WAY])),
    )

    def disparity_of(image: np.ndarray, other: np.ndarray) -> np.ndarray:
        # The matcher skips the first `search` columns, so give it spare ones.
        padded = [np.pad(each, ((0, 0), (search, 0))) for each in (image, other)]
        return matcher.compute(*padded)[:, search:].astype(np.float32) / 16

    disparity = disparity_of(first, second)
    matched = disparity > focal_baseline / (1.25 * float(left.depth.max()))  # the camera's range limit
    if rng.random() < 0.7:  # most cameras also match right to left and keep what agrees
        back = disparity_of(second[:, ::-1], first[:, ::-1])[:, ::-1]
        column = np.rint(np.arange(disparity.shape[1]) - disparity).astype(int)
        there = np.take_along_axis(back, column.clip(0, disparity.shape[1] - 1), axis=1)
        matched &= (column >= 0) & (np.abs(there - disparity) <= 1)
    if rng.random() < 0.4:
        matched[:, :search] = False
    return np.where(matched, focal_baseline / np.maximum(disparity, 1e-3), 0).astype(np.float32)
