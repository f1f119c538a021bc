"""The node as a process of its own, on real rclpy and real DDS."""

import os
import re
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from samples import PERIOD, box_and_wall, camera_messages, image, read_bag, read_image, write_bag, write_folder

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")

from live import DCNLAR, NODE, running
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data

from dcnlar_ros import Completer
from dcnlar_ros.messages.encodings import decode_depth
from dcnlar_ros.messages.topics import REALSENSE
from dcnlar_ros.messages.types import SECOND, Header, stamp_of

DEPTH, RGB, _ = box_and_wall()


@pytest.fixture
def rig(tmp_path):
    with running(NODE, tmp_path) as rig:
        yield rig


def test_with_no_arguments_it_serves_a_realsense_and_replay_gives_the_same_pixels(rig, dcnlar, tmp_path):
    rig.listen()
    messages = list(camera_messages(4, height=480, width=640))
    rig.wait(lambda: rig.received["points"], lambda: (rig.publish(*messages[0][::2]), rig.send()))
    rig.connect()
    for topic, _, message in messages:
        rig.publish(topic, message)
        if topic == REALSENSE.depth:
            stamp = stamp_of(message)
            rig.wait(lambda stamp=stamp: all(stamp in each for each in rig.received.values()))

    dcnlar("complete", write_bag(tmp_path / "in", messages), "-o", tmp_path / "out", "--clean")
    for name in ("depth", "depth_trusted", "confidence", "depth_clean", "points_clean"):
        replayed = read_bag(tmp_path / "out", f"/depth_completion/{name}")
        assert len(replayed) == 4
        for message in replayed:
            live = rig.received[name][stamp_of(message)]
            assert (live.height, live.header.frame_id) == (message.height, "optical")
            assert name == "points_clean" or live.encoding == message.encoding
            assert bytes(live.data) == bytes(message.data)
    last = SECOND + 3 * PERIOD
    assert rig.received["camera_info"][last].k[0] == 50
    assert (rig.received["preview"][last].width, rig.received["preview"][last].encoding) == (3 * 640, "rgb8")


def test_it_survives_bad_frames_and_follows_each_encoding(rig):
    rig.listen("depth")
    rig.connect()
    good = image(DEPTH, "16UC1")
    bad = {
        "truncated": replace(good, data=good.data[:99]),
        "encoding 'yuv422'": replace(good, encoding="yuv422"),
        "1 to 8192": replace(good, width=2**30, height=2**30),
    }
    for cause, message in bad.items():
        rig.wait(
            lambda cause=cause: cause in rig.log, lambda m=message: (rig.publish(REALSENSE.depth, m), rig.spin(0.05))
        )
        assert rig.log.count(cause) == 1
    for _ in range(10):  # so that colour flows again
        rig.send()
    for encoding, depth in {"mono16": DEPTH, "32FC1": (DEPTH / 1000).astype("f4")}.items():
        answer = rig.received["depth"][rig.complete(depth, encoding)]
        assert answer.encoding == encoding
        np.testing.assert_allclose(decode_depth(answer), Completer()(depth, RGB).depth, rtol=1e-3)

    covered = np.zeros_like(DEPTH)
    assert not decode_depth(rig.received["depth"][rig.complete(covered)]).any()
    rig.wait(lambda: any("fewer than 50" in each.message for each in rig.statuses), lambda: rig.send(covered))


def test_depth_keeps_coming_when_colour_stops_and_returns(rig):
    rig.listen("depth")
    rig.connect()
    for colour in (True, False, True):
        rig.wait(
            lambda c=colour: rig.figure("method") == ("dcnlar" if c else "sbi"), lambda c=colour: rig.send(colour=c)
        )
        if not colour:
            rig.wait(lambda: "No colour is arriving" in rig.log, lambda: rig.send(colour=False))
        last = rig.send(colour=colour)
        rig.wait(lambda last=last: last in rig.received["depth"])
        expected = Completer()(DEPTH, RGB if colour else None).depth
        np.testing.assert_allclose(decode_depth(rig.received["depth"][last]), expected, atol=1)
    assert rig.log.count("No colour is arriving") == 1


def test_depth_waits_for_its_own_colour_as_long_as_it_may_and_never_takes_an_earlier_one(tmp_path):
    with running([*NODE, "--ros-args", "-p", "max_color_wait:=1.0"], tmp_path) as rig:
        rig.listen("preview")
        rig.connect()
        for comes in (True, False):
            rig.send()
            stamp = rig.send(colour=False)
            rig.spin(0.2)
            assert stamp not in rig.received["preview"]
            if comes:
                rig.publish(REALSENSE.colour, image(np.full_like(RGB, 7), "rgb8", stamp))
            rig.wait(lambda stamp=stamp: stamp in rig.received["preview"])
            assert list(rig.received["preview"][stamp].data[:3]) == [7 if comes else 0] * 3


