"""Our messages, and those read from recordings, as rclpy's."""

from __future__ import annotations

from contextlib import suppress

from geometry_msgs.msg import TransformStamped
from sensor_msgs import msg

from dcnlar_ros.messages import types as messages
from dcnlar_ros.messages.types import Message

TYPES = {
    messages.IMAGE: msg.Image,
    messages.COMPRESSED_IMAGE: msg.CompressedImage,
    messages.CAMERA_INFO: msg.CameraInfo,
    messages.POINT_CLOUD: msg.PointCloud2,
}
with suppress(ImportError):  # the pip builds of ROS lack it
    from tf2_msgs.msg import TFMessage

    TYPES[messages.TRANSFORMS] = TFMessage
_LISTS = {"fields": msg.PointField, "transforms": TransformStamped}


def to_ros(message: Message, kind: str) -> Message:
    return _filled(TYPES[kind](), message)


def _filled(target: Message, source: Message) -> Message:
    for name in target.get_fields_and_field_types():
        value = getattr(source, name)
        if name == "data":  # into the message's own array: its setter would copy again, or look at each byte
            target.data.frombytes(value)
        elif name in _LISTS:
            setattr(target, name, [_filled(_LISTS[name](), each) for each in value])
        elif hasattr(nested := getattr(target, name), "get_fields_and_field_types"):
            _filled(nested, value)
        else:
            setattr(target, name, value.tolist() if hasattr(value, "tolist") else value)
    return target
