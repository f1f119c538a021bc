"""librealsense's own filters, with their default settings, fed through a software camera."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyrealsense2 as rs

from dcnlar_ros.depth import MILLIMETRE

_BASELINE, _FOCAL = 50, 0.6  # a D435's, in millimetres and as a share of the width


class HoleFilling:
    def __init__(self) -> None:
        self._filter = rs.hole_filling_filter()
        self._cameras: dict[tuple[int, ...], _SoftwareCamera] = {}

    def __call__(self, depth: np.ndarray) -> np.ndarray:
        if depth.shape not in self._cameras:
            self._cameras = {depth.shape: _SoftwareCamera(*depth.shape)}
        return np.array(self._filter.process(self._cameras[depth.shape].frame(depth)).get_data())


class Chain:
    """The recommended order: to disparity, spatial, temporal, and back. It takes one camera's frames in order."""

    def __init__(self, height: int, width: int, focal: float | None) -> None:
        self._camera, self._hole_filling = _SoftwareCamera(height, width, focal), rs.hole_filling_filter()
        self._filters = [
            rs.disparity_transform(True),
            rs.spatial_filter(),
            rs.temporal_filter(),
            rs.disparity_transform(False),
        ]

    def __call__(self, millimetres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Without hole filling, and with it."""
        frame = self._camera.frame(millimetres)
        for each in self._filters:
            frame = each.process(frame)
        return np.array(frame.get_data()), np.array(self._hole_filling.process(frame).get_data())


class _SoftwareCamera:
    def __init__(self, height: int, width: int, focal: float | None = None) -> None:
        stream = rs.video_stream()
        stream.type, stream.fmt, stream.bpp, stream.fps = rs.stream.depth, rs.format.z16, 2, 30
        stream.width, stream.height = width, height
        intrinsics = rs.intrinsics()
        intrinsics.width, intrinsics.height = width, height
        intrinsics.fx = intrinsics.fy = focal or _FOCAL * width
        stream.intrinsics = intrinsics
        self._device = rs.software_device()
        self._sensor = self._device.add_sensor("depth")
        self._profile = self._sensor.add_video_stream(stream)
        self._sensor.add_read_only_option(rs.option.depth_units, MILLIMETRE)
        self._sensor.add_read_only_option(rs.option.stereo_baseline, _BASELINE)  # or there would be no disparity
        self._queue = rs.frame_queue(1)
        self._sensor.open(self._profile)
        self._sensor.start(self._queue)

    def frame(self, depth: np.ndarray) -> Any:
        frame = rs.software_video_frame()
        frame.pixels, frame.bpp, frame.stride = depth, 2, 2 * depth.shape[1]
        frame.profile = self._profile.as_video_stream_profile()
        frame.depth_units = MILLIMETRE
        self._sensor.on_video_frame(frame)
        return self._queue.wait_for_frame()
