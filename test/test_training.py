"""That training learns, in one process or several."""

import json
import os
import re
import subprocess
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import box_and_wall, camera_messages, write_bag
from training_samples import ROOT, VIEWS, arguments_for, launcher, recipe_file, train, write_sets

# isort: split
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dcnlar_ros import Completer
from dcnlar_ros.models.config import preset_config
from dcnlar_ros.models.weights import build_network, load_weights, save_weights
from training.calibration import completer_of, fit_platt
from training.checkpoint import load_checkpoint
from training.examples import ROUND, Examples
from training.optimiser import WARM_UP_STEPS, PaperAdam
from training.recipe import RECIPES, load_recipe
from training.run import Run
from training.scenes import load_scenes
from training.train import read_corpus, start_from


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_sets(tmp_path_factory.mktemp("training"))


def new_run(recipe, folder):
    torch.manual_seed(0)
    network = build_network(preset_config(recipe.method, recipe.preset, recipe.architecture))
    return Run(recipe, network, folder, torch.device("cpu"), bf16=False)


@pytest.mark.parametrize("processes", [1, 2])
def test_a_paused_run_ends_exactly_where_a_straight_one_does(root, tmp_path, processes, capfd):
    text = "base: dcnlar-lite\nstages: []\ninit: ''\nscenes: 1\nbatches: [[4, 96, 96]]\nvalidation: [nyu500, faults]"
    common = ["--recipe", recipe_file(tmp_path / "r.yaml", text), "--steps", 3]
    common += ["--data", root / "ours", "--scene-cache", root / "scenes"]

    def run(name, *arguments, processes=processes):
        arguments = [*common, "--out", tmp_path / name, *arguments]
        if processes == 1:
            train(*arguments)
        else:
            command = [*launcher(processes), "-m", "training.train", *arguments_for(*arguments)]
            subprocess.run(command, cwd=ROOT, check=True)
        return capfd.readouterr().out

    run("straight")
    assert "Paused at step 1" in run("paused", "--minutes", 0)
    assert run("paused").count("Resuming") == 1
    straight, paused = (load_checkpoint(tmp_path / name / "checkpoint.pt")["model"] for name in ("straight", "paused"))
    torch.testing.assert_close(paused, straight, rtol=0, atol=0)
    assert {"loss", "validation/mean"} <= set(EventAccumulator(str(tmp_path / "straight")).Reload().Tags()["scalars"])
    assert "at step 3 of 4" in run("paused", "--steps", 4, "--validate-every", 2, processes=1)


def test_a_run_starts_from_the_shipped_weights(root, tmp_path, capsys):
    recipe = recipe_file(tmp_path / "r.yaml", "base: sbi-lite\nstages: []\nbatches: [[2, 64, 64]]")
    data = ["--data", root / "ours", "--scenes", 1, "--scene-cache", root / "scenes"]
    train("--recipe", recipe, "--init", "sbi-lite", "--steps", 2, "--bf16", "--out", tmp_path, *data)
    _, metadata = load_weights(tmp_path / "best.safetensors")
    assert metadata["command"].startswith(load_weights("sbi-lite")[1]["command"] + "\n")
    figures, printed = json.loads(metadata["validation"]), capsys.readouterr().out
    assert figures["mean"] < 1
    assert all(f"{value:.4f}" in printed for value in figures.values())
    assert re.search(rf"\n  faults +error {figures['faults']:.4f} +trusted {figures['faults_trusted']:.4f}", printed)


def adapt(root, folder, *arguments):
    """To a bag of 20 frames."""
    bag = write_bag(folder / "bag", camera_messages(20, height=120, width=160))
    text = "base: adapt\nbatches: [[4, 48, 64]]\nvalidation: [hidden]"
    recipe = recipe_file(folder / "r.yaml", text)
    train("--recipe", recipe, "--data", bag, "--scene-cache", root / "scenes", "--out", folder, *arguments)


