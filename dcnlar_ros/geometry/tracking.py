"""The camera's motion from one frame to the next: corners, Lucas-Kanade, and a pose from their depths."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from dcnlar_ros.geometry.camera_model import CameraModel

STILL = np.eye(4)
_MOST_CORNERS, _LEAST_CORNERS = 120, 12
_WINDOW = 11  # pixels, as are the next two
_MAX_STILL_FLOW = 0.2
_MAX_REPROJECTION_ERROR = 1.0
_FITS = 2
_LEAST_INLIERS = 0.25  # as a share of the corners
_LEAST_AT_REST = 0.5  # with fewer, the view has changed too much to go on comparing with it


@dataclass(frozen=True, eq=False)
class View:
    """A frame to track from."""

    grey: np.ndarray
    has_colour: np.ndarray
    depth: np.ndarray  # 0 where unknown

    @cached_property
    def corners(self) -> np.ndarray:
        """Nx2 columns and rows. They are sought at half the size, which costs a quarter."""
        is_inside = cv2.erode(self.has_colour.view(np.uint8), np.ones((5, 5), np.uint8))
        mask = np.ascontiguousarray((is_inside * (self.depth > 0))[::2, ::2])
        spacing = max(mask.shape[1] // 32, 2)
        corners = cv2.goodFeaturesToTrack(cv2.pyrDown(self.grey), _MOST_CORNERS, 0.002, spacing, mask=mask)
        return np.zeros((0, 2), np.float32) if corners is None else 2 * corners.reshape(-1, 2)


def track(view: View, grey: np.ndarray, model: CameraModel | None) -> tuple[np.ndarray | None, View | None]:
    """The transform from the view's frame to the new one, or None; and the view, if it serves the next frame too.

    A camera at rest gives STILL itself, so that noise moves nothing. It keeps its view, so that a creep adds up.
    """
    before = view.corners
    if len(before) < _LEAST_CORNERS:
        return None, None
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02)
    after, status, _ = cv2.calcOpticalFlowPyrLK(
        view.grey, grey, before, before.copy(), winSize=(_WINDOW, _WINDOW), criteria=criteria, minEigThreshold=1e-5
    )
    found = status.ravel() > 0
    at_rest = np.mean(found & (np.linalg.norm(after - before, axis=1) < _MAX_STILL_FLOW))
    if model is None:
        return (STILL, view) if at_rest > 0.5 else (None, None)

    columns, rows = before.astype(int).T
    depth = view.depth[rows, columns].astype(float)
    scale = np.median(depth)  # the solver's tolerances suit a scene of unit size
    points = np.column_stack([*model.rays()[:, rows, columns], np.ones(len(depth))]) * (depth / scale)[:, None]
    rays = np.column_stack(
        [cv2.remap(plane, after[None], None, cv2.INTER_LINEAR, borderValue=np.nan)[0] for plane in model.rays()]
    ).astype(float)
    usable = found & np.isfinite(points).all(1) & np.isfinite(rays).all(1)
    points, least = points[usable], max(_LEAST_CORNERS, _LEAST_INLIERS * len(before))
    transform = _solve_pose(points, rays[usable], _MAX_REPROJECTION_ERROR / model.fx, least)
    if transform is None:
        return None, None
    if np.abs(_rays_of(points, transform) - _rays_of(points, STILL)).max() < _MAX_STILL_FLOW / model.fx:
        return STILL, view if at_rest > _LEAST_AT_REST else None
    transform[:3, 3] *= scale
    return transform, None


def _solve_pose(points: np.ndarray, rays: np.ndarray, tolerance: float, least_inliers: float) -> np.ndarray | None:
    if len(points) < least_inliers:
        return None
    camera, no_distortion = np.eye(3), np.zeros(4)
    solved, _, _, inliers = cv2.solvePnPRansac(
        points, rays, camera, no_distortion, iterationsCount=60, reprojectionError=tolerance, flags=cv2.SOLVEPNP_P3P
    )
    if not solved or len(inliers) < least_inliers:
        return None
    # RANSAC's own last fit may take a plane's mirrored pose. Starting from rest finds the near one.
    turn: np.ndarray = np.zeros((3, 1))
    shift, chosen = turn.copy(), inliers.ravel().astype(int)
    points, rays = points[chosen], rays[chosen]
    transform, best = np.eye(4), np.ones(len(points), bool)
    for _ in range(_FITS):  # a corner where two surfaces cross, or on a slow walker, is only a little off
        turn, shift = cv2.solvePnPRefineLM(points[best], rays[best], camera, no_distortion, turn, shift)
        transform[:3, :3], transform[:3, 3] = cv2.Rodrigues(turn)[0], shift.ravel()
        errors = np.linalg.norm(_rays_of(points, transform) - rays, axis=1)
        if not np.isfinite(errors).all():
            return None
        best = errors <= 1.5 * np.median(errors)
    return transform


def _rays_of(points: np.ndarray, transform: np.ndarray) -> np.ndarray:
    moved = points @ transform[:3, :3].T + transform[:3, 3]
    return moved[:, :2] / moved[:, 2:]
