import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from samples import encode

from dcnlar_ros.methods.weights import load_weights
from dcnlar_ros.synthetic.render import render
from dcnlar_ros.synthetic.scenes import random_scene
from training.checkpoint import load_checkpoint
from training.validation import fit_platt

pytestmark = pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="training needs torch 2.9 or later")


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    root = tmp_path_factory.mktemp("training")
    for seed, (folder, depth) in enumerate([("nyu/train", "truth"), ("nyu/val", "truth"), ("sensors", "depth")]):
        view = render(random_scene(np.random.default_rng(seed), 240, 320))
        for name, pixels in (("rgb/sr300_0.jpg", view.rgb), (f"{depth}/sr300_0.png", (1000 * view.depth).astype("u2"))):
            path = root / folder / name
            path.parent.mkdir(parents=True)
            path.write_bytes(encode(path.suffix, pixels))

    def run(*arguments):
        common = ["--data", root, "--scenes", 1, "--scene-cache", root / "scenes", "--device", "cpu", "--threads", 1]
        command = [sys.executable, "-m", "training.train", *map(str, [*common, *arguments])]
        return subprocess.run(
            command, cwd=Path(__file__).parents[1], check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    return run


def test_a_paused_run_ends_exactly_where_a_straight_one_does(train, tmp_path):
    train("--steps", 4, "--out", tmp_path / "straight")
    assert "Paused at step 1" in train("--steps", 4, "--out", tmp_path / "paused", "--minutes", 0)
    assert "Resuming" in train("--steps", 4, "--out", tmp_path / "paused")
    straight, paused = (load_checkpoint(tmp_path / name / "checkpoint.pt")["model"] for name in ("straight", "paused"))
    torch.testing.assert_close(paused, straight, rtol=0, atol=0)


def test_a_run_starts_from_the_shipped_weights(train, tmp_path):
    train("--recipe", "sbi-lite", "--init", "sbi-lite", "--steps", 2, "--out", tmp_path)
    _, metadata = load_weights(tmp_path / "best.safetensors")
    assert metadata["command"].startswith(load_weights("sbi-lite")[1]["command"] + "\n")
    assert json.loads(metadata["validation"])["mean"] < 1


def test_calibration_recovers_a_known_one():
    torch.manual_seed(0)
    logits = 3 * torch.randn(50_000)
    fitted = fit_platt(logits, torch.bernoulli(torch.sigmoid(0.5 * logits - 1)))
    torch.testing.assert_close(fitted, torch.tensor([0.5, -1]), atol=0.05, rtol=0)
