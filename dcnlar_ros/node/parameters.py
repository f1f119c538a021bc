"""Settings as ROS parameters."""

from __future__ import annotations

from dataclasses import Field, fields
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from dcnlar_ros.settings import Settings, misspellings


def declare_settings(node: Node) -> Settings:
    # rclpy silently ignores what is given for a parameter that is not declared, and has no public list of those.
    for warning in misspellings(node._parameter_overrides):
        node.get_logger().warning(warning)
    # Anything is let in at first, because Settings explains a bad value better than rclpy does.
    lenient = {
        each.name: node.declare_parameter(each.name, each.default, ParameterDescriptor(dynamic_typing=True)).value
        for each in fields(Settings)
    }
    settings = Settings(**lenient)
    for each in fields(Settings):
        node.set_descriptor(each.name, _descriptor(each))
    return settings


def _descriptor(setting: Field[Any]) -> ParameterDescriptor:
    facts = setting.metadata
    descriptor = ParameterDescriptor(
        description=facts["about"], read_only=not facts.get("changes"), dynamic_typing=True
    )
    if "choices" in facts:
        descriptor.additional_constraints = f"One of: {', '.join(facts['choices'])}"
    if "range" in facts:
        least, most = facts["range"]
        if isinstance(setting.default, int):
            descriptor.integer_range = [IntegerRange(from_value=least, to_value=most)]
        else:
            descriptor.floating_point_range = [FloatingPointRange(from_value=least, to_value=most)]
    return descriptor
