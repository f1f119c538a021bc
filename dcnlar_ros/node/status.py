"""Tells the user how the node is doing, in the log and on /diagnostics."""

from __future__ import annotations

import time
from collections import Counter

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from dcnlar_ros.errors import gist
from dcnlar_ros.pipeline import Output

_REPEAT_AFTER = 10.0  # seconds


class Status:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 1)
        self._said: dict[str, float] = {}
        self._counts: Counter[str] = Counter()
        self._since = time.monotonic()
        self._latest: dict[str, str] = {}
        self._notice = self._error = ""

    def count(self, stream: str) -> None:
        self._counts[stream] += 1

    def completed(self, output: Output, seconds: float) -> None:
        self.count("output")
        self._latest = {
            "method": output.result.method or "none",
            "share filled": f"{output.result.filled[::4, ::4].mean():.3f}",
            "processing time (ms)": f"{seconds * 1e3:.1f}",
        }
        before, self._notice = self._notice, output.notice
        if gist(self._notice) == gist(before):
            return
        if self._notice and self._is_news(self._notice):
            self._node.get_logger().warning(self._notice)
        elif not self._notice and self._is_news(recovered := f"Completing with {output.result.method} again."):
            self._node.get_logger().info(recovered)

    def failed(self, cause: str) -> None:
        self._error = f"Skipped a frame. {cause}"
        if self._is_news(self._error):
            self._node.get_logger().error(self._error)

    def report(self, why_idle: str, **values: object) -> None:
        """Call it about once a second."""
        now = time.monotonic()
        counts, self._counts = self._counts, Counter()
        rates = {
            f"{each} rate (Hz)": f"{counts[each] / (now - self._since):.1f}" for each in ("depth", "colour", "output")
        }
        error, self._error, self._since = self._error, "", now
        if why_idle and self._is_news(why_idle):
            self._node.get_logger().warning(f"Publishing nothing. {why_idle}")
        warning = why_idle or self._notice
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if error else DiagnosticStatus.WARN if warning else DiagnosticStatus.OK,
            name=f"{self._node.get_name()}: completion",
            hardware_id=self._node.get_fully_qualified_name(),
            message=error or warning or ("Completing" if self._latest else "Waiting for the first frame"),
            values=[KeyValue(key=key, value=str(value)) for key, value in (rates | self._latest | values).items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)

    def _is_news(self, text: str) -> bool:
        now = time.monotonic()
        self._said = {said: when for said, when in self._said.copy().items() if now - when < _REPEAT_AFTER}
        return self._said.setdefault(gist(text), now) == now
