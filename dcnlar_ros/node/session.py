"""Starts, spins and stops rclpy, leaving signals to the caller."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dcnlar_ros.errors import InputError

try:
    import rclpy
except ModuleNotFoundError as error:
    raise InputError(
        f"This needs ROS 2, and {sys.executable} cannot import rclpy. Source a ROS install that was built for this "
        f"Python, or run `{sys.executable} -m pip install '.[ros]'` in a checkout."
    ) from error
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

RCLError = rclpy_implementation.RCLError


@contextmanager
def ros_session(arguments: list[str]) -> Iterator[None]:
    use_large_frame_profile()
    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS could not start. Check the arguments and the parameters file: {error}") from error
    try:
        yield
    finally:
        rclpy.try_shutdown()


def use_large_frame_profile() -> None:
    """Applies our Fast DDS profile to this process, unless the user has one."""
    old_name, new_name = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
    if not {old_name, new_name, "FASTDDS_BUILTIN_TRANSPORTS"} & os.environ.keys():
        is_kilted_or_later = hasattr(rclpy, "InitContextManager")  # the pip builds set no ROS_DISTRO
        os.environ[new_name if is_kilted_or_later else old_name] = str(Path(__file__).with_name("fastdds.xml"))


def spin_until(node: Node, done: Callable[[], bool]) -> None:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not done():
            try:
                executor.spin_once(timeout_sec=0.1)
            except RCLError as error:  # before Kilted, a lifecycle transition that is not allowed raises one
                if not rclpy.ok():
                    raise
                node.get_logger().error(str(error))
    finally:
        executor.remove_node(node)
        executor.shutdown()
