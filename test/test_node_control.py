"""The node's life cycle, its parameters, and what it does when inference lets it down."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from samples import PERIOD, box_and_wall

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from live import FAULTY_NODE, NODE, running
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock

from dcnlar_ros.messages.encodings import decode_depth
from dcnlar_ros.messages.topics import REALSENSE
from dcnlar_ros.messages.types import SECOND, Header
from dcnlar_ros.node import watchdog

DEPTH = box_and_wall()[0]


def faulty(fault, *arguments):
    return [sys.executable, "-c", FAULTY_NODE.format(fault), "--ros-args", *arguments]


def test_a_manager_can_take_it_through_its_life_cycle(tmp_path):
    with running([*NODE, "--ros-args", "-p", "autostart:=false"], tmp_path) as rig:

        def change(label):
            assert rig.call(ChangeState, "change_state", transition=Transition(label=label)).success
            return rig.call(GetState, "get_state").current_state.label

        rig.listen("depth")
        rig.wait(lambda: "lifecycle set /depth_completion configure" in rig.log, rig.send)
        rig.node.create_client(ChangeState, "/depth_completion/change_state").call_async(
            ChangeState.Request(transition=Transition(id=Transition.TRANSITION_DEACTIVATE))  # not allowed here
        )
        for _ in range(2):
            assert (change("configure"), change("activate")) == ("inactive", "active")
            rig.complete()
            assert change("deactivate") == "inactive"
            assert not rig.received["depth"].keys() & [rig.send() for _ in range(8)]
            assert change("cleanup") == "unconfigured"
        assert change("shutdown") == "finalized"


def test_the_method_and_the_threshold_change_while_it_runs_and_bad_values_are_refused(tmp_path):
    with running(NODE, tmp_path) as rig:

        def set_to(name, value):
            parameter = Parameter(name, value=value).to_parameter_msg()
            return rig.call(SetParameters, "set_parameters", parameters=[parameter]).results[0]

        rig.listen("depth_trusted")
        rig.connect()
        for threshold, holes in ((0, 0), (1.0, np.count_nonzero(DEPTH == 0))):
            assert set_to("trust_threshold", threshold).successful
            assert np.count_nonzero(decode_depth(rig.received["depth_trusted"][rig.complete()]) == 0) == holes
        for method, expected, listeners in (("sbi", "sbi", 0), ("auto", "dcnlar", 1)):
            assert set_to("method", method).successful
            rig.wait(lambda expected=expected: rig.figure("method") == expected, rig.send)
            assert rig.publishers[REALSENSE.colour].get_subscription_count() == listeners
        assert "Choose one of" in set_to("method", "best").reason
        refused = [("trust_threshold", 1.5), ("trust_threshold", 2), ("trust_threshold", "high"), ("threads", 2)]
        assert not any(set_to(*each).successful for each in refused)
        (about,) = rig.call(DescribeParameters, "describe_parameters", names=["trust_threshold"]).descriptors
        assert about.description
        assert (about.floating_point_range[0].from_value, about.floating_point_range[0].to_value) == (0, 1)


def test_age_follows_simulated_time(tmp_path):
    with running([*NODE, "--ros-args", "-p", "use_sim_time:=true"], tmp_path) as rig:
        clock, tick = rig.node.create_publisher(Clock, "/clock", 10), Clock()

        def send():
            now = Header.at(rig.send() + PERIOD + 5 * SECOND, "").stamp
            tick.clock.sec, tick.clock.nanosec = now.sec, now.nanosec
            clock.publish(tick)

        rig.listen("depth")
        rig.wait(lambda: 4900 < float(rig.figure("age (ms)") or 0) < 5500, send)


def test_slow_inference_drops_frames_and_its_output_stays_young_and_dense(tmp_path):
    with running(faulty("time.sleep(0.2)", "-p", "inference_timeout:=0.1"), tmp_path) as rig:
        rig.listen("depth")
        rig.connect()
        behind = [(rig.send() - max(rig.received["depth"])) // PERIOD for _ in range(90)]
        assert max(behind) < 25  # a queue would be 75 frames long by now
        assert int(rig.figure("dropped")) > 30
        assert all(decode_depth(each).all() for each in rig.received["depth"].values())  # slow is not hung


@pytest.mark.parametrize(
    ("fault", "error", "timeout"),
    [
        ("raise MemoryError", "MemoryError", 10.0),  # or a busy machine passes the frame through before it can fail
        ("time.sleep(3)", "hangs", 0.3),
    ],
)
def test_when_inference_fails_or_hangs_measured_depth_passes_through_until_it_recovers(tmp_path, fault, error, timeout):
    once = f"if frame.depth[0, 0] == 7: {fault}"
    with running(faulty(once, "-p", f"inference_timeout:={timeout}"), tmp_path) as rig:
        rig.listen("depth", "confidence")
        rig.connect()
        poison = DEPTH.copy()
        poison[0, 0] = 7
        stamp = rig.complete(poison)
        np.testing.assert_array_equal(decode_depth(rig.received["depth"][stamp]), poison)
        assert bytes(rig.received["confidence"][stamp].data) == (255 * (poison > 0)).astype("u1").tobytes()
        rig.wait(lambda: any(each.level == each.ERROR and error in each.message for each in rig.statuses), rig.send)
        rig.wait(lambda: decode_depth(rig.received["depth"][rig.complete()]).all())
        assert list(rig.received["depth"]) == sorted(rig.received["depth"])


def test_a_step_is_overdue_only_if_it_takes_far_longer_than_the_last_of_its_kind(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(watchdog, "time", SimpleNamespace(monotonic=lambda: clock.now))
    dog = watchdog.Watchdog(timeout=1.0)

    def overdue_after(kind, seconds, did_infer=True):
        dog.start(kind)
        clock.now += seconds
        is_overdue = dog.is_overdue
        dog.stop(did_infer)
        return is_overdue

    assert [overdue_after("fast", each) for each in (9, 0.02, 0.9, 0.02, 1.1)] == [False] * 4 + [True]
    assert not overdue_after("slow", 20)
    assert not overdue_after("slow", 0.001, did_infer=False)  # as with a covered lens
    assert [overdue_after("slow", each) for each in (25, 80)] == [False, True]
    assert overdue_after("new", 61)


ENDLESS_COMPILE = """
import time
from dcnlar_ros.node.__main__ import main
from dcnlar_ros.runtime import openvino_program

