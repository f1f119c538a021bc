"""The node's parameters. The launch file and the command line take theirs from here too.

`ros2 launch` imports this under the system's Python, so it may need nothing that ROS does not bring.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import Any

import numpy as np

from dcnlar_ros.errors import InputError
from dcnlar_ros.geometry.transforms import parse_transform
from dcnlar_ros.messages.topics import DRIVERS

NODE_NAME = "depth_completion"


def _setting(default: Any, about: str, **limits: Any) -> Any:
    """`changes`: may be set while the node runs. `live`: means nothing to a replay."""
    return field(default=default, metadata={"about": about, **limits})


@dataclass(frozen=True)
class Settings:
    camera: str = _setting("auto", "The driver whose topic names to look for.", choices=("auto", *DRIVERS))
    color_topic: str = _setting("", "The colour image topic. Empty: find it.")
    depth_topic: str = _setting("", "The depth image topic. Empty: find it.")
    camera_info_topic: str = _setting("", "The depth image's CameraInfo topic. Empty: the one beside it.")
    depth_to_color: str = _setting(
        "", "'x y z qx qy qz qw' from the depth frame to the colour frame. Empty: /tf_static."
    )
    method: str = _setting(
        "auto", "auto is DC-NLAR with colour and SBI without.", choices=("auto", "dcnlar", "sbi"), changes=True
    )
    device: str = _setting("auto", "auto takes CUDA when it is there.", choices=("auto", "cpu", "cuda"))
    runtime: str = _setting("auto", "auto is OpenVINO or a CUDA graph; torch is plain.", choices=("auto", "torch"))
    weights: str = _setting("", "dcnlar-full, sbi-paper or a .safetensors file, to replace the weights of its method.")
    depth_scale: float = _setting(0.001, "Metres per unit of 16-bit depth.", range=(1e-9, 1e3))
    float_depth_scale: float = _setting(1.0, "Metres per unit of float depth.", range=(1e-9, 1e3))
    trust_threshold: float = _setting(
        0.9, "The least confidence of a trusted estimate.", range=(0.0, 1.0), changes=True
    )
    memory: float = _setting(1.0, "Seconds for which the clean outputs keep a reading.", range=(0.0, 1e9))
    max_stamp_gap: float = _setting(0.05, "Seconds by which paired stamps may differ.", range=(0.0, 1e9))
    max_color_wait: float = _setting(
        0.1, "Seconds for which depth waits for late colour.", range=(0.0, 10.0), live=True
    )
    threads: int = _setting(1, "CPU threads that work on one frame.", range=(1, 1024))
    sync_policy: str = _setting(
        "nearest",
        "How to pair; all but nearest use message_filters.",
        choices=("nearest", "approximate", "exact"),
        live=True,
    )
    cloud_cell: int = _setting(4, "A cloud keeps one point of each square this many pixels wide.", range=(1, 16))
    inference_timeout: float = _setting(
        1.0, "Seconds after which an unusually long inference counts as hanging.", range=(0.001, 1e9), live=True
    )
    autostart: bool = _setting(True, "Configure and activate without a lifecycle manager.", live=True)

    def __post_init__(self) -> None:
        if not isinstance(self.depth_to_color, str):  # YAML makes a list of it, given brackets
            object.__setattr__(self, "depth_to_color", " ".join(map(str, np.ravel(self.depth_to_color))))
        if self.depth_to_color:
            parse_transform(self.depth_to_color)
        for each in fields(self):
            value, kind = getattr(self, each.name), type(each.default)
            if type(value) is not kind and (type(value), kind) != (int, float):
                raise InputError(f"{each.name} is {value!r}. Give a value of the same type as {each.default!r}.")
            if choices := each.metadata.get("choices"):
                if value.lower() not in choices:
                    raise InputError(f"{each.name} is {value!r}. Choose one of: {', '.join(choices)}.")
                object.__setattr__(self, each.name, value.lower())
            least, most = each.metadata.get("range", (value, value))
            if not least <= value <= most:
                raise InputError(f"{each.name} is {value!r}. Give a value from {least:g} to {most:g}.")


NAMES = [each.name for each in fields(Settings)]


def misspellings(names: Iterable[str]) -> list[str]:
    """Warnings, and no errors: other tools' keys stand beside ours, and may look like them."""
    return [
        f"{name} is ignored, since {NODE_NAME} has no such parameter. Did you mean {meant}?"
        for name in names
        if name not in NAMES
        for meant in get_close_matches(name.lower(), NAMES, 1, cutoff=0.82)
    ]
