from dataclasses import asdict
from pathlib import Path

import pytest

from dcnlar_ros import InputError
from dcnlar_ros.settings import Settings, read_params_file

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
        ("/**: {ros__parameters: {metod: sbi}}", "mean method"),
    ],
)
def test_unusable_files_are_explained(tmp_path, text, message):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_params_file(tmp_path / "p.yaml")


@pytest.mark.parametrize("bad", [{"method": "x"}, {"threads": 0}, {"threads": 1.5}, {"trust_threshold": float("nan")}])
def test_bad_values_are_refused(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Settings(**bad)


def test_choices_ignore_letter_case():
    assert Settings(method="SBI", device="CPU") == Settings(method="sbi", device="cpu")
