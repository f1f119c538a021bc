"""A pinhole camera with OpenCV's distortion models: from rays to pixels and back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

_UNDISTORTION_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 0.002)  # the default 5 steps fall short
_undistort_points = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 5 merged the two
_MAX_REPROJECTION_ERROR = 0.01  # pixels
_SAME_VIEW = 0.004  # mean displacement, as a share of the width. Two calibrations of one camera differ by less


@dataclass(frozen=True)
class CameraModel:
    """A ray is (x, y, 1) in the optical frame."""

    height: int
    width: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()  # none, or eight coefficients in OpenCV's order
    is_fisheye: bool = False

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)

    def resized(self, height: int, width: int, factor: float | None = None) -> CameraModel:
        factor = factor or width / self.width
        cx, cy = ((centre + 0.5) * factor - 0.5 for centre in (self.cx, self.cy))
        return replace(self, height=height, width=width, fx=self.fx * factor, fy=self.fy * factor, cx=cx, cy=cy)

    def project(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The column and the row of each ray. cv2.projectPoints also computes Jacobians: too slow for each frame."""
        x, y = self._distort(x, y)
        return self.fx * x + self.cx, self.fy * y + self.cy

    def rays(self) -> np.ndarray:
        """2xHxW float32: x and y of each pixel. NaN where the model has no ray, as in a fisheye's corners."""
        return _rays(self)

    def _distort(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.distortion:
            return x, y
        r2 = x * x + y * y
        if self.is_fisheye:
            radius = np.sqrt(r2 + 1e-12)
            angle = np.arctan(radius)
            scale = angle * _polynomial(angle * angle, *self.distortion[:4]) / radius
            return scale * x, scale * y
        k1, k2, p1, p2, k3, k4, k5, k6 = self.distortion
        scale = _polynomial(r2, k1, k2, k3) / _polynomial(r2, k4, k5, k6) + 2 * (p1 * y + p2 * x)
        return scale * x + p2 * r2, scale * y + p1 * r2


@lru_cache(4)
def have_same_view(first: CameraModel, second: CameraModel) -> bool:
    """Whether each ray falls on the same place in both images, whatever their resolutions."""
    factor = 16 / first.width
    coarse = first.resized(max(round(first.height * factor), 1), 16, factor)
    rows, columns = np.indices((coarse.height, coarse.width))
    with np.errstate(all="ignore"):
        other_columns, other_rows = second.resized(coarse.height, coarse.width).project(*coarse.rays())
        displacement = np.hypot(other_columns - columns, other_rows - rows)
    displacement = displacement[np.isfinite(displacement)]
    return bool(displacement.sum() <= _SAME_VIEW * coarse.width * displacement.size)


@lru_cache(6)
def _rays(model: CameraModel) -> np.ndarray:
    rows, columns = np.indices((model.height, model.width), np.float32)
    if not model.distortion:
        return np.stack([(columns - model.cx) / model.fx, (rows - model.cy) / model.fy])
    pixels, distortion = np.dstack([columns, rows]).reshape(-1, 1, 2), np.array(model.distortion)
    if model.is_fisheye:
        rays = cv2.fisheye.undistortPoints(pixels, model.matrix, distortion[:4])
    else:
        rays = _undistort_points(pixels, model.matrix, distortion, R=None, P=None, criteria=_UNDISTORTION_CRITERIA)
    rays = np.ascontiguousarray(rays.reshape(-1, 2).T).reshape(2, model.height, model.width)
    with np.errstate(all="ignore"):  # OpenCV does not say where it found none
        projected_columns, projected_rows = model.project(*rays)
        error = np.hypot(projected_columns - columns, projected_rows - rows)
    return np.where(error < _MAX_REPROJECTION_ERROR, rays, np.float32(np.nan))


def _polynomial(x: np.ndarray, *coefficients: float) -> np.ndarray | float:
    """1 + c1 x + c2 x^2 + ..."""
    total: np.ndarray | float = 0.0
    for coefficient in reversed(coefficients) if any(coefficients) else ():
        total = (total + coefficient) * x
    return 1 + total
