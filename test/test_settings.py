import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from dcnlar_ros import InputError
from dcnlar_ros.params_file import read_params_file
from dcnlar_ros.settings import Settings

CONFIG = Path(__file__).parents[1] / "config" / "completion.yaml"


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_the_shipped_file_holds_every_default_however_it_is_saved(tmp_path, encoding, newline):
    (tmp_path / "p.yaml").write_text(CONFIG.read_text(), encoding, newline=newline)
    assert read_params_file(tmp_path / "p.yaml") == asdict(Settings())


def test_the_nodes_own_section_wins_and_other_nodes_are_ignored(tmp_path):
    (tmp_path / "p.yaml").write_text(
        "robot: {depth_completion: {ros__parameters: {method: sbi, depth_scale: 1e-4}}}\n"
        "/**: {ros__parameters: {method: dcnlar, threads: 1, use_sim_time: true}}\n"
        "planner: {ros__parameters: {threads: 9}}\n"
    )
    assert read_params_file(tmp_path / "p.yaml") == {"method": "sbi", "depth_scale": 1e-4, "threads": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("method: sbi", "sets nothing"),
        ("a: [", "Cannot read"),
        ("/**: {ros__parameters: {threads: many}}", "Give a number"),
    ],
)
def test_unusable_files_are_explained(tmp_path, text, message):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_params_file(tmp_path / "p.yaml")


@pytest.mark.parametrize(
    "theirs",
    [
        "/**: {ros__parameters: {thread: 4, weight: 0.5, methods: [a, b], cameras: 2}}",
        "/**: {ros__parameters: {camera: {fps: 30}, device: {port: 1}}}",
        "/lidar/**: {ros__parameters: {device: /dev/ttyUSB0, threads: 3}}",
        "amcl: {ros__parameters: {method: beam}}",
        "---\namcl: {ros__parameters: {alpha1: 0.2}}",
    ],
)
@pytest.mark.parametrize("node", ["", "/**", "/robot/**", "/robot/depth_completion"])
def test_what_belongs_to_other_tools_changes_nothing(tmp_path, node, theirs):
    (tmp_path / "p.yaml").write_text(f"{node}: {{ros__parameters: {{method: sbi}}}}\n" * bool(node) + theirs)
    assert read_params_file(tmp_path / "p.yaml") == ({"method": "sbi"} if node else {})


@pytest.mark.parametrize(
    ("name", "meant"), [("trust_treshold", "trust_threshold"), ("colour_topic", "color_topic"), ("Method", "method")]
)
def test_a_misspelt_parameter_brings_one_warning(tmp_path, caplog, name, meant):
    (tmp_path / "p.yaml").write_text(f"/**: {{ros__parameters: {{{name}: 1, use_sim_time: true, camera_name: a}}}}")
    assert read_params_file(tmp_path / "p.yaml") == {}
    (warning,) = caplog.messages
    assert f"{name} is ignored" in warning
    assert f"Did you mean {meant}?" in warning


def test_the_launch_file_can_read_the_settings_without_the_nodes_dependencies():
    program = "import sys; sys.modules.update(cv2=None, torch=None); import dcnlar_ros.params_file"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("bad", [{"method": "x"}, {"threads": 0}, {"threads": 1.5}, {"trust_threshold": float("nan")}])
def test_bad_values_are_refused(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Settings(**bad)


def test_choices_ignore_letter_case():
    assert Settings(method="SBI", device="CPU") == Settings(method="sbi", device="cpu")
