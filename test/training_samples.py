"""Data sets and commands for the tests of training."""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from samples import encode

from dcnlar_ros.synthetic.render import render
from dcnlar_ros.synthetic.scenes import random_scene

pytest.importorskip("torch", "2.9", reason="training needs torch 2.9 or later")
pytest.importorskip("h5py", reason="needs the `training` extra")

import h5py
from scipy.io import savemat

from training.train import main

ROOT = Path(__file__).parents[1]
VIEWS = [render(random_scene(np.random.default_rng(seed), 240, 320)) for seed in range(4)]
# It needs no scenes, and its steps and its validation are quick.
TINY = """
method: sbi
architecture: {stages: 2}
steps: 2
batches: [[2, 48, 48]]
mix: {paper: 1}
validation: [nyu500]
"""


def write_sets(root):
    """Each format, with VIEWS[0] to validate, VIEWS[1] and VIEWS[2] to train, and VIEWS[3] as its test set."""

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


def arguments_for(*arguments):
    return ["--device", "cpu", "--threads", "1", *map(str, arguments)]


def train(*arguments):
    main(arguments_for(*arguments), time.monotonic())


def launcher(processes):
    port = 20_000 + os.getpid() % 10_000
    torchrun = f"-m torch.distributed.run --nproc-per-node {processes} --master-addr 127.0.0.1 --master-port {port}"
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    return [sys.executable, *torchrun.split()] if processes > 1 else [sys.executable]


def recipe_file(path, text):
    path.write_text(text)
    return str(path)
