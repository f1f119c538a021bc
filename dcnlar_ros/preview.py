"""Pictures of depth, for people."""

from __future__ import annotations

import cv2
import numpy as np

from dcnlar_ros.depth import distances

PANEL_WIDTH = 640  # at most


def panels(rgb: np.ndarray | None, *depths: np.ndarray) -> list[np.ndarray]:
    """Colour, then each depth image on the first one's scale: near is red, far is blue, holes are black."""
    step = -(-depths[0].shape[1] // PANEL_WIDTH)
    small = [distances(depth[::step, ::step]) for depth in depths]
    sample = small[0][small[0] > 0]
    near, far = np.log(np.percentile(sample[:: 1 + sample.size // 4096], [1, 99])) if sample.size else (0.0, 1.0)
    palette = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_TURBO)[..., ::-1].copy()
    palette[0] = 0

    def coloured(depth: np.ndarray) -> np.ndarray:
        nearness = (float(far) - np.log(np.maximum(depth, 1e-30))) / max(float(far - near), 0.05)
        return cv2.applyColorMap((15 + 230 * nearness.clip(0, 1)).astype(np.uint8) * (depth > 0), palette)

    colour = np.zeros((*small[0].shape, 3), np.uint8) if rgb is None else rgb[::step, ::step]
    return [colour, *map(coloured, small)]


def side_by_side(rgb: np.ndarray | None, raw: np.ndarray, completed: np.ndarray) -> np.ndarray:
    return np.hstack(panels(rgb, raw, completed))
