import json
import os
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from samples import camera_messages, encode, write_bag

from dcnlar_ros import Completer, InputError
from dcnlar_ros.models.config import preset_config
from dcnlar_ros.models.weights import build_network, load_weights, save_weights
from dcnlar_ros.synthetic.render import render
from dcnlar_ros.synthetic.scenes import random_scene

pytest.importorskip("torch", "2.9", reason="training needs torch 2.9 or later")
pytest.importorskip("h5py", reason="needs the `training` extra")

import h5py
from scipy.io import savemat
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from training.calibration import fit_platt
from training.checkpoint import load_checkpoint, save_checkpoint
from training.examples import Examples
from training.optimiser import PaperAdam
from training.recipe import RECIPES, load_recipe
from training.run import Run
from training.train import read_corpus

ROOT = Path(__file__).parents[1]
VIEWS = [render(random_scene(np.random.default_rng(seed), 240, 320)) for seed in range(4)]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Each format, with VIEWS[0] to validate, VIEWS[1] and VIEWS[2] to train, and VIEWS[3] as its test set."""
    root = tmp_path_factory.mktemp("training")

    def write(name, pixels):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(encode(Path(name).suffix, pixels))

    for view, (folder, depth) in zip(VIEWS, [("nyu/train", "truth"), ("nyu/val", "truth"), ("sensors", "depth")]):
        write(f"ours/{folder}/rgb/sr300_0.jpg", view.rgb[..., ::-1])
        write(f"ours/{folder}/{depth}/sr300_0.png", (1000 * view.depth).astype("u2"))
    large = [[each.repeat(2, 0).repeat(2, 1) for each in view[:2]] for view in VIEWS]
    for index, (rgb, metres) in enumerate(large):
        path = root / "hdf5" / ("val/official" if index == 3 else f"train/room_000{index}a") / "00001.h5"
        path.parent.mkdir(parents=True)
        with h5py.File(path, "w") as file:
            file["rgb"], file["depth"] = rgb.transpose(2, 0, 1), metres
        millimetres = np.rint(1000 * metres).astype("u2")
        write(f"sun/SUNRGBD/kv1/b3dodata/img_{index}/depth_bfx/a.png", (millimetres << 3) | (millimetres >> 13))
        write(f"sun/SUNRGBD/kv1/b3dodata/img_{index}/image/a.jpg", rgb[..., ::-1])
    with h5py.File(root / "labeled.mat", "w", userblock_size=512) as file:
        file["images"], file["depths"] = (np.stack([each.T for each in images]) for images in zip(*large))
    savemat(root / "splits.mat", {"trainNdxs": [[1], [2], [3]], "testNdxs": [[4]]})
    listed = np.array([[f"/n/fs/sun3d/data/SUNRGBD/kv1/b3dodata/img_{index}/" for index in range(3)]], object)
    savemat(root / "sun" / "allsplit.mat", {"alltrain": listed})
    return root


@pytest.fixture(scope="module")
def train(root):
    def run(*arguments, processes=1):
        common = [
            "--data",
            root / "ours",
            "--scenes",
            1,
            "--scene-cache",
            root / "scenes",
            "--device",
            "cpu",
            "--threads",
            1,
        ]
        command = [*launcher(processes), "-m", "training.train", *map(str, [*common, *arguments])]
        return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout

    return run


def launcher(processes):
    port = 20_000 + os.getpid() % 10_000
    torchrun = f"-m torch.distributed.run --nproc-per-node {processes} --master-addr 127.0.0.1 --master-port {port}"
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    return [sys.executable, *torchrun.split()] if processes > 1 else [sys.executable]


def recipe_file(path, text):
    path.write_text(text)
    return str(path)


@pytest.mark.parametrize("processes", [1, 2])
def test_a_paused_run_ends_exactly_where_a_straight_one_does(train, tmp_path, processes):
    def run(name, *arguments):
        return train("--steps", 4, "--out", tmp_path / name, *arguments, processes=processes)

    run("straight")
    assert "Paused at step 1" in run("paused", "--minutes", 0)
    assert run("paused").count("Resuming") == 1
    straight, paused = (load_checkpoint(tmp_path / name / "checkpoint.pt")["model"] for name in ("straight", "paused"))
    torch.testing.assert_close(paused, straight, rtol=0, atol=0)
    assert {"loss", "validation/mean"} <= set(EventAccumulator(str(tmp_path / "straight")).Reload().Tags()["scalars"])


def test_a_run_starts_from_the_shipped_weights(train, tmp_path):
    train("--recipe", "sbi-lite", "--init", "sbi-lite", "--steps", 2, "--bf16", "--out", tmp_path)
    _, metadata = load_weights(tmp_path / "best.safetensors")
    assert metadata["command"].startswith(load_weights("sbi-lite")[1]["command"] + "\n")
    assert json.loads(metadata["validation"])["mean"] < 1


def test_adapting_to_a_bag_gives_weights_and_reports_on_held_back_frames(train, tmp_path):
    bag = write_bag(tmp_path / "bag", camera_messages(20, height=240, width=320))
    printed = train("--recipe", "adapt", "--data", bag, "--steps", 12, "--learning-rate", 3e-3, "--out", tmp_path)
    assert "12 raw frames" in printed
    assert "4 held-back frames" in printed
    before, after = (float(re.search(rf"{name} +MAE (\S+)", printed)[1]) for name in ("before", "after"))
    assert after <= before
    adapted, shipped = (load_weights(each)[0] for each in (tmp_path / "best.safetensors", "dcnlar-lite"))
    assert not adapted.calibration.equal(shipped.calibration)
    assert Completer(weights=tmp_path / "best.safetensors")(VIEWS[0].depth, VIEWS[0].rgb).method == "dcnlar"


@pytest.mark.parametrize("name", ["hdf5", "labeled.mat", "sun"])
def test_an_official_set_is_read_right_and_its_test_frames_never(root, name):
    corpus = read_corpus(root / name, None)
    assert (len(corpus.dense_validation), len(corpus.dense)) == (1, 2)
    for frame, view in zip([*corpus.dense_validation, *corpus.dense], VIEWS):
        np.testing.assert_allclose(frame.depth, 1000 * view.depth, atol=0.51)
        assert cv2.absdiff(frame.rgb, view.rgb).mean() < 2


def test_suns_own_samples_decode_to_room_sized_depths(data):
    corpus = read_corpus(data / "sun" / "original", None)
    assert all(500 < np.median(frames[0].depth) < 6000 for frames in (corpus.dense, corpus.dense_validation))


def test_the_paper_preset_learns_from_each_official_format(root, tmp_path):
    text = "base: paper\nsteps: 20\nlearning_rate: 1e-5\nbatches: [[2, 40, 48]]\narchitecture: {stages: 2}"
    recipe = load_recipe(recipe_file(tmp_path / "small.yaml", text))
    torch.manual_seed(0)
    run = Run(
        recipe,
        build_network(preset_config(recipe.method, recipe.preset, recipe.architecture)),
        tmp_path,
        torch.device("cpu"),
        False,
    )
    for name in ("hdf5", "labeled.mat", "sun"):
        batch, losses = Examples(recipe, read_corpus(root / name, None), seed=len(name))[0], []
        for step in range(3):
            losses.append(run.backward(batch, step).item())
            run.optimiser.step(step)
        assert losses[-1] < losses[0], name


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
        train.Run(recipe, method, Path(), cpu, False).backward(examples[0], 0)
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
    recipe = load_recipe(name)
    run = Run(
        recipe,
        build_network(preset_config(recipe.method, recipe.preset, recipe.architecture)),
        tmp_path,
        torch.device("cpu"),
        False,
    )
    assert run.backward(Examples(recipe, read_corpus(root / "hdf5", None), 0)[0], 0).isfinite()
    run.optimiser.step(0)
    save_weights(run.network, tmp_path / "weights")
    assert vars(load_weights(tmp_path / "weights")[0].config).items() >= recipe.architecture.items()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base: paper\nstep: 3", "key is 'step'"),
        ("steps: many", "of the type int"),
        ("steps: 3", "lacks"),
        ("[", "Cannot read"),
        ("base: r.yaml", "own base"),
    ],
)
def test_unusable_recipes_are_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_recipe(recipe_file(tmp_path / "r.yaml", text))


def test_a_checkpoint_survives_being_killed_while_it_is_written(tmp_path):
    path = tmp_path / "checkpoint.pt"
    save_checkpoint(path, step=1)
    code = """
import os, sys, pathlib, torch
from training.checkpoint import save_checkpoint
torch.save = lambda state, file: (file.write(b"half"), file.flush(), os.kill(os.getpid(), 9))
save_checkpoint(pathlib.Path(sys.argv[1]), step=2)
"""
    assert subprocess.run([sys.executable, "-c", code, path], cwd=ROOT).returncode == -9
    assert load_checkpoint(path)["step"] == 1


def test_calibration_recovers_a_known_one():
    torch.manual_seed(0)
    logits = 3 * torch.randn(50_000)
    fitted = fit_platt(logits, torch.bernoulli(torch.sigmoid(0.5 * logits - 1)))
    torch.testing.assert_close(fitted, torch.tensor([0.5, -1]), atol=0.05, rtol=0)
