"""A completed frame, and the messages that it gives. Each is computed only when it is asked for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from dcnlar_ros.completer import MIN_READINGS, Result
from dcnlar_ros.depth import distances
from dcnlar_ros.geometry.clouds import clean_cloud, nearest_points
from dcnlar_ros.messages.calibration import Calibration
from dcnlar_ros.messages.types import CAMERA_INFO, IMAGE, POINT_CLOUD, CameraInfo, Header, Image, PointCloud
from dcnlar_ros.observation import Observation
from dcnlar_ros.preview import side_by_side
from dcnlar_ros.settings import Settings
from dcnlar_ros.stream import Fusion

_MOST_METRES = 100  # for a frame's median reading; no depth camera sees so far


@dataclass(frozen=True)
class Frame:
    """An observation, and what its outputs need to know of the messages that it came from."""

    observation: Observation
    header: Header
    encoding: str
    calibration: Calibration
    why_no_colour: str = ""


@dataclass(frozen=True)
class Output:
    frame: Frame
    result: Result
    fault: str = ""  # why the frame passed through, if that is our fault
    fusion: Fusion | None = None

    @classmethod
    def passed_through(cls, frame: Frame, fault: str) -> Output:
        return cls(frame, Result.unfilled(frame.observation.depth, frame.observation.unit), fault)

    @property
    def observation(self) -> Observation:
        return self.frame.observation

    @cached_property
    def fused(self) -> Result:
        """The result with its history. Asking adds the frame to that history: ask in order, and from one thread."""
        return self.fusion.fuse(self.observation, self.result) if self.fusion else self.result

    @property
    def notices(self) -> list[str]:
        """What the user should know about this frame."""
        if self.fault:
            return [f"Passing the measured depth through. {self.fault}"]
        if self.result.method is None:
            return [
                f"The frame has fewer than {MIN_READINGS} readings and passes through unfilled. Is the lens covered?"
            ]
        without_colour = f"Completing without colour ({self.result.method}). {self.frame.why_no_colour}"
        notices = [without_colour] if self.frame.why_no_colour else []
        return notices + _doubts_about_unit(self.observation)

    def pixels(self, name: str) -> np.ndarray:
        """Of one of the IMAGES."""
        return IMAGES[name](self)[0]

    def clean_cloud(self, cloud_cell: int) -> np.ndarray:
        """Raises InputError if the camera is not calibrated."""
        camera_model = self.frame.calibration.depth_model(self.observation.depth.shape)
        return clean_cloud(self.observation, self.fused, camera_model, cloud_cell)

    def message(self, name: str, cloud_cell: int = Settings.cloud_cell) -> Image | CameraInfo | PointCloud:
        """What goes out on the topic `name`. A cloud raises InputError if the camera is not calibrated."""
        header, calibration, shape = self.frame.header, self.frame.calibration, self.observation.depth.shape
        if name in IMAGES:
            return Image.of(*IMAGES[name](self), header)
        if name == "points_clean":
            return PointCloud.organised(self.clean_cloud(cloud_cell), header)
        if name in CLOUDS:
            points = nearest_points(
                CLOUDS[name](self), self.observation.unit, calibration.depth_model(shape), cloud_cell
            )
            return PointCloud.of(points, header)
        if calibration.info is None:
            return CameraInfo(header, *shape[:2])
        return CameraInfo.copy_of(calibration.info, header)


def _doubts_about_unit(observation: Observation) -> list[str]:
    """The result does not depend on the unit, but clouds, costmaps and scores do."""
    sample = distances(observation.depth[::16, ::16])
    sample = sample if sample.any() else distances(observation.depth)
    metres = float(np.median(sample[sample > 0])) * observation.unit
    if metres < _MOST_METRES:
        return []
    setting = "depth_scale" if observation.depth.dtype.kind == "u" else "float_depth_scale"
    return [
        f"The scene comes out {metres:.0f} m deep, at {observation.unit:g} m per unit. "
        f"If its depth is in millimetres, set {setting} to 0.001."
    ]


# Each image output's pixels and encoding, and the depth behind each cloud.
IMAGES: dict[str, Callable[[Output], tuple[np.ndarray, str]]] = {
    "depth": lambda out: (out.result.depth, out.frame.encoding),
    "depth_trusted": lambda out: (out.result.trusted, out.frame.encoding),
    "confidence": lambda out: (cv2.convertScaleAbs(out.result.confidence, alpha=255), "mono8"),
    "preview": lambda out: (side_by_side(out.observation.rgb, out.observation.depth, out.result.depth), "rgb8"),
    "depth_clean": lambda out: (out.fused.clean, out.frame.encoding),
}
CLOUDS: dict[str, Callable[[Output], np.ndarray]] = {
    "points_measured": lambda out: out.observation.depth,  # the input itself, so no estimate can ever clear space
    "points": lambda out: out.result.trusted,
}
# In the order of publishing: the clean ones come last, so that no other waits for them.
OUTPUTS = {"camera_info": CAMERA_INFO} | dict.fromkeys(CLOUDS, POINT_CLOUD) | dict.fromkeys(IMAGES, IMAGE)
OUTPUTS["points_clean"] = POINT_CLOUD
