"""Trains a method. Run the same command again to resume: python -m training.train --data DIR"""

from __future__ import annotations

import argparse
import math
import os
import shlex
import signal
import sys
import threading
import time
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import cv2
import torch

from dcnlar_ros.cli.options import at_least
from dcnlar_ros.errors import InputError
from dcnlar_ros.models.config import preset_config
from dcnlar_ros.models.network import Network
from dcnlar_ros.models.weights import build_network, load_weights
from dcnlar_ros.params_file import read_params_file
from dcnlar_ros.runtime.device import DEVICES, choose_device
from dcnlar_ros.settings import Settings
from training import official
from training.adaptation import before_and_after, read_recording
from training.data import Corpus, read_our_layout
from training.examples import Examples
from training.parallel import RANK, WORLD, one_per_machine_first, process_group
from training.recipe import RECIPES, Recipe, load_recipe
from training.run import Run
from training.scenes import load_scenes
from training.validation import Validation


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m training.train", description=__doc__)
    add = parser.add_argument
    add("--recipe", default="dcnlar-lite", help=f"a YAML file, or one of: {', '.join(RECIPES)}")
    add("--data", type=Path, default=Path("../shared/data"), help="a data set, or for `adapt` a bag or a folder")
    add("--params-file", type=Path, help="the node's YAML, to choose a camera in a bag")
    add("--out", type=Path, help="the run's folder (default: runs/RECIPE)")
    add("--minutes", type=at_least(0.0), default=math.inf, help="pause after this long")
    add("--validate-every", type=at_least(1), default=5000, metavar="STEPS", help="and save a checkpoint")
    add("--scene-cache", type=Path, default=Path("runs/scenes"))
    add("--seed", type=at_least(0), default=0)
    add("--device", choices=DEVICES, default="auto")
    add("--threads", type=at_least(1), default=max((os.cpu_count() or 1) // WORLD, 1), help="for each process")
    add("--workers", type=at_least(0), default=0, help="processes that make batches; a GPU needs several")
    add("--bf16", action="store_true", help="mixed precision: faster on a GPU, and on a CPU with AVX-512 BF16")
    add = parser.add_argument_group("in place of the recipe's").add_argument
    add("--init", help="start from a weights file, or from the shipped ones of this name")
    add("--steps", type=at_least(1), help="the length of the whole run")
    add("--learning-rate", type=at_least(0.0), help="the peak rate")
    add("--scenes", type=at_least(1), help="how many generated scenes to train on")
    return parser.parse_args(arguments)


def read_corpus(data: Path, params_file: Path | None) -> Corpus:
    if (data / "nyu" / "train").is_dir():
        return read_our_layout(data)
    if data.suffix.lower() == ".mat":
        return official.read_nyu_labelled(data)
    if any(data.glob("train/*/*.h5")):
        return official.read_nyu_hdf5(data)
    if any(data.rglob("depth_bfx")):
        return official.read_sun(data)
    return read_recording(data, Settings(**read_params_file(params_file)) if params_file else Settings())


def start_from(recipe: Recipe) -> tuple[Network, list[str]]:
    """The model, and the commands that have shaped it so far."""
    if not recipe.init:
        try:
            return build_network(preset_config(recipe.method, recipe.preset, recipe.architecture)), []
        except (KeyError, TypeError) as error:
            raise InputError(f"The recipe names no known architecture ({error}). See docs/training.md.") from error
    network, metadata = load_weights(f"{recipe.method}-{recipe.preset}" if recipe.init == "shipped" else recipe.init)
    if (network.config.method, network.config.preset) != (recipe.method, recipe.preset):
        raise InputError(f"{recipe.init} holds {network.config.name}. Give a --recipe for that.")
    return network, [metadata.get("command", "")]


def train(options: argparse.Namespace, command: str, device: torch.device) -> None:
    given = {name: getattr(options, name) for name in ("init", "steps", "learning_rate", "scenes")}
    recipe = replace(load_recipe(options.recipe), **{name: value for name, value in given.items() if value})
    corpus = read_corpus(options.data, options.params_file)
    recipe = replace(recipe, steps=recipe.length(len(corpus.dense)))
    if recipe.method == "auto":
        has_colour = any(frame.has_colour is None or frame.has_colour.any() for frame in corpus.raw)
        recipe = replace(recipe, method="dcnlar" if has_colour else "sbi")
    examples = Examples(recipe, corpus, options.seed)
    print(f"Training {recipe.method}-{recipe.preset} on {len(corpus.dense)} dense and {len(corpus.raw)} raw frames")

    torch.manual_seed(options.seed)
    network, commands = start_from(recipe)
    run = Run(recipe, network, options.out or Path("runs", Path(options.recipe).stem), device, options.bf16)
    run.resume()
    run.progress.commands = list(dict.fromkeys([*commands, *run.progress.commands, command]))
    with one_per_machine_first():
        examples.scenes = load_scenes(options.scene_cache, recipe.scenes, corpus.dense, options.threads)
    validation = Validation(corpus, recipe) if RANK == 0 else None
    run.folder.mkdir(parents=True, exist_ok=True)
    if validation and recipe.init and not run.progress.step:  # only what beats the start is worth keeping
        run.validate(validation)

    deadline, interrupted = time.monotonic() + 60 * options.minutes, threading.Event()
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda *_: interrupted.set())

    def pause() -> bool:
        return interrupted.is_set() or time.monotonic() > deadline

    if not run.train(examples, validation, options.validate_every, options.workers, pause):
        print(f"Paused at step {run.progress.step}. Run the same command to go on.")
        return
    if validation and corpus.raw_test:
        print(before_and_after(corpus.raw_test, start_from(recipe)[0], load_weights(run.best_weights)[0]))
    print(f"Done. The best weights are in {run.best_weights}")


def main(arguments: list[str]) -> None:
    options = parse(arguments)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    torch.set_num_threads(options.threads)
    torch.set_flush_denormal(True)  # the weights of a sharp softmax underflow, which is slow
    cv2.setNumThreads(1)
    try:
        device = choose_device(options.device)
        with process_group(device), redirect_stdout(sys.stdout if RANK == 0 else None):
            train(options, shlex.join(["python", "-m", "training.train", *arguments]), device)
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
