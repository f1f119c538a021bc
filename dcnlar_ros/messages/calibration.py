"""What a camera's messages say of its geometry, and whether its colour needs registering."""

from __future__ import annotations

from dataclasses import dataclass, field

import cv2
import numpy as np

from dcnlar_ros.depth import MILLIMETRE
from dcnlar_ros.errors import InputError
from dcnlar_ros.geometry.camera_model import CameraModel, have_same_view
from dcnlar_ros.geometry.registration import register
from dcnlar_ros.geometry.transforms import Tree, look_up
from dcnlar_ros.messages.topics import REALSENSE, Camera, is_rectified
from dcnlar_ros.messages.types import Message

# ROS's names, then librealsense's.
_POLYNOMIAL = ("plumb_bob", "rational_polynomial", "brown conrady", "modified brown conrady", "inverse brown conrady")
_FISHEYE = ("equidistant", "kannala brandt4")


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
        return camera_model_of(self.info, shape, is_rectified(self.camera.depth), "depth")

    def colour_model(self, shape: tuple[int, ...]) -> CameraModel:
        return camera_model_of(self.colour_info, shape, is_rectified(self.camera.colour or ""), "colour")

    def register(
        self, depth: np.ndarray, unit: float, rgb: np.ndarray, frame_ids: tuple[str, str], stride: int
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Colour in the depth's view and size, and where it is real if not everywhere."""
        mismatch = self._why_not_aligned(depth.shape, rgb.shape, frame_ids)
        if not mismatch:
            is_same_size = rgb.shape[:2] == depth.shape
            return rgb if is_same_size else cv2.resize(rgb, depth.shape[::-1], interpolation=cv2.INTER_AREA), None
        try:
            models = self.depth_model(depth.shape), self.colour_model(rgb.shape)
            return register(depth, unit, rgb, models, self._transform(frame_ids), stride)
        except InputError as error:
            raise InputError(f"{mismatch} {error}") from error

    def _why_not_aligned(self, depth: tuple[int, ...], colour: tuple[int, ...], frame_ids: tuple[str, str]) -> str:
        """Given the two images' shapes. Empty if they are aligned."""
        if frame_ids[0] != frame_ids[1]:
            return f"Colour is in the frame {frame_ids[1]!r} and depth in {frame_ids[0]!r}, so they are not aligned."
        if abs(colour[1] * depth[0] / (colour[0] * depth[1]) - 1) > 0.01:
            return f"Colour is {colour[1]}x{colour[0]} and depth {depth[1]}x{depth[0]}, another aspect ratio."
        try:
            is_aligned = have_same_view(self.colour_model(colour), self.depth_model(depth))
        except InputError:  # completing needs no CameraInfo
            is_aligned = True
        return "" if is_aligned else "The CameraInfos of colour and depth describe different views."

    def _transform(self, frame_ids: tuple[str, str]) -> np.ndarray:
        transform = look_up(self.transforms, *frame_ids) if self.depth_to_colour is None else self.depth_to_colour
        if transform is not None:
            return transform
        remedy = (
            "Publish it on /tf_static (reading that needs tf2_msgs), set depth_to_color, or have the driver align them."
            if all(frame_ids)
            else "Set depth_to_color. For a Kinect 360 it is '-0.025 0 0 0 0 0 1'."
        )
        raise InputError(f"No transform between them is known. {remedy}")


def camera_model_of(info: Message | None, shape: tuple[int, ...], is_rectified: bool, stream: str) -> CameraModel:
    """What a CameraInfo says of images of this shape. `stream` names them in an error."""
    remedy = "Have the driver publish its calibration, or calibrate the camera."
    if info is None:
        raise InputError(f"No CameraInfo has come for the {stream} image. {remedy}")
    is_rectified = is_rectified and info.p[0] != 0
    fx, cx, fy, cy = (
        (float(info.p[i]) for i in (0, 2, 5, 6)) if is_rectified else (float(info.k[i]) for i in (0, 2, 4, 5))
    )
    distortion = () if is_rectified or not any(info.d) else tuple(map(float, info.d))
    if not (fx > 0 and fy > 0 and np.isfinite([fx, fy, cx, cy, *distortion]).all()):
        raise InputError(f"The CameraInfo of the {stream} image is uncalibrated. {remedy}")
    name = info.distortion_model.lower()
    if distortion and (name not in _POLYNOMIAL + _FISHEYE or any(distortion[8:])):
        raise InputError(
            f"The {stream} image has the distortion model {name!r}, which we lack. Use its rectified topic."
        )
    # Binning, and any other scaling, shows in the image's size.
    height, width = info.roi.height or info.height or shape[0], info.roi.width or info.width or shape[1]
    if abs(shape[1] * height / (shape[0] * width) - 1) > 0.02:
        raise InputError(
            f"The {stream} image is {shape[1]}x{shape[0]} but its CameraInfo is for {width}x{height}. "
            "Have the driver publish the calibration of this resolution."
        )
    cx, cy = cx - info.roi.x_offset, cy - info.roi.y_offset
    distortion = (*distortion, *[0.0] * 8)[:8] if distortion else ()
    return CameraModel(height, width, fx, fy, cx, cy, distortion, name in _FISHEYE).resized(*shape[:2])
