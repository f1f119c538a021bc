"""A run's folder: what resumes, what does not, and what survives."""

import errno
import shutil
import subprocess
import sys
import time

import pytest
import torch
from training_samples import ROOT, TINY, recipe_file, write_sets
from training_samples import train as train_with

# isort: split
from dcnlar_ros import InputError
from dcnlar_ros.models.weights import load_weights
from training.checkpoint import load_checkpoint, network_of
from training.recipe import load_recipe
from training.run import Run
from training.validation import Validation


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_sets(tmp_path_factory.mktemp("sets"))


@pytest.fixture
def train(root, tmp_path, monkeypatch, capsys):
    """In `tmp_path`, with more lines for the recipe. Returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, recipe=""):
        train_with("--recipe", recipe_file(tmp_path / "tiny.yaml", TINY + recipe), "--data", root / "ours", *arguments)
        return capsys.readouterr().out

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_another_request_gets_a_run_of_its_own_and_leaves_the_first_whole(train, root, tmp_path):
    train()
    first = contents(tmp_path / "runs/tiny")
    others = {
        "data": ["--data", root / "hdf5"],
        "seed": ["--seed", 1],
        "learning_rate": ["--learning-rate", 1e-4],
        "starting weights": ["--init", "runs/tiny/best.safetensors"],
    }
    for number, (difference, arguments) in enumerate(others.items(), 2):
        with pytest.raises(SystemExit, match=f"differs in its {difference}. Give another --out"):
            train(*arguments, "--out", "runs/tiny")
        printed = train(*arguments, "--steps", 1)
        assert "Resuming" not in printed
        assert f"are in runs/tiny-{number}/best.safetensors" in printed
    assert "Resuming runs/tiny-3 at step 1" in train("--seed", 1)
    assert "Resuming runs/tiny at step 2" in train()
    assert contents(tmp_path / "runs/tiny") == first


def test_weights_without_their_checkpoint_are_not_replaced(train, tmp_path):
    train("--out", "run")
    (tmp_path / "run/checkpoint.pt").unlink()
    with pytest.raises(SystemExit, match="holds weights with no checkpoint"):
        train("--out", "run")


def test_a_run_that_is_shortened_ends_with_validated_weights(train, tmp_path):
    train("--steps", 9, "--minutes", 0)
    assert "validation at step 1" in train("--steps", 1)
    assert load_weights(tmp_path / "runs/tiny/best.safetensors")[1]["step"] == "1"


def test_the_time_limit_cuts_a_validation_short_and_the_next_command_makes_it_up(train, monkeypatch):
    train("--steps", 1)  # which also warms everything up
    with monkeypatch.context() as patch:
        patch.setattr(Validation, "calibrate", lambda *_: time.sleep(60))
        started = time.monotonic()
        assert "Done" not in train("--minutes", 0.05)
        assert time.monotonic() - started < 10
    assert "validation at step 2" in train()


def test_each_stage_starts_from_the_best_weights_of_the_one_before(train, tmp_path):
    stages = "architecture: {}\nstages: [{steps: 1}, {learning_rate: 1e-9}]"
    assert "are in runs/tiny/stage2/best.safetensors" in train(recipe=stages)
    first, second = (load_checkpoint(tmp_path / f"runs/tiny/stage{each}/checkpoint.pt") for each in (1, 2))
    assert (first["progress"]["step"], second["progress"]["step"]) == (1, 2)
    weights = [name for name in first["model"] if name.endswith("weight")]
    torch.testing.assert_close(*([state["model"][name] for name in weights] for state in (first, second)))
    assert "loss" not in train(recipe=stages)

    assert "stage1" not in train("--stage", 2, "--out", "later", recipe=stages)
    later = load_checkpoint(tmp_path / "later/stage2/checkpoint.pt")["model"]
    shipped = load_weights("sbi-lite")[0].state_dict()
    torch.testing.assert_close(
        *([tensors[name] for name in shipped if name.endswith("weight")] for tensors in (later, shipped))
    )


def write_format_1(folder):
    """As the first release wrote it, for a small network of random weights. Returns those."""
    folder.mkdir(parents=True)
    torch.manual_seed(0)
    model = {"calibration": torch.tensor([1.0, 0.0])}
    for index, (outputs, inputs) in {0: (64, 2), **dict.fromkeys(range(2, 17, 3), (64, 64)), 17: (1, 64)}.items():
        model[f"prior.denoiser.noise.{index}.weight"] = 0.01 * torch.randn(outputs, inputs, 3, 3)
        if index in (0, 17):
            model[f"prior.denoiser.noise.{index}.bias"] = torch.zeros(outputs)
        else:
            norm = torch.nn.BatchNorm2d(64).state_dict()
            model |= {f"prior.denoiser.noise.{index + 1}.{name}": tensor for name, tensor in norm.items()}
    progress = {"step": 7, "best": 0.5, "commands": ["python -m training.train --recipe old"]}
    kind = ["sbi", "paper", {}, "muon", "denoising"]
    state = {"format_version": 1, "kind": kind, "model": model, "optimiser": [], "progress": progress}
    torch.save(state, folder / "checkpoint.pt")
    (folder / "best.safetensors").write_bytes(b"the old best")
    return model


@pytest.mark.parametrize("arguments", [["--out", "old"], ["--init", "old/checkpoint.pt", "--out", "new"]])
def test_a_checkpoint_of_format_1_serves_as_starting_weights(train, tmp_path, monkeypatch, arguments):
    old, files = write_format_1(tmp_path / "old"), contents(tmp_path / "old")
    monkeypatch.setattr(Validation, "calibrate", lambda *_: {"mean": 1.0})  # this preset takes long over a frame
    recipe, out = "preset: paper\narchitecture: {}\nloss: denoising", tmp_path / arguments[-1]
    train(*arguments, recipe=recipe)
    best, metadata = load_weights(out / "best.safetensors")
    assert best.state_dict()["body.denoiser.noise.0.weight"].equal(old["prior.denoiser.noise.0.weight"])
    assert metadata["command"].startswith("python -m training.train --recipe old\n")
    assert contents(tmp_path / ("old/format-1" if out.name == "old" else "old")) == files
    assert load_checkpoint(out / "checkpoint.pt")["format_version"] == 2
    assert "Resuming" in train(*arguments, recipe=recipe)


def test_a_checkpoint_of_format_1_for_another_network_is_left_alone(train, tmp_path):
    write_format_1(tmp_path / "runs/tiny")
    assert "are in runs/tiny-2/" in train()


def test_a_checkpoint_serves_as_starting_weights_if_the_recipe_has_its_architecture(train, tmp_path):
    train("--out", "first")
    path = shutil.copy(tmp_path / "first/checkpoint.pt", tmp_path / "a copy")
    train("--init", path, "--out", "second", "--learning-rate", 1e-9)
    states = [load_checkpoint(each) for each in (path, tmp_path / "second/checkpoint.pt")]
    torch.testing.assert_close(*([*network_of(state, path).parameters()] for state in states))
    with pytest.raises(SystemExit, match="has the stages 2, and the recipe 6"):
        train("--init", path, recipe="architecture: {stages: 6}")


def test_a_damaged_checkpoint_is_one_message_whose_remedy_works(train, tmp_path):
    train("--out", "run")
    path = tmp_path / "run/checkpoint.pt"
    whole, state = path.read_bytes(), torch.load(path)
    flipped = bytes(byte ^ 1 for byte in whole[len(whole) // 2 :][:4096])
    for damage in (
        lambda: path.write_bytes(b""),
        lambda: path.write_bytes(whole[: len(whole) // 2]),
        lambda: path.write_bytes(whole[: len(whole) // 2] + flipped + whole[len(whole) // 2 + 4096 :]),
        lambda: torch.save({"format_version": 2}, path),
        lambda: torch.save(state | {"model": {}}, path),
        lambda: torch.save(state | {"progress": {"other": 1}}, path),
    ):
        damage()
        with pytest.raises(SystemExit, match=r"^error: The checkpoint \S+ is damaged"):
            train("--out", "run")
    assert "Done" in train("--init", "run/best.safetensors", "--out", "next")


def test_a_full_disk_and_too_little_memory_are_one_message_and_lose_nothing(train, tmp_path, monkeypatch):
    def save_half(state, file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    train("--steps", 1)
    for owner, name, failing, message in (
        (torch, "save", save_half, "The disk is full"),
        (Run, "backward", lambda *_: torch.empty(1 << 60, dtype=torch.uint8), "There is too little memory"),
    ):
        with monkeypatch.context() as patch, pytest.raises(SystemExit, match=f"^error: {message}"):
            patch.setattr(owner, name, failing)
            train()
    assert not list(tmp_path.rglob("*.part"))
    assert "Resuming runs/tiny at step 1" in train()


def test_a_checkpoint_survives_being_killed_while_it_is_written(tmp_path):
    (tmp_path / "checkpoint.pt").write_bytes(b"the last one")
    code = """
import os, sys, pathlib, torch
from training.checkpoint import save_checkpoint
torch.save = lambda state, file: (file.write(b"half"), file.flush(), os.kill(os.getpid(), 9))
save_checkpoint(pathlib.Path(sys.argv[1]), step=2)
"""
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "checkpoint.pt"], cwd=ROOT).returncode == -9
    assert (tmp_path / "checkpoint.pt").read_bytes() == b"the last one"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base: paper\nstep: 3", "key is 'step'"),
        ("steps: many", "of the type int"),
        ("steps: 3", "lacks"),
        ("[", "Cannot read"),
        ("base: r.yaml", "own base"),
        ("base: paper\nstages: [{step: 3}]", "key is 'step'"),
        ("base: paper\nstages: [3]", "each stage"),
        ("base: adapt\nstages: [{}, {}]", "cannot fit the time"),
    ],
)
def test_unusable_recipes_are_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_recipe(recipe_file(tmp_path / "r.yaml", text))
