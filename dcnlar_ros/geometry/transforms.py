"""The fixed transforms between a robot's frames, as /tf_static gives them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from types import SimpleNamespace

import numpy as np

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.types import Message

# Each frame's parent, and the 4x4 matrix that takes points from the frame to that parent.
Tree = Mapping[str, tuple[str, np.ndarray]]


def grown(tree: Tree, message: Message) -> Tree:
    """A new tree, with the usable transforms of a TFMessage added."""
    links = dict(tree)
    for each in message.transforms:
        if (matrix := _matrix(_pose(each.transform))) is not None:
            links[each.child_frame_id.lstrip("/")] = each.header.frame_id.lstrip("/"), matrix
    return links


def look_up(tree: Tree, source: str, target: str) -> np.ndarray | None:
    """The matrix that takes points from `source` to `target`, if the tree joins them."""
    from_source, from_target = (_ancestors(tree, frame.lstrip("/")) for frame in (source, target))
    common = next((frame for frame in from_source if frame in from_target), None)
    return None if common is None else np.linalg.inv(from_target[common]) @ from_source[common]


def inverted(transform: Message) -> Message:
    """Of a geometry_msgs/Transform."""
    pose = _pose(transform)
    matrix = _matrix(pose)
    if matrix is None:
        return transform
    x, y, z = np.linalg.inv(matrix)[:3, 3].tolist()
    turn = SimpleNamespace(x=-pose[3], y=-pose[4], z=-pose[5], w=pose[6])
    return SimpleNamespace(translation=SimpleNamespace(x=x, y=y, z=z), rotation=turn)


def parse_transform(text: str) -> np.ndarray:
    try:
        numbers = [float(each) for each in re.findall(r"[^\s,\[\]']+", text)]
    except ValueError:
        numbers = []
    matrix = _matrix(numbers) if len(numbers) == 7 else None
    if matrix is None:
        raise InputError(f"depth_to_color is {text!r}. Give metres and a unit quaternion, as in '0.015 0 0 0 0 0 1'.")
    return matrix


def _ancestors(tree: Tree, frame: str) -> dict[str, np.ndarray]:
    found = {frame: np.eye(4)}
    while frame in tree and tree[frame][0] not in found:  # a faulty tree may have a loop
        parent, matrix = tree[frame]
        found[parent], frame = matrix @ found[frame], parent
    return found


def _pose(transform: Message) -> list[float]:
    shift, turn = transform.translation, transform.rotation
    return [shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w]


def _matrix(pose: Sequence[float]) -> np.ndarray | None:
    """From x, y, z, qx, qy, qz and qw."""
    length = np.linalg.norm(pose[3:])
    if not (np.isfinite(pose).all() and abs(length - 1) < 0.05):
        return None
    x, y, z, w = np.array(pose[3:]) / length
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix = np.eye(4)
    matrix[:3, :3] += 2 * w * cross + 2 * cross @ cross
    matrix[:3, 3] = pose[:3]
    return matrix
