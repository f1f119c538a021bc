"""Trains a method. Run the same command again to resume: python -m training.train --data DIR"""

from __future__ import annotations

import argparse
import copy
import math
import os
import shlex
import sys
import threading
import time
from concurrent.futures.process import BrokenProcessPool
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import cv2
import torch

from dcnlar_ros.cli.options import at_least
from dcnlar_ros.completer import Completer
from dcnlar_ros.errors import InputError, shortage
from dcnlar_ros.models.config import preset_config
from dcnlar_ros.models.network import Network
from dcnlar_ros.models.weights import build_network, load_weights, reshaped
from dcnlar_ros.params_file import read_params_file
from dcnlar_ros.runtime.device import DEVICES, choose_device
from dcnlar_ros.settings import Settings
from training import STARTED, adaptation, official
from training.budget import READING, RENDERING, REPORTING, VALIDATING, Budget, Paused
from training.checkpoint import is_checkpoint, load_checkpoint, network_of
from training.data import Corpus, read_our_layout
from training.digest import digest_of
from training.examples import Examples
from training.parallel import RANK, WORLD, one_per_machine_first, process_group
from training.recipe import RECIPES, Recipe, load_recipe
from training.run import Run
from training.run_folder import Request, choose_folder
from training.scenes import load_scenes


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m training.train", description=__doc__)
    add = parser.add_argument
    add("--recipe", default="dcnlar-lite", help=f"a YAML file, or one of: {', '.join(RECIPES)}")
    add("--stage", type=at_least(1), default=1, help="start at this stage of the recipe, from the shipped weights")
    add("--data", type=Path, default=Path("../shared/data"), help="a data set, or for `adapt` a bag or a folder")
    add("--params-file", type=Path, help="the node's YAML, to choose a camera in a bag")
    add("--out", type=Path, help="the run's folder (default: runs/RECIPE, or the next free name)")
    add("--minutes", type=at_least(0.0), default=math.inf, help="the most for the command: `adapt` fits, others pause")
    add("--validate-every", type=at_least(1), default=5000, metavar="STEPS", help="and save a checkpoint")
    add("--scene-cache", type=Path, default=Path("runs/scenes"))
    add("--seed", type=at_least(0), default=0)
    add("--device", choices=DEVICES, default="auto")
    add("--threads", type=at_least(1), default=max((os.cpu_count() or 1) // WORLD, 1), help="for each process")
    add("--workers", type=at_least(0), default=0, help="processes that make batches; a GPU needs several")
    add("--bf16", action="store_true", help="mixed precision: faster on a GPU, and on a CPU with AVX-512 BF16")
    add = parser.add_argument_group("in place of the recipe's").add_argument
    add("--init", help="start from a weights file, a checkpoint, or the shipped weights of this name")
    add("--reshape", action="store_true", help="give those weights the recipe's shape, keeping the channels in common")
    add("--steps", type=at_least(1), help="the length of the whole run, or of each stage")
    add("--learning-rate", type=at_least(0.0), help="the peak rate")
    add("--scenes", type=at_least(1), help="how many generated scenes to train on")
    options = parser.parse_args(arguments)
    options.command = shlex.join(["python", "-m", "training.train", *arguments])
    return options


def read_corpus(data: Path, params_file: Path | None, most_frames: int = adaptation.MOST_FRAMES) -> Corpus:
    if (data / "nyu" / "train").is_dir():
        return read_our_layout(data)
    if data.suffix.lower() == ".mat":
        return official.read_nyu_labelled(data)
    if any(data.glob("train/*/*.h5")):
        return official.read_nyu_hdf5(data)
    if any(data.rglob("depth_bfx")):
        return official.read_sun(data)
    settings = Settings(**read_params_file(params_file)) if params_file else Settings()
    return adaptation.read_recording(data, settings, most_frames)


def read_in_time(data: Path, params_file: Path | None, seconds: float) -> tuple[Corpus, str]:
    """The corpus and its digest. A first sample of a recording names it, and shows how many frames the time allows."""
    started = time.monotonic()
    corpus = read_corpus(data, params_file, adaptation.FIRST_FRAMES)
    affordable = min(adaptation.FIRST_FRAMES * seconds / (time.monotonic() - started), adaptation.MOST_FRAMES)
    digest = digest_of(corpus)
    if corpus.raw_test and affordable > adaptation.FIRST_FRAMES:
        corpus = read_corpus(data, params_file, int(affordable))
    return corpus, digest


def start_from(recipe: Recipe) -> tuple[Network, list[str]]:
    """The model, and the commands that have shaped it so far."""
    try:
        config = preset_config(recipe.method, recipe.preset, recipe.architecture)
        if not recipe.init:
            return build_network(config), []
    except (KeyError, TypeError) as error:
        raise InputError(f"The recipe names no known architecture ({error}). See docs/training.md.") from error
    if is_checkpoint(path := Path(recipe.init).expanduser()):
        state = load_checkpoint(path)
        network, commands = network_of(state, path), state["progress"]["commands"]
    else:
        network, metadata = load_weights(config.name if recipe.init == "shipped" else recipe.init)
        commands = [metadata.get("command", "")]
    for name in ("method", *(() if recipe.reshape else ("preset", *recipe.architecture))):
        if (held := getattr(network.config, name)) != (wanted := getattr(config, name)):
            raise InputError(f"{recipe.init} has the {name} {held}, and the recipe {wanted}. Give a --recipe for it.")
    return reshaped(network, config) if recipe.reshape else network, commands


def train(options: argparse.Namespace, started: float, device: torch.device) -> None:
    """Each stage of the recipe, from the best weights of the one before."""
    replaceable = "reshape", "steps", "learning_rate", "scenes"
    given = {name: value for name in replaceable if (value := getattr(options, name))}
    stages = [replace(stage, **given) for stage in load_recipe(options.recipe).chain()]
    if options.stage > len(stages):
        raise InputError(f"The recipe has no stage {options.stage}. Give a --stage from 1 to {len(stages)}.")
    fits_time = stages[0].fits_time
    budget = Budget(options.minutes, started, cuts_short=not fits_time)
    with budget.enforced():
        seconds = READING * budget.seconds if fits_time else math.inf
        corpus, digest = read_in_time(options.data, options.params_file, seconds)
    has_colour = any(frame.has_colour is None or frame.has_colour.any() for frame in corpus.raw)

    out = options.out or Path("runs", Path(options.recipe).stem)
    init = options.init or (stages[0].init if options.stage == 1 else "shipped")
    for number, stage in list(enumerate(stages, 1))[options.stage - 1 :]:
        method = stage.method if stage.method != "auto" else "dcnlar" if has_colour else "sbi"
        recipe = replace(stage, init=init, method=method, steps=stage.length(len(corpus.dense)))
        folder = out / f"stage{number}" if len(stages) > 1 else out
        seed = options.seed + number - 1  # or each stage would start on the batches of the one before
        init = str(train_stage(recipe, corpus, digest, seed, folder, options, budget, device))
    print(f"Done. The best weights are in {init}")


def train_stage(
    recipe: Recipe,
    corpus: Corpus,
    digest: str,
    seed: int,
    folder: Path,
    options: argparse.Namespace,
    budget: Budget,
    device: torch.device,
) -> Path:
    """Returns the path of its best weights."""
    examples = Examples(recipe, corpus, seed)
    print(f"Training {recipe.method}-{recipe.preset} on {len(corpus.dense)} dense and {len(corpus.raw)} raw frames")
    torch.manual_seed(seed)
    start, commands = start_from(recipe)
    request = Request(recipe, start, digest, seed, options.init)
    folder = choose_folder(folder, request, may_rename=folder != options.out)
    run = Run(recipe, copy.deepcopy(start), folder, device, options.bf16)
    run.open(request.key(), [*commands, options.command])

    if not run.is_finished:
        seconds = RENDERING * budget.seconds if recipe.fits_time else budget.left
        with one_per_machine_first():
            examples.scenes = load_scenes(options.scene_cache, recipe.scenes, corpus.dense, options.threads, seconds)
        with budget.enforced():
            if len(examples.scenes) < recipe.scenes and not recipe.fits_time:
                raise Paused
            seconds = VALIDATING * budget.seconds if recipe.fits_time else math.inf
            validation = adaptation.validation_within(seconds, corpus, recipe, run.network) if RANK == 0 else None
        run.train(examples, validation, options.validate_every, options.workers, budget)
    if RANK == 0 and corpus.raw_test:
        seconds = min(REPORTING * budget.seconds, budget.left)
        print(adaptation.before_and_after(corpus.raw_test, start, load_weights(run.best_weights)[0], seconds))
    if not run.is_finished:
        print(f"The time allowed {run.progress.step} of {recipe.steps} steps. The same command adds more.")
    return run.best_weights


def main(arguments: list[str], started: float) -> None:
    options = parse(arguments)
    torch.set_num_threads(options.threads)
    cv2.setNumThreads(1)
    try:
        device = choose_device(options.device)
        if device.type == "cuda" and WORLD == 1:
            device = Completer(device=options.device, runtime="torch").device  # which checks the GPU
        with process_group(device), redirect_stdout(sys.stdout if RANK == 0 else None):
            try:
                train(options, started, device)
            except Paused as pause:
                print(pause)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if isinstance(error, BrokenProcessPool) or "is killed by signal" in str(error):
            sys.exit("error: A worker was killed, as when memory runs out. Give fewer --workers or --threads.")
        if lacking := shortage(error):
            sys.exit(f"error: {lacking} The same command then goes on from the last checkpoint.")
        if isinstance(error, (InputError, OSError)):
            sys.exit(f"error: {error}")
        raise


def _report_unless_shortage(failure: threading.ExceptHookArgs) -> None:
    """TensorBoard's thread hands its error on to the main one, which reports it."""
    if not shortage(failure.exc_value):
        threading.__excepthook__(failure)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    threading.excepthook = _report_unless_shortage
    torch.set_flush_denormal(True)  # the weights of a sharp softmax underflow, which is slow
    main(sys.argv[1:], STARTED)
