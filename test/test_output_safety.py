"""Nothing of the user's is ever lost."""

import errno
import os
import shutil
import signal
import sqlite3
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from samples import box_and_wall, camera_messages, read_image, snapshot, write_bag, write_files, write_folder

from dcnlar_ros.pipeline import Pipeline

DEPTH, RGB, _ = box_and_wall()


def names(folder="."):
    return sorted(each.name for each in Path(folder).iterdir())


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / "frames", 2)
    write_bag(tmp_path / "bag", camera_messages(2))


@pytest.fixture
def during_the_run(monkeypatch):
    def arrange(action):
        step, pending = Pipeline.step, [action]
        monkeypatch.setattr(Pipeline, "step", lambda *given: (pending and pending.pop()(), step(*given))[1])

    return arrange


@pytest.mark.parametrize(
    "command",
    [
        "eval bag --report bag/",
        "eval bag --json bag/metadata.yaml",
        "eval bag/metadata.yaml --json bag/bag.mcap",
        "eval bag/bag.mcap --json bag/metadata.yaml",
        "eval frames --json frames/depth/0.png",
        "eval frames --json frames/notes.txt",
        "eval frames --report .",
        "eval frames --json alias/depth/../notes.txt",
        "eval frames --json hard.png",
        "eval frames --json colours/0.png",
        "eval frames --params-file p.yaml --json p.yaml",
        "eval frames --weights p.yaml --json p.yaml",
        "eval frames/depth/0.png --truth frames/depth/1.png --json frames/depth/1.png",
        "eval frames --json same --report alias/../same",
        "complete frames -o frames",
        "complete frames -o alias",
        "complete frames -o .",
        "complete alias -o frames/depth",
        "complete frames -o frames/new",
        "complete frames -o colours",
        "complete frames -o colours/new",
        "complete frames -o p.yaml",
        "complete bag/bag.mcap -o bag/bag",
        "complete frames/depth/0.png -o alias/depth/0.png",
        "complete frames/depth/0.png --rgb frames/rgb/0.png -o new.png --preview colours/0.png",
        "complete frames/depth/0.png -o empty.png",
        "complete frames/depth/0.png -o pipe.png",
        "complete frames/depth/0.png -o loop.png",
    ],
)
def test_not_even_force_touches_an_input_or_another_kind_of_thing(dcnlar, tmp_path, command):
    write_files(tmp_path, {"frames/notes.txt": "mine", "p.yaml": "/**: {ros__parameters: {method: sbi}}"})
    Path("frames/rgb").rename("colours")
    for link, target in {"frames/rgb": "../colours", "alias": "frames", "loop.png": "loop.png"}.items():
        Path(link).symlink_to(target)
    os.link("frames/depth/1.png", "hard.png")
    os.mkfifo("pipe.png")
    Path("empty.png").mkdir()
    before = snapshot(tmp_path)
    assert " Choose another " in dcnlar(*command.split(), "--force", status=1).replace("Give each", "Choose another")
    assert snapshot(tmp_path) == before


def test_export_keeps_its_weights(dcnlar):
    pytest.importorskip("onnxscript", reason="needs onnxscript")
    weights = shutil.copy(next(Path(__file__).parents[1].glob("dcnlar_ros/**/sbi-lite.safetensors")), ".")
    assert "overlaps" in dcnlar("export", "--weights", weights, "-o", weights, "--force", status=1)


def test_reports_may_lie_beside_the_frames_and_be_renewed(dcnlar):
    command = ["eval", "frames", "--json", "frames/scores.json", "--report", "frames/report.html"]
    dcnlar(*command)
    assert "--force" in dcnlar(*command, status=1)
    dcnlar(*command, "--force", "--seed", 7)
    assert '"seed": 7' in Path("frames/scores.json").read_text()


def test_force_replaces_an_earlier_output_of_any_input(dcnlar, tmp_path):
    write_files(tmp_path, {"other/a.depth.png": DEPTH, "other/a.color.jpg": RGB, "frames/notes.txt": "copied"})
    for source in ("bag", "bag", "other", "frames", "frames"):
        dcnlar("complete", source, "-o", "out", "--force")
    assert names("out") == ["confidence", "depth", "depth_trusted", "notes.txt", "rgb"]
    assert "--force" in dcnlar("complete", "frames", "-o", "out", status=1)


@pytest.mark.parametrize(
    ("source", "mine"),
    [("bag", "notes.txt"), ("bag", "run_0.mcap")]
    + [
        ("frames", name)
        for name in ("notes.txt", "rgb/holiday.png", "depth/9.png", "confidence/plot.png", "truth/0.png")
    ],
)
def test_force_spares_an_output_that_the_user_has_added_to(dcnlar, tmp_path, source, mine):
    dcnlar("complete", source, "-o", "out")
    before = snapshot(write_files(tmp_path / "out", {mine: "mine"}))
    assert f"such as {Path(mine).parts[0]}" in dcnlar("complete", source, "-o", "out", "--force", status=1)
    assert snapshot(tmp_path / "out") == before


