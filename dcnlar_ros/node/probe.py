"""Plays frames to a node in a process of its own, and measures what comes back."""

from __future__ import annotations

import os
import signal
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import qos_profile_system_default

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.topics import REALSENSE
from dcnlar_ros.messages.types import IMAGE, POINT_CLOUD, Entry, Message, stamp_of
from dcnlar_ros.node.conversions import TYPES
from dcnlar_ros.node.player import Player
from dcnlar_ros.node.session import ros_session, spin_until
from dcnlar_ros.settings import NODE_NAME


@dataclass
class Measurement:
    sent: dict[int, float] = field(default_factory=dict)  # when each depth stamp was published
    latencies: list[float] = field(default_factory=list)
    last: Message | None = None
    first_frame: float = 0.0  # seconds from starting the node
    diagnostics: list[dict[str, str]] = field(default_factory=list)

    def summary(self) -> str:
        times = list(self.sent.values())
        offered = (len(times) - 1) / (times[-1] - times[0])
        return (
            f"{offered * len(self.latencies) / len(times):.1f} of {offered:.1f} frames a second, "
            f"median latency {statistics.median(self.latencies) * 1e3:.0f} ms"
        )


def stay_on_this_machine() -> None:
    """Call before ROS starts."""
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"


def measure(
    topics: Mapping[str, str],
    entries: Iterable[Entry],
    *node_arguments: str,
    depth: str = REALSENSE.depth,
    clouds: bool = False,
    stock_driver: bool = False,
) -> Measurement:
    """The topics move into a private namespace, out of any robot's way.

    A `stock_driver` publishes as a RealSense does: with the DDS defaults, and without our profile.
    """
    stay_on_this_machine()
    namespace = f"/dcnlar_{os.getpid()}"
    depth_topic = namespace + depth
    result, finished = Measurement(), threading.Event()

    def sent(topic: str, message: Message) -> None:
        if topic == depth_topic:
            result.sent[stamp_of(message)] = time.monotonic()

    def received(message: Message) -> None:
        result.latencies.append(time.monotonic() - result.sent[stamp_of(message)])
        result.first_frame, result.last = result.first_frame or time.monotonic() - started, message

    def diagnosed(message: Message) -> None:
        ours = [each for each in message.status if each.hardware_id.startswith(namespace)]
        result.diagnostics += [{pair.key: pair.value for pair in each.values} for each in ours]

    arguments = ["-r", f"__ns:={namespace}", "-p", f"depth_topic:={depth_topic}", *node_arguments]
    started = time.monotonic()
    with node_process(arguments) as process, ros_session([], large_frames=not stock_driver):
        moved = {namespace + topic: kind for topic, kind in topics.items()}
        player = Player("probe", moved, namespace, qos_profile_system_default if stock_driver else None)
        player.create_subscription(DiagnosticArray, "/diagnostics", diagnosed, 10)
        for name in ("points", "points_measured") if clouds else ():
            player.create_subscription(TYPES[POINT_CLOUD], f"{NODE_NAME}/{name}", lambda _: None, 10)
        player.create_subscription(TYPES[IMAGE], f"{NODE_NAME}/depth", received, 10)
        listener = threading.Thread(target=spin_until, args=(player, finished.is_set))
        listener.start()
        try:
            if any(process.poll() is None and player.wait_for_listener(1) for _ in range(120)):
                player.play((entry._replace(topic=namespace + entry.topic) for entry in entries), sent=sent)
                time.sleep(0.5)
        finally:
            finished.set()
            listener.join()
            player.destroy_node()
    if not result.latencies:
        raise InputError("The node sent nothing back. Read its messages above, and check that DDS may use loopback.")
    return result


@contextmanager
def node_process(arguments: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen([sys.executable, "-m", "dcnlar_ros.node", "--ros-args", *arguments]) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
