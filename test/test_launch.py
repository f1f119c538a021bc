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


def test_the_launch_file_starts_the_built_node_with_its_arguments_and_respawns_it(tmp_path):
    build = [sys.executable, "-m", "colcon", "build", "--paths", Path(__file__).resolve().parents[1]]
    subprocess.run(build, cwd=tmp_path, check=True)
    launch = (
        "source install/setup.bash && exec ros2 launch dcnlar_ros completion.launch.py method:=sbi trust_threshold:=0"
        " use_sim_time:=true autostart:=true"
    )
    with running(
        ["bash", "-c", f'cd "$WORKSPACE" && {launch}'], tmp_path, os.environ | {"WORKSPACE": str(tmp_path)}
    ) as rig:
        rig.listen("depth_trusted")
        answer = rig.received["depth_trusted"][rig.complete()]
        np.testing.assert_allclose(decode_depth(answer), Completer("sbi")(box_and_wall()[0]).depth, atol=1)
        assert float(rig.figure("age (ms)") or -1) < 0  # simulated time stands at 0
        os.kill(int(re.search(r"started with pid \[(\d+)", rig.log)[1]), signal.SIGKILL)
        rig.wait(lambda: rig.log.count("Ready") == 2)
        rig.complete()
    assert "finished cleanly" in rig.log
