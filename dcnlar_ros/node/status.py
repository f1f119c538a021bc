"""Tells the user how the node is doing, in the log and on /diagnostics."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from dcnlar_ros.depth import is_hole
from dcnlar_ros.errors import gist
from dcnlar_ros.messages.outputs import Output
from dcnlar_ros.messages.timing import DDS_REMEDY
from dcnlar_ros.messages.types import stamp_of

_REPEAT_AFTER = 10.0  # seconds
_DRIVER_START = 10.0  # seconds for which a camera that has never been seen may just be starting
_DISCOVERY = 2.0  # seconds after a camera's first frame, in which its other topics may still be connecting
_MOST_UNKNOWN = 0.5  # of the view
_LEAST_DELIVERED = 0.7  # depth frames for each CameraInfo
_RATES = ("depth", "colour", "info", "output", "guided output")


class Status:
    def __init__(self, node: Node) -> None:
        self._node, self._log = node, node.get_logger()
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 1)
        self._said: dict[str, float] = {}
        self._counts: Counter[str] = Counter()
        self._since = self._activated = time.monotonic()
        self._settled = math.inf  # when the camera's topics have had time to connect
        self._latest: Output | None = None
        self._figures: dict[str, str] = {}
        self._latest_notices: dict[str, str] = {}  # like the next two, by their gist
        self._new_notices: dict[str, str] = {}  # since the last report
        self._logged: dict[str, str] = {}
        self._lossy_reports = 0
        self._error = self._form = ""

    def activated(self) -> None:
        self._activated = time.monotonic()

    def camera_changed(self) -> None:
        self._settled, self._latest_notices = math.inf, {}

    def count(self, stream: str) -> None:
        self._counts[stream] += 1

    def published(self, output: Output, latency: float, omissions: list[str]) -> None:
        self._describe(output)
        self.count("output")
        self._counts["guided output"] += output.result.method == "dcnlar" and output.observation.rgb is not None
        self._latest = output
        self._figures = {
            "method": output.result.method or "none",
            "latency (ms)": f"{latency * 1e3:.1f}",
            "age (ms)": f"{(self._node.get_clock().now().nanoseconds - stamp_of(output.frame)) / 1e6:.1f}",
        }
        if output.fault:
            return self.failed(" ".join(output.notices))
        self._latest_notices = {gist(notice): notice for notice in omissions + output.notices}
        self._settled = min(self._settled, time.monotonic() + _DISCOVERY)
        if time.monotonic() > self._settled:
            self._new_notices = self._new_notices | self._latest_notices

    def failed(self, error: str) -> None:
        self._error = error
        if self._is_news(error):
            self._log.error(error)

    def report(self, why_idle: str, is_fault: bool, facts: Mapping[str, object]) -> None:
        """Call it about once a second. `is_fault`: a healthy node would not be idle for this reason."""
        now = time.monotonic()
        counts, self._counts = self._counts, Counter()
        rates = {f"{each} rate (Hz)": f"{counts[each] / (now - self._since):.1f}" for each in _RATES}
        error, self._error, self._since = self._error, "", now
        filled, unknown = _shares(self._latest) if self._latest else (0.0, 0.0)
        notices, self._new_notices = self._latest_notices | self._new_notices, {}
        notices |= {gist(each): each for each in (self._losses(counts), self._blindness(unknown)) if each}
        if why_idle:
            self._log_idle(f"Publishing nothing. {why_idle}", is_fault)
        if now > self._settled:
            self._log_changes(notices)

        warning = why_idle or " ".join(notices.values())
        shares = {"share filled": f"{filled:.3f}", "share unknown": f"{unknown:.3f}"} if self._latest else {}
        values = {**rates, **self._figures, **shares, **facts}
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if error else DiagnosticStatus.WARN if warning else DiagnosticStatus.OK,
            name=f"{self._node.get_name()}: completion",
            hardware_id=self._node.get_fully_qualified_name(),
            message=error or warning or ("Completing" if self._latest else "Waiting for the first frame"),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)

    def _describe(self, output: Output) -> None:
        (height, width), unit = output.observation.depth.shape, output.observation.unit
        form = f"Depth is {width}x{height} {output.frame.encoding}, in units of {1e3 * unit:g} mm."
        if form != self._form:
            self._log.info(form)
        self._form = form

    def _losses(self, counts: Counter[str]) -> str:
        """A CameraInfo comes with each frame, and is small enough to get through where the frame does not."""
        is_lossy = counts["info"] >= 5 and counts["depth"] < _LEAST_DELIVERED * counts["info"]
        self._lossy_reports = self._lossy_reports + 1 if is_lossy else 0
        if self._lossy_reports < 3:
            return ""
        return f"Depth frames are being lost: {counts['depth']} came for {counts['info']} CameraInfos. {DDS_REMEDY}"

    def _blindness(self, unknown: float) -> str:
        if unknown <= _MOST_UNKNOWN or not (self._latest and self._latest.result.method):
            return ""  # a frame that passed through has a notice of its own
        return (
            f"{unknown:.0%} of the view is unknown: neither measured nor trusted. That is not free space. "
            "Look for something too near, too dark or too shiny for the camera."
        )

    def _log_idle(self, text: str, is_fault: bool) -> None:
        is_starting = self._latest is None and time.monotonic() - self._activated < _DRIVER_START
        if not self._is_news(text):
            return
        if is_fault and not is_starting:
            self._log.warning(text)
        else:
            self._log.info(text)

    def _log_changes(self, notices: dict[str, str]) -> None:
        for key, notice in notices.items():
            if key not in self._logged and self._is_news(notice):
                self._log.warning(notice)
        if self._logged and not notices and self._is_news(text := f"Completing with {self._figures['method']} again."):
            self._log.info(text)
        self._logged = notices

    def _is_news(self, text: str) -> bool:
        now = time.monotonic()
        self._said = {said: when for said, when in self._said.copy().items() if now - when < _REPEAT_AFTER}
        return self._said.setdefault(gist(text), now) == now


def _shares(output: Output) -> tuple[float, float]:
    """Of the view, from a sample: filled, and neither measured nor trusted."""
    return float(output.result.filled[::4, ::4].mean()), float(is_hole(output.result.trusted[::4, ::4]).mean())