def test_adapting_lowers_the_error_on_held_back_frames(root, tmp_path, capsys):
    """From untrained weights, so that how much there is to learn does not depend on the shipped ones."""
    torch.manual_seed(0)
    save_weights(build_network(preset_config("dcnlar", "lite")), tmp_path / "start")
    adapt(root, tmp_path, "--init", tmp_path / "start", "--scenes", 1, "--steps", 24, "--learning-rate", 0.03)
    printed = capsys.readouterr().out
    assert "12 raw frames" in printed
    assert "4 held-back frames" in printed
    before, after = (float(re.search(rf"{name} +MAE (\S+)", printed)[1]) for name in ("before", "after"))
    assert after < 0.8 * before
    assert Completer(weights=tmp_path / "best.safetensors")(VIEWS[0].depth, VIEWS[0].rgb).method == "dcnlar"


def test_an_adaptation_fits_its_scenes_and_its_schedule_to_the_time(root, tmp_path, capsys, monkeypatch):
    """The clock runs by the work that is done, twenty times as fast, as on a slow machine."""
    monkeypatch.setattr(time, "monotonic", lambda: 20 * time.process_time())
    started = time.monotonic()
    adapt(root, tmp_path, "--minutes", 2)
    assert 60 < time.monotonic() - started < 120
    assert re.search(
        r"before +MAE.*after +MAE.*The time allowed \d+ of 3000 steps.*Done", capsys.readouterr().out, re.S
    )
    assert load_weights(tmp_path / "best.safetensors")[0].config.name == "dcnlar-lite"
    rates = EventAccumulator(str(tmp_path)).Reload().Scalars("learning rate")
    assert rates[-1].step > 1
    assert rates[-1].value < 1e-3 * load_recipe("adapt").learning_rate  # the schedule reached its end


SMALL_RUNS = {
    "dcnlar-lite": {"steps": 16, "learning_rate": 0.04},
    "sbi-lite": {"steps": 16, "learning_rate": 0.04},
    "paper": {
        "steps": 80,
        "learning_rate": 0.01,
        "architecture": {"stages": 2, "encoder_widths": [8, 16], "embedding": 2, "consistency_width": 8},
    },
}


@pytest.mark.parametrize("name", SMALL_RUNS)
def test_each_preset_learns_to_complete_a_frame_that_it_is_shown(root, tmp_path, name):
    recipe = replace(load_recipe(name), batches=[[1, 32, 48]], mix={"paper": 1}, **SMALL_RUNS[name])
    run = new_run(recipe, tmp_path)
    _, rgb, truth = box_and_wall(0, 32, 48)
    depth = np.zeros(truth.shape, "f4")
    depth[1::4, 1::5] = truth[1::4, 1::5]
    batch = Examples(recipe, read_corpus(root / "hdf5", None), 0)[0]._replace(
        depth=torch.tensor(depth)[None, None],
        rgb=torch.tensor(rgb).permute(2, 0, 1)[None].float(),
        truth=torch.tensor(truth.astype("f4"))[None, None],
    )

    def error():
        return np.abs(completer_of(run.network)(depth, rgb).depth - truth).mean()

    before = error()
    for step in range(recipe.steps):
        run.learn(batch, step, step)
    assert error() < 0.7 * before


@pytest.mark.parametrize(("stage", "share_left"), [(0, 0.4), (1, 0.9)], ids=["denoise", "inpaint"])
def test_sbis_paper_preset_learns_on_patches_that_it_has_not_seen(root, tmp_path, stage, share_left):
    recipe = load_recipe("sbi-paper").chain()[stage]
    recipe = replace(recipe, architecture={"encoder_widths": [8], "stages": 2}, batches=[[8, 24, 24]])
    run, corpus = new_run(replace(recipe, learning_rate=1e-2), tmp_path), read_corpus(root / "ours", None)
    examples = Examples(recipe, corpus, 0)
    examples.scenes = load_scenes(root / "scenes", 1, corpus.dense, workers=1)

    def loss():
        torch.manual_seed(0)
        return run.backward(examples[1000], 1).item()

    before = loss()
    run.network.zero_grad()
    for step in range(40):
        run.learn(examples[step], step, WARM_UP_STEPS + step)
    assert loss() < share_left * before