@pytest.mark.parametrize("source", ["bag", "frames"])
def test_force_spares_what_only_looks_like_an_output(dcnlar, tmp_path, source):
    write_files(tmp_path, {"project/metadata.yaml": "title: mine", "named/depth_trusted/0.png": "mine"})
    write_bag(tmp_path / "recorded", camera_messages(1))
    write_folder(tmp_path / "captured", 2)
    Path("skeleton/empty").mkdir(parents=True)
    before = snapshot(tmp_path)
    for folder in ("skeleton", "project", "named", "recorded", "captured"):
        assert "other things" in dcnlar("complete", source, "-o", folder, "--force", status=1)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("command", "mine"),
    [
        ("complete bag -o out", "out/mine.txt"),
        ("complete frames -o out --force", "out/mine.txt"),
        ("complete frames/depth/0.png -o out.png --trusted other.png", "out.png"),
        ("eval frames --json out.json --report out.html", "out.json"),
    ],
)
def test_what_appears_during_the_run_stays(dcnlar, tmp_path, during_the_run, command, mine):
    during_the_run(lambda: write_files(tmp_path, {mine: "mine"}))
    dcnlar(*command.split(), status=1)
    assert Path(mine).read_text() == "mine"
    assert names() == ["bag", "frames", Path(mine).parts[0]]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_draft_and_the_old_output(dcnlar, tmp_path, during_the_run, number):
    dcnlar("complete", "bag", "-o", "out")
    before, previous = snapshot(tmp_path), signal.signal(number, lambda *_: None)  # pytest may run under nohup
    try:
        for command in ("complete bag -o out --force", "complete frames -o new/out", "eval frames --json a.json"):
            during_the_run(lambda: os.kill(os.getpid(), number))
            dcnlar(*command.split(), status=130)
    finally:
        signal.signal(number, previous)
    assert snapshot(tmp_path) == before


def test_an_interruption_while_replacing_puts_the_old_output_back(dcnlar, tmp_path, monkeypatch):
    dcnlar("complete", "frames", "-o", "out")
    before = snapshot(tmp_path)
    monkeypatch.setattr(Path, "replace", lambda *_: signal.raise_signal(signal.SIGTERM))
    dcnlar("complete", "frames", "-o", "out", "--force", "--method", "sbi", status=130)
    assert snapshot(tmp_path) == before


def raising(error):
    def fail(*_):
        raise error

    return fail


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: np.empty(2**60, "u1"), "too little memory"),
        (lambda: torch.empty(2**60, dtype=torch.uint8), "too little memory"),
        (lambda: cv2.resize(DEPTH, (2**30, 2**30)), "too little memory"),
        (raising(sqlite3.OperationalError("database or disk is full")), "disk is full"),
        (raising(sqlite3.OperationalError("disk I/O error")), "Free some space"),
        (raising(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))), "disk is full"),
    ],
)
def test_a_shortage_is_one_line(dcnlar, during_the_run, action, message):
    during_the_run(action)
    (line,) = dcnlar("complete", "bag", "-o", "out", status=1).splitlines()
    assert message in line
    assert names() == ["bag", "frames"]


@pytest.mark.parametrize(
    ("error", "message"), [(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), "TMPDIR"), (MemoryError(), "memory")]
)
def test_a_shortage_while_unpacking_is_no_damage(dcnlar, tmp_path, monkeypatch, error, message):
    bag = write_bag(tmp_path / "packed", camera_messages(1), "sqlite3", "file")
    monkeypatch.setattr(shutil, "copyfileobj", raising(error))
    printed = dcnlar("eval", bag, status=1)
    assert message in printed
    assert "damaged" not in printed


def test_a_completed_folder_has_what_was_linked(dcnlar, tmp_path):
    Path("frames/rgb").rename("colours")
    Path("frames/empty").mkdir()
    for link, target in {"rgb": "../colours", "up": "..", "gone": "nowhere"}.items():
        Path("frames", link).symlink_to(target)
    printed = dcnlar("complete", "frames", "-o", "out")
    assert snapshot(tmp_path / "out/rgb") == snapshot(tmp_path / "colours")
    assert Path("out/empty").is_dir()
    assert "(2): gone, up." in printed


def test_frames_whose_paths_end_alike_each_get_their_files(dcnlar, tmp_path):
    files = {name: box_and_wall(index)[0] for index, name in enumerate(["a/0.png", "b/0.png", "b/0.tif"])}
    index = "".join(f"{time}.0 {name}\n" for time, name in enumerate(files))
    dcnlar("complete", write_files(tmp_path / "in", files | {"depth.txt": index}), "-o", "out")
    for name, depth in files.items():
        np.testing.assert_array_equal(read_image(Path(f"out/confidence/{name}.png")) == 255, depth > 0)
        np.testing.assert_array_equal(read_image(Path("out/depth_trusted", name))[depth > 0], depth[depth > 0])


def test_the_input_may_be_the_working_folder(dcnlar, tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path / "flat", {"0.depth.png": DEPTH, "0.color.png": RGB}))
    for _ in range(2):
        assert "(1 dcnlar)" in dcnlar("complete", ".", "-o", "../out", "--force")
    assert names("../out/confidence") == ["0.depth.png"]


def test_estimates_never_become_readings(dcnlar):
    dcnlar("complete", "frames", "-o", "out")
    for source in ("out", "out/depth", "out/depth_trusted", "out/depth/0.png"):
        assert "already completed" in dcnlar("complete", source, "-o", "again.png", status=1)
    assert "already completed" in dcnlar("eval", "out")


def test_what_is_left_unfilled_is_named_and_kept(dcnlar, tmp_path):
    odd = {"depth/2.png": "damaged", "depth/3.png": 0 * DEPTH, "depth/4.bin": "unknown", "confidence/0.png": "theirs"}
    write_files(tmp_path / "frames", odd)
    printed = dcnlar("complete", "frames", "-o", "out")
    assert "Left unfilled (3): depth/2.png, depth/3.png, depth/4.bin." in printed
    assert Path("out/depth/2.png").read_text() == "damaged"
    assert "confidence_original" in printed
    assert Path("out/confidence_original/0.png").read_text() == "theirs"
