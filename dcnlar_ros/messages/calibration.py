"""What is known of a camera's geometry, and how that lets colour line up with depth."""

from __future__ import annotations

from dataclasses import dataclass, field

import cv2
import numpy as np

from dcnlar_ros.depth import MILLIMETRE
from dcnlar_ros.errors import InputError
from dcnlar_ros.geometry.camera_model import CameraModel
from dcnlar_ros.geometry.registration import register
from dcnlar_ros.geometry.transforms import Tree, look_up
from dcnlar_ros.messages.topics import REALSENSE, Camera, is_rectified
from dcnlar_ros.messages.types import Message


@dataclass(frozen=True)
class Calibration:
    camera: Camera = REALSENSE
    depth_scale: float = MILLIMETRE
    float_depth_scale: float = 1.0
    depth_to_colour: np.ndarray | None = None  # the user's; it wins over the tree
    info: Message | None = None
    colour_info: Message | None = None
    transforms: Tree = field(default_factory=dict)

    def depth_model(self, shape: tuple[int, ...]) -> CameraModel:
        return CameraModel.of(self.info, shape, is_rectified(self.camera.depth), "depth")

    def register(
        self, depth: np.ndarray, unit: float, rgb: np.ndarray, frame_ids: tuple[str, str], stride: int
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Colour in the depth's view and size, and where it is real if not everywhere."""
        height, width = depth.shape
        if frame_ids[0] != frame_ids[1]:
            mismatch = f"Colour is in the frame {frame_ids[1]!r} and depth in {frame_ids[0]!r}, so they do not line up."
            transform = look_up(self.transforms, *frame_ids) if self.depth_to_colour is None else self.depth_to_colour
        elif rgb.shape[:2] == depth.shape:
            return rgb, None
        elif abs(rgb.shape[1] * height / (rgb.shape[0] * width) - 1) <= 0.01:
            return cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA), None
        else:
            mismatch = f"Colour is {rgb.shape[1]}x{rgb.shape[0]} and depth {width}x{height}, another aspect ratio."
            transform = np.eye(4)
        try:
            colour_model = CameraModel.of(self.colour_info, rgb.shape, is_rectified(self.camera.colour or ""), "colour")
            if transform is None:
                raise InputError(
                    "No transform between them is known. Publish it on /tf_static (reading that needs tf2_msgs), "
                    "set depth_to_color, or have the driver align them."
                )
            return register(depth, unit, rgb, (self.depth_model(depth.shape), colour_model), transform, stride)
        except InputError as error:
            raise InputError(f"{mismatch} {error}") from error
