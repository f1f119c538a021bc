"""The node and its life cycle. Callbacks only sort messages; the line's threads do the work."""

from __future__ import annotations

import time
from dataclasses import replace

from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from dcnlar_ros.errors import InputError
from dcnlar_ros.node.inputs import Inputs
from dcnlar_ros.node.line import Line
from dcnlar_ros.node.outputs import Outputs
from dcnlar_ros.node.parameters import declare_settings
from dcnlar_ros.node.status import Status
from dcnlar_ros.node.synchroniser import pairer_for
from dcnlar_ros.settings import NODE_NAME

_LOOK_EVERY = 0.25  # seconds between looks at the graph
_SILENCE = 2.0  # seconds without depth before we say so


class CompletionNode(LifecycleNode):
    def __init__(self) -> None:
        super().__init__(NODE_NAME)
        self._settings = declare_settings(self)
        self.add_on_set_parameters_callback(self._change_settings)
        self._status = Status(self)
        self._outputs = Outputs(self, self._settings.cloud_cell)
        self._line: Line | None = None  # while configured
        self._inputs: Inputs | None = None  # while active
        self._refusal: InputError | None = None
        # Steady, so that they also tick while simulated time stands still.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(_LOOK_EVERY, lambda: self._inputs and self._inputs.refresh(), clock=steady)
        self.create_timer(1.0, self._report, clock=steady)

    def start(self) -> None:
        """Raises InputError if the node is to start by itself and cannot."""
        for trigger in (self.trigger_configure, self.trigger_activate) if self._settings.autostart else ():
            trigger()
            if self._refusal:
                raise self._refusal

    def stop(self) -> None:
        if self._inputs:
            self._inputs.close()
        if self._line:
            self._line.stop()
        self._inputs = self._line = None

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            pairer_for(self._settings)
            self._line, self._refusal = Line(self._settings, self._outputs, self._status), None
        except Exception as error:  # rclpy would swallow it
            return self._refuse(error)
        return super().on_configure(state)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self._line
        try:
            self._inputs, self._refusal = Inputs(self, self._settings, self._status, self._line.offer), None
        except Exception as error:
            return self._refuse(error)
        self.get_logger().info(f"Ready: method {self._settings.method} on {self._line.pipeline.completer.device}")
        return super().on_activate(state)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self._inputs
        self._inputs.close()
        self._inputs = None
        return super().on_deactivate(state)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.stop()
        return super().on_cleanup(state)

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.stop()
        return super().on_shutdown(state)

    def _refuse(self, error: Exception) -> TransitionCallbackReturn:
        self._refusal = error if isinstance(error, InputError) else InputError(f"Please report this fault: {error!r}")
        return TransitionCallbackReturn.FAILURE

    def _change_settings(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {each.name: each.value for each in parameters if hasattr(self._settings, each.name)}
        try:
            self._settings = settings = replace(self._settings, **changes)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if self._line:
            completer = self._line.pipeline.completer
            completer.method, completer.trust_threshold = settings.method, settings.trust_threshold
        if self._inputs:
            self._inputs.settings = settings
            self._inputs.refresh()
        return SetParametersResult(successful=True)

    def _report(self) -> None:
        line, inputs = self._line, self._inputs
        if self._refusal:
            self._status.failed(f"Cannot start. {self._refusal}")
        if not (line and inputs):
            step = "activate" if line else "configure"
            why_idle = f"The node is not active. Run `ros2 lifecycle set {self.get_fully_qualified_name()} {step}`."
        elif time.monotonic() - inputs.last_depth > _SILENCE:
            why_idle = (
                inputs.problem or f"No depth is arriving on {inputs.topic('depth')}. Check the camera and its driver."
            )
        elif not self._outputs.wanted():
            why_idle = f"No output has a subscriber. Subscribe to {self._outputs.example}, for example."
        elif line.is_compiling:
            why_idle = "Compiling the network for this frame size. That takes some seconds, once on each machine."
        else:
            why_idle = ""
        facts = {"dropped": line.dropped, "device": line.pipeline.completer.device} if line else {}
        self._status.report(why_idle, facts)
