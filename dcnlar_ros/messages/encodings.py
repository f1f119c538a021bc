"""Image messages to arrays. Raw pixels are viewed where they lie, not copied."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

import cv2
import numpy as np

from dcnlar_ros.depth import check_size
from dcnlar_ros.errors import InputError
from dcnlar_ros.messages import compressed
from dcnlar_ros.messages.types import Message, Unreadable

DEPTH_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
# The channels of each encoding, and OpenCV's conversion to RGB.
COLOUR_LAYOUTS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    # cv_bridge gives these names to an OpenCV image that nobody has labelled.
    "8UC1": (1, cv2.COLOR_GRAY2RGB),
    "8UC3": (3, cv2.COLOR_BGR2RGB),
    "8UC4": (4, cv2.COLOR_BGRA2RGB),
}
_NO_COLOUR = re.compile(r"mono16|\d+[USF]C1")


def encoding_of(message: Message) -> str:
    """For a compressed image, the encoding that it had before."""
    return message.encoding if hasattr(message, "encoding") else compressed.source_encoding(message)


def check_readable(message: Message) -> None:
    if isinstance(message, Unreadable):
        raise InputError(message.cause)


def decode_depth(message: Message) -> np.ndarray:
    check_readable(message)
    encoding = encoding_of(message)
    if encoding not in DEPTH_TYPES:
        raise InputError(
            f"The depth image has the encoding {encoding!r}. Set depth_topic to one with {', '.join(DEPTH_TYPES)}."
        )
    if not hasattr(message, "encoding"):
        return compressed.decode_depth(message)
    native = np.dtype(DEPTH_TYPES[encoding])
    return _view(message, native.newbyteorder(">" if message.is_bigendian else "<"), 1)[..., 0].astype(
        native, copy=False
    )


def decode_colour(message: Message) -> np.ndarray:
    encoding = encoding_of(message)
    if encoding not in COLOUR_LAYOUTS and _NO_COLOUR.fullmatch(encoding):
        raise InputError(
            f"The colour input holds depth or infrared ({encoding}), not colour. "
            "Set color_topic to the camera's colour image."
        )
    if not hasattr(message, "encoding"):
        return compressed.decode_colour(message)
    if message.encoding not in COLOUR_LAYOUTS:
        return _through_cv_bridge(message)
    channels, conversion = COLOUR_LAYOUTS[message.encoding]
    pixels = _view(message, np.dtype(np.uint8), channels)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def _through_cv_bridge(message: Message) -> np.ndarray:
    """For Bayer, YUV and the like."""
    check_size(message.height, message.width)
    bridge, cause = _cv_bridge()
    if bridge:
        try:
            return bridge.imgmsg_to_cv2(message, "rgb8")
        except Exception as error:  # it passes on those of OpenCV and NumPy
            cause = str(error)
    raise InputError(
        f"The colour image has the encoding {message.encoding!r}, which needs cv_bridge, and that failed ({cause}). "
        f"Install ROS's cv_bridge with NumPy 1, or set color_topic to one with {', '.join(COLOUR_LAYOUTS)}."
    )


@cache
def _cv_bridge() -> tuple[Any, str]:
    """The bridge, or why there is none."""
    try:
        from cv_bridge import CvBridge

        return CvBridge(), ""
    except Exception as error:  # under the wrong NumPy it is no ImportError
        return None, str(error)


def _view(message: Message, dtype: np.dtype, channels: int) -> np.ndarray:
    height, width, step = message.height, message.width, message.step
    check_size(height, width)
    row = width * channels * dtype.itemsize
    if step < row or len(message.data) < step * height:
        raise InputError(
            f"A {width}x{height} {message.encoding} image is truncated: it has {len(message.data)} bytes and a step of "
            f"{step}, where it needs {max(step, row) * height} and at least {row}. Check the driver that sent it."
        )
    strides = (step, channels * dtype.itemsize, dtype.itemsize)
    return np.ndarray((height, width, channels), dtype, message.data, strides=strides)
