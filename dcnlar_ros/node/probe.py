"""For the demo: plays frames to a node in a process of its own, and measures what comes back."""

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

from rclpy.qos import QoSProfile

from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.topics import REALSENSE
from dcnlar_ros.messages.types import IMAGE, Entry, Message, stamp_of
from dcnlar_ros.node.conversions import TYPES
from dcnlar_ros.node.player import Player
from dcnlar_ros.node.session import ros_session, spin_until
from dcnlar_ros.settings import NODE_NAME


@dataclass
class Measurement:
    sent: dict[int, float] = field(default_factory=dict)  # when each depth stamp was published
    latencies: list[float] = field(default_factory=list)
    last: Message | None = None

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


def measure(topics: Mapping[str, str], entries: Iterable[Entry], *node_arguments: str) -> Measurement:
    stay_on_this_machine()
    with ros_session([]):
        return Probe(topics).measure(entries, *node_arguments)


class Probe(Player):
    """Its topics move into a private namespace, out of any robot's way."""

    def __init__(
        self, topics: Mapping[str, str], depth: str = REALSENSE.depth, image_qos: QoSProfile | None = None
    ) -> None:
        namespace = f"/dcnlar_{os.getpid()}"
        super().__init__("probe", {namespace + topic: kind for topic, kind in topics.items()}, namespace, image_qos)
        self._depth_topic, self._measurement = namespace + depth, Measurement()
        self.create_subscription(TYPES[IMAGE], f"{NODE_NAME}/depth", self._received, 10)

    def measure(self, entries: Iterable[Entry], *node_arguments: str) -> Measurement:
        namespace, finished = self.get_namespace(), threading.Event()
        arguments = ["-r", f"__ns:={namespace}", "-p", f"depth_topic:={self._depth_topic}", *node_arguments]
        listener = threading.Thread(target=spin_until, args=(self, finished.is_set))
        with node_process(arguments) as process:
            listener.start()
            try:
                if any(process.poll() is None and self.wait_for_listener(1) for _ in range(120)):
                    self.play((entry._replace(topic=namespace + entry.topic) for entry in entries), sent=self._sent)
                    time.sleep(0.5)
            finally:
                finished.set()
                listener.join()
                self.destroy_node()
        if not self._measurement.latencies:
            raise InputError(
                "The node sent nothing back. Read its messages above, and check that DDS may use loopback."
            )
        return self._measurement

    def _sent(self, topic: str, message: Message) -> None:
        if topic == self._depth_topic:
            self._measurement.sent[stamp_of(message)] = time.monotonic()

    def _received(self, message: Message) -> None:
        self._measurement.latencies.append(time.monotonic() - self._measurement.sent[stamp_of(message)])
        self._measurement.last = message


@contextmanager
def node_process(arguments: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen([sys.executable, "-m", "dcnlar_ros.node", "--ros-args", *arguments]) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
