"""librealsense's own hole filling, in its default mode, fed through a software camera."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyrealsense2 as rs


class HoleFilling:
    def __init__(self) -> None:
        self._filter = rs.hole_filling_filter()
        self._cameras: dict[tuple[int, ...], _SoftwareCamera] = {}

    def __call__(self, depth: np.ndarray) -> np.ndarray:
        if depth.shape not in self._cameras:
            self._cameras = {depth.shape: _SoftwareCamera(*depth.shape)}
        return np.array(self._filter.process(self._cameras[depth.shape].frame(depth)).get_data())


class _SoftwareCamera:
    def __init__(self, height: int, width: int) -> None:
        stream = rs.video_stream()
        stream.type, stream.fmt, stream.bpp, stream.fps = rs.stream.depth, rs.format.z16, 2, 30
        stream.width, stream.height = width, height
        self._device = rs.software_device()
        self._sensor = self._device.add_sensor("depth")
        self._profile = self._sensor.add_video_stream(stream)
        self._queue = rs.frame_queue(1)
        self._sensor.open(self._profile)
        self._sensor.start(self._queue)

    def frame(self, depth: np.ndarray) -> Any:
        frame = rs.software_video_frame()
        frame.pixels, frame.bpp, frame.stride = depth, 2, 2 * depth.shape[1]
        frame.profile = self._profile.as_video_stream_profile()
        self._sensor.on_video_frame(frame)
        return self._queue.wait_for_frame()