def test_a_colour_image_comes_again_a_round_later_with_other_holes(root):
    recipe = replace(load_recipe("dcnlar-full"), batches=[[40, 64, 80]], colour_reuse=2)
    corpus = read_corpus(root / "ours", None)
    examples = Examples(recipe, corpus, 0)
    examples.scenes = load_scenes(root / "scenes", 1, corpus.dense, workers=1)
    first, again, new = (examples[3 + rounds * ROUND] for rounds in range(3))
    assert (first.rgb * first.has_colour).equal(again.rgb * again.has_colour)
    assert ((first.depth > 0) != (again.depth > 0)).flatten(1).any(1).float().mean() > 0.5
    assert not first.rgb.equal(new.rgb)


def test_every_weight_of_full_learns(root, tmp_path, backbone_folder):
    recipe = replace(load_recipe("dcnlar-full").chain()[0], batches=[[2, 48, 64]], mix={"paper": 1})
    run = Run(recipe, start_from(recipe)[0], tmp_path, torch.device("cpu"), False)
    examples = Examples(recipe, read_corpus(root / "hdf5", None), 0)
    assert run.backward(examples[0], 1).isfinite()
    assert all(each.grad is not None and each.grad.any() for each in run.network.body.encoder.semantics.parameters())
    assert all(each.grad is not None for each in run.network.parameters())


GRADIENTS = """
import sys, torch
from pathlib import Path
from dcnlar_ros.models.config import preset_config
from dcnlar_ros.models.weights import build_network
from training import parallel, train
recipe, cpu = train.load_recipe(sys.argv[1]), torch.device("cpu")
with parallel.process_group(cpu):
    gradients = {}
    for preset in ("lite", "paper"):
        torch.manual_seed(0)
        small = {"encoder_widths": (8, 16)} if preset == "paper" else {}
        method = build_network(preset_config("dcnlar", preset, small))
        for each in method.parameters():
            each.data += 0.02 * torch.randn_like(each)  # or the layers that start at zero would hide the rest
        examples = train.Examples(recipe, train.read_corpus(Path(sys.argv[2]), None), 0)
        batch = examples[0]
        train.Run(recipe, method, Path(), cpu, False).backward(batch, len(batch.depth) / 3)
        gradients[preset] = torch.cat([each.grad.flatten() for each in method.parameters()])
    if parallel.RANK == 0:
        torch.save(gradients, sys.argv[3])
"""


def test_two_processes_give_the_gradients_of_one_also_through_batch_norm_and_for_an_odd_batch(root, tmp_path):
    recipe = recipe_file(tmp_path / "odd.yaml", "base: paper\nbatches: [[3, 64, 80]]")
    (tmp_path / "gradients.py").write_text(GRADIENTS)
    for processes in (1, 2):
        command = [*launcher(processes), tmp_path / "gradients.py", recipe, root / "hdf5", tmp_path / str(processes)]
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": path})
    one, two = (torch.load(tmp_path / name) for name in "12")
    for preset in ("lite", "paper"):
        assert (one[preset] - two[preset]).norm() < 1e-3 * one[preset].norm()


def test_the_papers_schedule():
    optimiser = PaperAdam(torch.nn.Linear(1, 1), 1e-3, steps=20 * 100)
    rates = [optimiser.rate(step) for step in (49, 99, 899, 900, 1499, 1500)]
    assert rates == pytest.approx([5e-4, 1e-3, 1e-3, 2e-4, 2e-4, 4e-5])


@pytest.mark.parametrize("name", [name for name in RECIPES if name.startswith("ablation")])
def test_each_ablation_takes_a_step_and_its_weights_load(root, tmp_path, name):
    recipe = replace(load_recipe(name), batches=[[2, 48, 64]])
    run = new_run(recipe, tmp_path)
    assert run.learn(Examples(recipe, read_corpus(root / "hdf5", None), 0)[0], 0, 0).isfinite()
    save_weights(run.network, tmp_path / "weights")
    assert vars(load_weights(tmp_path / "weights")[0].config).items() >= recipe.architecture.items()


def test_calibration_recovers_a_known_one():
    torch.manual_seed(0)
    logits = 3 * torch.randn(50_000)
    fitted = fit_platt(logits, torch.bernoulli(torch.sigmoid(0.5 * logits - 1)))
    torch.testing.assert_close(fitted, torch.tensor([0.5, -1]), atol=0.05, rtol=0)
