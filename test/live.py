"""A camera and a listener on real DDS, for tests of a node in another process."""

import itertools
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import QoSProfile, ReliabilityPolicy
from samples import PERIOD, box_and_wall, image, kind_of

from dcnlar_ros.messages.outputs import OUTPUTS
from dcnlar_ros.messages.topics import REALSENSE
from dcnlar_ros.messages.types import SECOND, stamp_of
from dcnlar_ros.node.conversions import TYPES, to_ros
from dcnlar_ros.node.session import ros_session

NODE = [sys.executable, "-m", "dcnlar_ros.node"]
# The node, with Completer.complete wrapped in the lines that are given.
FAULTY_NODE = """
import sys, time
from dcnlar_ros.node.__main__ import main
from dcnlar_ros import Completer

def complete(self, frame, *_, complete=Completer.complete):
    {}
    return complete(self, frame)

Completer.complete = complete
sys.exit(main())
"""
DCNLAR = [sys.executable, "-m", "dcnlar_ros.cli"]


class Rig:
    def __init__(self, log, pid):
        self.node, self._log, self.pid = rclpy.create_node("rig"), log, pid
        self.received, self.statuses = {}, []
        self.publishers, self.stamps = {}, itertools.count(100 * SECOND, PERIOD)
        self.qos = QoSProfile(depth=10, reliability=ReliabilityPolicy.RELIABLE)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", lambda m: self.statuses.extend(m.status), 10)

    @property
    def log(self):
        return self._log.read_text()

    @property
    def complaints(self):
        return [line for line in self.log.splitlines() if "[WARN]" in line or "[ERROR]" in line]

    def listen(self, *names, node="/depth_completion"):
        for name in names or OUTPUTS:
            self.received[name] = {}
            keep = lambda message, name=name: self.received[name].update({stamp_of(message): message})  # noqa: E731
            self.node.create_subscription(TYPES[OUTPUTS[name]], f"{node}/{name}", keep, 50)

    def publish(self, topic, message):
        if topic not in self.publishers:
            self.publishers[topic] = self.node.create_publisher(TYPES[kind_of(message)], topic, self.qos)
        self.publishers[topic].publish(to_ros(message, kind_of(message)))

    def stop_driver(self):
        while self.publishers:
            self.node.destroy_publisher(self.publishers.popitem()[1])

    def call(self, kind, name, **request):
        client = self.node.create_client(kind, f"/depth_completion/{name}")
        self.wait(client.service_is_ready)
        self.spin(0.2)  # the reply has a topic of its own to discover
        future = client.call_async(kind.Request(**request))
        self.wait(future.done)
        return future.result()

    def figure(self, key):
        """Of the latest diagnostics."""
        return {each.key: each.value for status in self.statuses[-1:] for each in status.values}.get(key)

    def send(self, depth=None, encoding="16UC1", colour=True):
        """One frame, at about 30 Hz."""
        stamp = next(self.stamps)
        if colour:
            self.publish(REALSENSE.colour, image(box_and_wall()[1], "rgb8", stamp))
        self.publish(REALSENSE.depth, image(box_and_wall()[0] if depth is None else depth, encoding, stamp))
        self.spin(1 / 30)
        return stamp

    def complete(self, *frame, **options):
        """Sends a frame until every output that we listen to has answered one. Returns its stamp."""
        sent = []

        def answered():
            return [stamp for stamp in sent if all(stamp in each for each in self.received.values())]

        self.wait(answered, lambda: sent.append(self.send(*frame, **options)))
        return answered()[-1]

    def connect(self):
        """Streams until the node answers with colour."""
        self.wait(lambda: self.statuses and self.statuses[-1].message == "Completing", self.send)

    def spin(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            rclpy.spin_once(self.node, timeout_sec=0.005)

    def wait(self, condition, action=None):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, f"Timed out. The node said:\n{self.log}"
            action() if action else self.spin(0.02)


@contextmanager
def running(command, tmp_path, env=None):
    """Ends with Ctrl-C, which must give status 0 and no traceback."""
    log = tmp_path / "node.log"
    with log.open("w") as file, ros_session([]):
        process = subprocess.Popen(command, stdout=file, stderr=subprocess.STDOUT, env=env, start_new_session=True)
        rig = Rig(log, process.pid)
        try:
            yield rig
        finally:
            rig.node.destroy_node()
            asked = time.monotonic()
            os.killpg(process.pid, signal.SIGINT)
            status = process.wait(30)
            rig.seconds_to_stop = time.monotonic() - asked
    assert status == 0, rig.log
    assert "Traceback" not in rig.log
