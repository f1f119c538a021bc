"""Our messages, and those read from recordings, as rclpy's."""

from __future__ import annotations

import array

from sensor_msgs import msg

from dcnlar_ros.camera import messages
from dcnlar_ros.camera.messages import Message

TYPES = {
    messages.IMAGE: msg.Image,
    messages.COMPRESSED_IMAGE: msg.CompressedImage,
    messages.CAMERA_INFO: msg.CameraInfo,
}


def to_ros(message: Message, kind: str) -> Message:
    result = TYPES[kind]()
    _copy_fields(message, result)
    return result


def _copy_fields(source: Message, target: Message) -> None:
    for name in target.get_fields_and_field_types():
        value = getattr(source, name)
        if name == "data":  # the one type that rclpy takes without looking at each byte
            data = array.array("B")
            data.frombytes(value)
            target.data = data
        elif hasattr(nested := getattr(target, name), "get_fields_and_field_types"):
            _copy_fields(value, nested)
        else:
            setattr(target, name, value.tolist() if hasattr(value, "tolist") else value)