def cached(key, make, cached=openvino_program.cached):
    if make.func is openvino_program.in_child_process:
        print("compiling", flush=True)
        time.sleep(999)
    return cached(key, make)

openvino_program.cached = cached
from dcnlar_ros import Completer
Completer.prepare = lambda *_: None  # the start waits for the usual frame
main()
"""


def test_frames_of_new_sizes_and_types_are_completed_while_it_compiles(tmp_path):
    pytest.importorskip("dcnlar_ros.runtime.openvino_program", reason="needs OpenVINO")
    frames = [(box_and_wall(0, 200, 200)[0], "16UC1"), (box_and_wall(0, 200, 240)[0] / np.float32(1000), "32FC1")]
    with running([sys.executable, "-c", ENDLESS_COMPILE, "--ros-args", "-p", "method:=sbi"], tmp_path) as rig:
        rig.listen("depth")
        rig.wait(lambda: "compiling" in rig.log and rig.received["depth"], lambda: rig.send(*frames[0]))
        for frame in frames * 3:
            stamp = rig.send(*frame)
            rig.wait(lambda stamp=stamp: stamp in rig.received["depth"])
            assert (decode_depth(rig.received["depth"][stamp]) > 0).all()
    assert rig.seconds_to_stop < 2


BUSY = "import torch; print('busy', flush=True); [torch.ones(999, 999) @ torch.ones(999, 999) for _ in range(9999)]"
SLOW_IMPORT = """
import sys, time
from dcnlar_ros.node.__main__ import main

class Slow:
    def find_spec(name, *_):
        if name == "torch":
            print("busy", flush=True)
            time.sleep(99)

sys.meta_path.insert(0, Slow)
main()
"""
MOMENTS = {
    "importing": SLOW_IMPORT,
    "compiling": FAULTY_NODE.format(BUSY).replace("Completer.complete =", "Completer.prepare ="),
    "inferring": FAULTY_NODE.format(BUSY),
}


@pytest.mark.parametrize("moment", MOMENTS)
def test_ctrl_c_ends_it_within_two_seconds_at_any_moment(tmp_path, moment):
    with running([sys.executable, "-c", MOMENTS[moment]], tmp_path) as rig:
        rig.listen("depth")
        rig.wait(lambda: "busy" in rig.log, rig.send)
    assert rig.seconds_to_stop < 2
    assert not rig.complaints


@pytest.mark.parametrize("policy", ["approximate", "exact"])
def test_message_filters_pairs_also_after_a_loop_and_depth_outlives_colour(tmp_path, policy):
    pytest.importorskip("message_filters", reason="needs message_filters, which only a ROS install has")
    with running([*NODE, "--ros-args", "-p", f"sync_policy:={policy}"], tmp_path) as rig:
        rig.listen("depth")
        rig.connect()
        rig.wait(lambda: rig.figure("method") == "sbi", lambda: rig.send(colour=False))
        rig.stamps = iter(range(SECOND, 99 * SECOND, PERIOD))
        rig.connect()
        assert rig.figure("method") == "dcnlar"
