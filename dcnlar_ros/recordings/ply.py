"""Writes a clean cloud as binary PLY, which MeshLab, CloudCompare, Open3D and PCL open."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from dcnlar_ros.result import NOTHING

_COLOURS = {"red": 16, "green": 8, "blue": 0}  # each one's first bit in a point's rgb
_PROPERTIES = dict.fromkeys("xyz", "float") | dict.fromkeys(_COLOURS, "uchar")
_PROPERTIES |= {"confidence": "float", "source": "uchar"}
_VERTEX = np.dtype([(name, {"float": "<f4", "uchar": "u1"}[kind]) for name, kind in _PROPERTIES.items()])


def write_ply(path: Path, cloud: np.ndarray) -> None:
    """Empty points are left out, since many readers stumble over NaN."""
    points = cloud[cloud["source"] != NOTHING]
    vertices = np.zeros(len(points), _VERTEX)
    for name in _PROPERTIES:
        vertices[name] = points["rgb"].view("<u4") >> _COLOURS[name] & 255 if name in _COLOURS else points[name]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        "comment metres; x right, y down, z forward. source: 1 measured, 2 remembered, 3 estimated",
        f"element vertex {len(vertices)}",
        *(f"property {kind} {name}" for name, kind in _PROPERTIES.items()),
        "end_header\n",
    ]
    path.write_bytes("\n".join(header).encode() + vertices.tobytes())
