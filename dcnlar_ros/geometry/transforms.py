"""The fixed transforms between a robot's frames, as /tf_static gives them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np

from dcnlar_ros.errors import InputError

# Each frame's parent, and the 4x4 matrix that takes points from the frame to that parent.
Tree = Mapping[str, tuple[str, np.ndarray]]


def look_up(tree: Tree, source: str, target: str) -> np.ndarray | None:
    """The matrix that takes points from `source` to `target`, if the tree joins them."""
    from_source, from_target = (_ancestors(tree, frame.lstrip("/")) for frame in (source, target))
    common = next((frame for frame in from_source if frame in from_target), None)
    return None if common is None else np.linalg.inv(from_target[common]) @ from_source[common]


def parse_transform(text: str) -> np.ndarray:
    try:
        numbers = [float(each) for each in re.findall(r"[^\s,\[\]']+", text)]
    except ValueError:
        numbers = []
    matrix = pose_matrix(numbers) if len(numbers) == 7 else None
    if matrix is None:
        raise InputError(f"depth_to_color is {text!r}. Give metres and a unit quaternion, as in '0.015 0 0 0 0 0 1'.")
    return matrix


def _ancestors(tree: Tree, frame: str) -> dict[str, np.ndarray]:
    found = {frame: np.eye(4)}
    while frame in tree and tree[frame][0] not in found:  # a faulty tree may have a loop
        parent, matrix = tree[frame]
        found[parent], frame = matrix @ found[frame], parent
    return found


def pose_matrix(pose: Sequence[float]) -> np.ndarray | None:
    """From x, y, z, qx, qy, qz and qw. None unless that is a unit quaternion."""
    length = np.linalg.norm(pose[3:])
    if not (np.isfinite(pose).all() and abs(length - 1) < 0.05):
        return None
    x, y, z, w = np.array(pose[3:]) / length
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix = np.eye(4)
    matrix[:3, :3] += 2 * w * cross + 2 * cross @ cross
    matrix[:3, 3] = pose[:3]
    return matrix
