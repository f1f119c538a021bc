"""colcon build, then ros2 launch."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from samples import box_and_wall

# Not `launch`: our own launch/ folder imports under that name.
pytest.importorskip("launch_ros", reason="needs launch_ros, which only a ROS install has")
pytest.importorskip("colcon_ros", reason="needs colcon")

from live import running

from dcnlar_ros import Completer
from dcnlar_ros.messages.encodings import decode_depth

BRINGUP = """
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, LogInfo
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.substitutions import FindPackageShare

def generate_launch_description():
    ours = PythonLaunchDescriptionSource([FindPackageShare("dcnlar_ros"), "/launch/completion.launch.py"])
    actions = [IncludeLaunchDescription(ours, launch_arguments={"method": "sbi", "trust_threshold": "0"}.items())]
    for name in ("params_file", "autostart", "namespace"):  # as Nav2 declares them
        actions.append(DeclareLaunchArgument(name, default_value="own"))
        actions.append(LogInfo(msg=[name, "=", LaunchConfiguration(name)]))
    return LaunchDescription(actions)
"""


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    workspace = tmp_path_factory.mktemp("workspace")
    build = [sys.executable, "-m", "colcon", "build", "--paths", Path(__file__).resolve().parents[1]]
    subprocess.run(build, cwd=workspace, check=True)
    return ["bash", "-c", 'cd "$0" && source install/setup.bash && exec ros2 launch "$@"', workspace]


@pytest.mark.parametrize(
    ("argument", "message"),
    [("method:=best", "Choose one of"), ("params_file:=none", "error: .*none"), ("threads:=x", "threads is")],
)
def test_a_wrong_parameter_ends_the_launch_with_its_message(launch, argument, message):
    command = [*launch, "dcnlar_ros", "completion.launch.py", argument, "trust_treshold:=1"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert re.search(message, result.stdout)
    assert "Did you mean trust_threshold?" in result.stdout
    assert result.stdout.count("started with pid") <= 1


def test_included_in_a_bringup_it_takes_its_arguments_leaks_none_and_respawns(launch, tmp_path):
    (tmp_path / "bringup.launch.py").write_text(BRINGUP)
    with running([*launch, tmp_path / "bringup.launch.py", "use_sim_time:=True"], tmp_path) as rig:
        rig.listen("depth_trusted")
        answer = rig.received["depth_trusted"][rig.complete()]
        np.testing.assert_allclose(decode_depth(answer), Completer("sbi")(box_and_wall()[0]).depth, atol=1)
        assert float(rig.figure("age (ms)") or -1) < 0  # simulated time stands at 0
        os.kill(int(re.search(r"started with pid \[(\d+)", rig.log)[1]), signal.SIGKILL)
        rig.wait(lambda: rig.log.count("Ready") == 2)
        rig.complete()
    assert "finished cleanly" in rig.log
    assert re.findall(r"(\w+)=own", rig.log) == ["params_file", "autostart", "namespace"]