def test_a_healthy_start_logs_no_warning_and_a_mostly_unknown_view_does(tmp_path):
    def with_hole(share):
        return np.where(np.arange(64) < share * 64, 0, box_and_wall()[2]).astype("u2")

    def send(depth):
        rig.publish(*next(camera_messages(1))[::2])
        rig.send(depth)

    with running([*NODE, "--ros-args", "-p", "max_color_wait:=1.0"], tmp_path) as rig:  # however busy the machine is
        rig.wait(lambda: "No depth camera is found" in rig.log)
        rig.listen("depth", "points")
        rig.wait(lambda: sum(each.message == "Completing" for each in rig.statuses) > 3, lambda: send(with_hole(0.3)))
        assert not rig.complaints
        rig.wait(lambda: "of the view is unknown" in rig.statuses[-1].message, lambda: send(with_hole(0.8)))
        assert rig.statuses[-1].level == rig.statuses[-1].WARN
        assert 0.5 < float(rig.figure("share unknown")) < 0.85


def test_sbi_hears_a_best_effort_camera_with_a_latched_calibration_and_leaves_colour_alone(tmp_path):
    with running([*NODE, "--ros-args", "-p", "method:=sbi", "-p", "trust_treshold:=0.5"], tmp_path) as rig:
        rig.qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        rig.publish(*next(camera_messages(1))[::2])
        rig.qos = qos_profile_sensor_data
        rig.wait(lambda: "No depth camera is found" in rig.log)
        assert "Did you mean trust_threshold?" in rig.complaints[0]
        rig.wait(lambda: any("No output has a subscriber" in each.message for each in rig.statuses), rig.send)
        rig.listen("depth", "camera_info")
        rig.wait(lambda: any(info.k[0] == 50 for info in rig.received["camera_info"].values()), rig.send)
        answer = rig.received["depth"][rig.complete()]
        np.testing.assert_allclose(decode_depth(answer), Completer("sbi")(DEPTH).depth, atol=1)
        assert rig.publishers[REALSENSE.colour].get_subscription_count() == 0


@pytest.mark.parametrize("form", ["folder", "bag"])
def test_play_feeds_the_node(rig, tmp_path, form):
    source = write_folder(tmp_path / "in") if form == "folder" else write_bag(tmp_path / "in", camera_messages(3))
    rig.listen("depth")
    with subprocess.Popen([*DCNLAR, "play", source, "--loop", "--rate", "0.5"]) as player:
        try:
            rig.wait(lambda: len(rig.received["depth"]) == 3)
        finally:
            player.terminate()
    assert player.returncode == 0
    dense = decode_depth(rig.received["depth"][SECOND])
    assert dense.all()
    np.testing.assert_array_equal(dense[DEPTH > 0], DEPTH[DEPTH > 0])


def test_play_can_stamp_frames_with_the_present(rig, tmp_path):
    messages = list(camera_messages(3))
    messages[0][2].header = Header.at(0, "")
    rig.listen("depth")
    with subprocess.Popen([*DCNLAR, "play", write_bag(tmp_path / "in", messages), "--loop", "--restamp"]) as player:
        try:
            rig.wait(lambda: rig.received["depth"])
        finally:
            player.terminate()
    assert time.time_ns() - 60 * SECOND < max(rig.received["depth"]) <= time.time_ns()


@pytest.mark.parametrize(
    ("parameter", "message"),
    [
        ("weights:=none.safetensors", "no such file"),
        ("method:=best", "Choose one of"),
        ("depth_topic:=a//b", "not a valid"),
    ],
)
def test_a_bad_parameter_gets_one_message(parameter, message):
    result = subprocess.run([*NODE, "--ros-args", "-p", parameter], capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert message in line


@pytest.mark.parametrize("module", ["rclpy", "numpy", "torch"])
def test_without_a_dependency_it_names_the_interpreter_and_the_remedy(module):
    program = f"import sys; sys.modules[{module!r}] = None; from dcnlar_ros.node.__main__ import main; main()"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert module in line
    assert f"{sys.executable} -m pip install" in line


def test_the_node_shares_enough_memory_for_large_frames_and_leaves_none_behind(tmp_path):
    if os.environ.get("RMW_IMPLEMENTATION", "rmw_fastrtps_cpp") != "rmw_fastrtps_cpp":
        pytest.skip("the profile is for Fast DDS")
    with running(NODE, tmp_path) as rig:
        rig.listen("depth")
        rig.complete()
        shared = re.findall(r"/dev/shm/fast\w+$", Path(f"/proc/{rig.pid}/maps").read_text(), re.MULTILINE)
        large = [Path(name) for name in set(shared) if Path(name).stat().st_size >= 32 << 20]
        assert len(large) == 2  # the node's, and the rig's
    assert not any(each.exists() for each in large)


def test_the_demo(tmp_path):
    printed = subprocess.run(
        [*DCNLAR, "demo", "--frames", "20"], cwd=tmp_path, check=True, capture_output=True, text=True
    )
    assert "over DDS" in printed.stdout
    assert "median latency" in printed.stdout
    assert read_image(tmp_path / "dcnlar_demo.png").shape == (960, 1280, 3)
