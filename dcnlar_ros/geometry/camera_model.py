"""A CameraInfo as geometry: from rays to pixels and back, with distortion."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.types import Message

# ROS's names, then librealsense's.
_POLYNOMIAL = ("plumb_bob", "rational_polynomial", "brown conrady", "modified brown conrady", "inverse brown conrady")
_FISHEYE = ("equidistant", "kannala brandt4")
_NEWTON_STEPS = 12


@dataclass(frozen=True)
class CameraModel:
    """A ray is (x, y, 1) in the optical frame."""

    height: int
    width: int
    fx: float
    fy: float
    cx: float
    cy: float
    coefficients: tuple[float, ...] = ()  # none: no distortion
    is_fisheye: bool = False

    @classmethod
    def of(cls, info: Message | None, shape: tuple[int, ...], is_rectified: bool, stream: str) -> CameraModel:
        """For images of this shape."""
        remedy = "Have the driver publish its calibration, or calibrate the camera."
        if info is None:
            raise InputError(f"No CameraInfo has come for the {stream} image. {remedy}")
        is_rectified = is_rectified and info.p[0] != 0
        fx, cx, fy, cy = (
            (float(info.p[i]) for i in (0, 2, 5, 6)) if is_rectified else (float(info.k[i]) for i in (0, 2, 4, 5))
        )
        coefficients = () if is_rectified or not any(info.d) else tuple(map(float, info.d))
        if not (fx > 0 and fy > 0 and np.isfinite([fx, fy, cx, cy, *coefficients]).all()):
            raise InputError(f"The CameraInfo of the {stream} image is uncalibrated. {remedy}")
        model = info.distortion_model.lower()
        if coefficients and (model not in _POLYNOMIAL + _FISHEYE or any(coefficients[8:])):
            raise InputError(
                f"The {stream} image has the lens model {model!r}, which we lack. Use its rectified topic."
            )
        # Binning, and any other scaling, shows in the image's size.
        height, width = info.roi.height or info.height or shape[0], info.roi.width or info.width or shape[1]
        if abs(shape[1] * height / (shape[0] * width) - 1) > 0.02:
            raise InputError(
                f"The {stream} image is {shape[1]}x{shape[0]} but its CameraInfo is for {width}x{height}. "
                "Have the driver publish the calibration of this resolution."
            )
        cx, cy = cx - info.roi.x_offset, cy - info.roi.y_offset
        lens = cls(
            height, width, fx, fy, cx, cy, (*coefficients, *[0.0] * 8)[:8] if coefficients else (), model in _FISHEYE
        )
        return lens.resized(*shape[:2])

    def resized(self, height: int, width: int, factor: float | None = None) -> CameraModel:
        factor = factor or width / self.width
        cx, cy = ((centre + 0.5) * factor - 0.5 for centre in (self.cx, self.cy))
        return CameraModel(
            height, width, self.fx * factor, self.fy * factor, cx, cy, self.coefficients, self.is_fisheye
        )

    def project(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The column and the row of each ray."""
        x, y = self._distort(x, y)
        return self.fx * x + self.cx, self.fy * y + self.cy

    def rays(self) -> np.ndarray:
        """2xHxW float32: x and y of each pixel. NaN where the model has no ray, as in a fisheye's corners."""
        return _rays(self)

    def _distort(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.coefficients:
            return x, y
        r2 = x * x + y * y
        if self.is_fisheye:
            radius = np.sqrt(r2 + 1e-12)
            angle = np.arctan(radius)
            scale = angle * _polynomial(angle * angle, *self.coefficients[:4]) / radius
            return scale * x, scale * y
        k1, k2, p1, p2, k3, k4, k5, k6 = self.coefficients
        scale = _polynomial(r2, k1, k2, k3) / _polynomial(r2, k4, k5, k6) + 2 * (p1 * y + p2 * x)
        return scale * x + p2 * r2, scale * y + p1 * r2


@lru_cache(4)
def _rays(lens: CameraModel) -> np.ndarray:
    rows, columns = np.indices((lens.height, lens.width), np.float32)
    seen = np.stack([(columns - lens.cx) / lens.fx, (rows - lens.cy) / lens.fy])
    if not lens.coefficients:
        return seen
    rays = seen.copy()
    with np.errstate(all="ignore"):
        for _ in range(_NEWTON_STEPS):  # with the slope along the radius, which is nearly all of the distortion
            bent, further = (np.stack(lens._distort(*each)) for each in (rays, 1.01 * rays))
            radius = np.hypot(*rays) + 1e-6
            outward, miss = rays / radius, seen - bent
            slope = ((further - bent) * outward).sum(0) / (0.01 * radius) + 1e-6
            along = (miss * outward).sum(0) * outward
            is_found = np.hypot(*miss) * lens.fx < 0.01
            if is_found.all():
                break
            rays += ~is_found * (along / slope + (miss - along) * radius / (np.hypot(*bent) + 1e-6))
        # Past the point where the model folds back, a match means nothing.
        return np.where(is_found & (slope > 0) & ((rays * seen).sum(0) >= 0), rays, np.float32(np.nan))


def _polynomial(x: np.ndarray, *coefficients: float) -> np.ndarray | float:
    """1 + c1 x + c2 x^2 + ..."""
    total: np.ndarray | float = 0.0
    for coefficient in reversed(coefficients) if any(coefficients) else ():
        total = (total + coefficient) * x
    return 1 + total
