"""The node and its life cycle. Callbacks only sort messages; the processor's workers do the work."""

from __future__ import annotations

import threading
import time
from concurrent.futures import wait
from dataclasses import replace

from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from dcnlar_ros.errors import InputError
from dcnlar_ros.node.inputs import Inputs
from dcnlar_ros.node.parameters import declare_settings
from dcnlar_ros.node.processor import Processor
from dcnlar_ros.node.publishers import Publishers
from dcnlar_ros.node.status import Status
from dcnlar_ros.node.synchroniser import pairer_for
from dcnlar_ros.settings import NODE_NAME

_LOOK_EVERY = 0.25  # seconds between looks at the graph
_SILENCE = 2.0  # seconds without depth before we say so


class CompletionNode(LifecycleNode):
    def __init__(self, stopping: threading.Event) -> None:
        """`stopping` cuts the wait for the networks short."""
        super().__init__(NODE_NAME)
        self._stopping = stopping
        try:
            self._settings = declare_settings(self)
        except InputError:
            self.destroy_node()
            raise
        self.add_on_set_parameters_callback(self._change_settings)
        self._status = Status(self)
        self._outputs = Publishers(self, self._settings.cloud_cell)
        self._processor: Processor | None = None  # while configured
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
            if self._stopping.is_set():
                return
            if self._refusal:
                raise self._refusal

    def stop(self) -> None:
        if self._inputs:
            self._inputs.close()
        if self._processor:
            self._processor.stop()
        self._inputs = self._processor = None

    def destroy_node(self) -> None:
        super().destroy_node()
        # rclpy leaves this to the garbage collector. It holds the DDS participant, and so a file in /dev/shm.
        self._state_machine.destroy_when_not_in_use()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            pairer_for(self._settings)
            self._processor, self._refusal = self._loaded_processor(), None
        except Exception as error:  # rclpy would swallow it
            return self._refuse(error)
        return super().on_configure(state)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self._processor
        try:
            self._inputs, self._refusal = Inputs(self, self._settings, self._status, self._processor.offer), None
        except Exception as error:
            return self._refuse(error)
        self._status.activated()
        device = self._processor.pipeline.completer.device
        self.get_logger().info(f"Ready: method {self._settings.method} on {device}")
        if device.type == "cuda" and self._settings.method != "sbi" and not self._settings.weights:
            self.get_logger().info("A GPU can also run the larger weights:=dcnlar-full.", once=True)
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

    def _loaded_processor(self) -> Processor:
        processor = Processor(self._settings, self._outputs, self._status)
        while not (processor.loading.done() or self._stopping.is_set()):
            wait([processor.loading], timeout=0.05)
        if error := InputError("It was told to stop.") if self._stopping.is_set() else processor.loading.exception():
            processor.stop()
            raise error
        return processor

    def _refuse(self, error: Exception) -> TransitionCallbackReturn:
        self._refusal = error if isinstance(error, InputError) else InputError(f"Please report this fault: {error!r}")
        return TransitionCallbackReturn.FAILURE

    def _change_settings(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {each.name: each.value for each in parameters if hasattr(self._settings, each.name)}
        try:
            self._settings = settings = replace(self._settings, **changes)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if self._processor:
            self._processor.pipeline.reconfigure(settings)
        if self._inputs:
            self._inputs.settings = settings
            self._inputs.refresh()
        return SetParametersResult(successful=True)

    def _report(self) -> None:
        processor, inputs = self._processor, self._inputs
        if self._refusal:
            self._status.failed(f"Cannot start. {self._refusal}")
        is_fault = False
        if not (processor and inputs):
            step = "activate" if processor else "configure"
            why_idle = f"The node is not active. Run `ros2 lifecycle set {self.get_fully_qualified_name()} {step}`."
        elif time.monotonic() - inputs.last_depth > _SILENCE:
            is_fault = True
            why_idle = (
                inputs.problem or f"No depth is arriving on {inputs.topic('depth')}. Check the camera and its driver."
            )
        elif not self._outputs.wanted():
            why_idle = f"No output has a subscriber. Subscribe to {self._outputs.example}, for example."
        elif processor.watchdog.is_in_long_first_step:
            why_idle = "The first frame of this size is under way."
        else:
            why_idle = ""
        facts = {"dropped": processor.dropped, "device": processor.pipeline.completer.device} if processor else {}
        self._status.report(why_idle, is_fault, facts)
