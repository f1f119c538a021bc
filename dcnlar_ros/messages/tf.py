"""The messages of /tf_static, as geometry."""

from __future__ import annotations

from types import SimpleNamespace

import numpy as np

from dcnlar_ros.geometry.transforms import Tree, pose_matrix
from dcnlar_ros.messages.types import Message


def with_transforms(tree: Tree, message: Message) -> Tree:
    """A new tree, with the usable transforms of a TFMessage added."""
    links = dict(tree)
    for each in message.transforms:
        if (matrix := pose_matrix(_pose(each.transform))) is not None:
            links[each.child_frame_id.lstrip("/")] = each.header.frame_id.lstrip("/"), matrix
    return links


def inverted(transform: Message) -> Message:
    """Of a geometry_msgs/Transform."""
    pose = _pose(transform)
    matrix = pose_matrix(pose)
    if matrix is None:
        return transform
    x, y, z = np.linalg.inv(matrix)[:3, 3].tolist()
    rotation = SimpleNamespace(x=-pose[3], y=-pose[4], z=-pose[5], w=pose[6])
    return SimpleNamespace(translation=SimpleNamespace(x=x, y=y, z=z), rotation=rotation)


def _pose(transform: Message) -> list[float]:
    translation, rotation = transform.translation, transform.rotation
    return [translation.x, translation.y, translation.z, rotation.x, rotation.y, rotation.z, rotation.w]
