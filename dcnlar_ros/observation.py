"""What a camera gives for one frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dcnlar_ros.geometry.camera_model import CameraModel


@dataclass(frozen=True, eq=False)
class Observation:
    depth: np.ndarray  # HxW, uint16 or float
    unit: float  # metres per unit of `depth`
    rgb: np.ndarray | None = None  # HxWx3 uint8, in the depth's view
    has_colour: np.ndarray | None = None  # HxW, True where `rgb` is real. None: everywhere
    camera_model: CameraModel | None = None
    stamp: float | None = None  # seconds
    pose: np.ndarray | None = None  # 4x4, from the camera to the world
