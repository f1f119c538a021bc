"""Tells the user how the node is doing, in the log and on /diagnostics."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from dcnlar_ros.errors import gist
from dcnlar_ros.messages.outputs import Frame, Output
from dcnlar_ros.messages.types import stamp_of

_REPEAT_AFTER = 10.0  # seconds
_RATES = ("depth", "colour", "info", "output", "guided output")


class Status:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 1)
        self._said: dict[str, float] = {}
        self._counts: Counter[str] = Counter()
        self._since = time.monotonic()
        self._latest: dict[str, str] = {}
        self._notice = self._lacking = self._error = self._form = ""

    def count(self, stream: str) -> None:
        self._counts[stream] += 1

    def _describe(self, frame: Frame) -> None:
        height, width = frame.observation.depth.shape
        form = f"Depth is {width}x{height} {frame.encoding}, in units of {1e3 * frame.observation.unit:g} mm."
        if form != self._form:
            self._node.get_logger().info(form)
        self._form = form

    def published(self, output: Output, latency: float, lacking: str) -> None:
        self._describe(output.frame)
        self.count("output")
        self._counts["guided output"] += output.result.method == "dcnlar" and output.observation.rgb is not None
        self._latest = {
            "method": output.result.method or "none",
            "share filled": f"{output.result.filled[::4, ::4].mean():.3f}",
            "latency (ms)": f"{latency * 1e3:.1f}",
            "age (ms)": f"{(self._node.get_clock().now().nanoseconds - stamp_of(output.frame)) / 1e6:.1f}",
        }
        self._lacking = lacking
        if lacking and self._is_news(lacking):
            self._node.get_logger().warning(lacking)
        if output.fault:
            self.failed(" ".join(output.notices))
            return
        before, self._notice = self._notice, " ".join(output.notices)
        if gist(self._notice) == gist(before):
            return
        if self._notice and self._is_news(self._notice):
            self._node.get_logger().warning(self._notice)
        elif not self._notice and self._is_news(recovered := f"Completing with {output.result.method} again."):
            self._node.get_logger().info(recovered)

    def failed(self, error: str) -> None:
        self._error = error
        if self._is_news(error):
            self._node.get_logger().error(error)

    def report(self, why_idle: str, facts: Mapping[str, object]) -> None:
        """Call it about once a second."""
        now = time.monotonic()
        counts, self._counts = self._counts, Counter()
        rates = {f"{each} rate (Hz)": f"{counts[each] / (now - self._since):.1f}" for each in _RATES}
        error, self._error, self._since = self._error, "", now
        if why_idle and self._is_news(why_idle):
            self._node.get_logger().warning(f"Publishing nothing. {why_idle}")
        warning = why_idle or self._lacking or self._notice
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if error else DiagnosticStatus.WARN if warning else DiagnosticStatus.OK,
            name=f"{self._node.get_name()}: completion",
            hardware_id=self._node.get_fully_qualified_name(),
            message=error or warning or ("Completing" if self._latest else "Waiting for the first frame"),
            values=[KeyValue(key=key, value=str(value)) for key, value in {**rates, **self._latest, **facts}.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)

    def _is_news(self, text: str) -> bool:
        now = time.monotonic()
        self._said = {said: when for said, when in self._said.copy().items() if now - when < _REPEAT_AFTER}
        return self._said.setdefault(gist(text), now) == now
