"""Trains a method. Run the same command again to resume: python -m training.train --data DIR"""

from __future__ import annotations

import argparse
import json
import math
import os
import shlex
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

import cv2
import torch

from dcnlar_ros.completer import Completer
from dcnlar_ros.errors import InputError
from dcnlar_ros.methods.method import Method
from dcnlar_ros.methods.weights import METHODS, load_weights, save_weights
from dcnlar_ros.runtime.device import DEVICES, choose_device
from training.checkpoint import load_checkpoint, save_checkpoint
from training.data import read_masks, read_nyu
from training.examples import Batch, Examples
from training.losses import LOSSES
from training.optimiser import Optimiser
from training.recipes import RECIPES, Recipe
from training.scenes import load_scenes
from training.validation import Validation

REPORT_EVERY = 250


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m training.train", description=__doc__)
    add = parser.add_argument
    add("--recipe", choices=RECIPES, default="dcnlar-lite")
    add("--data", type=Path, default=Path("../shared/data"), help="holds nyu/, sensors/ and masks/")
    add("--out", type=Path, help="the run's folder (default: runs/RECIPE)")
    add("--init", help="start from a weights file, or from the shipped ones of this name")
    add("--steps", type=int, help="the length of the whole run (default: the recipe's)")
    add("--learning-rate", type=float, help="the peak rate (default: the recipe's)")
    add("--minutes", type=float, default=math.inf, help="pause after this long")
    add("--validate-every", type=int, default=5000, metavar="STEPS")
    add("--scenes", type=int, default=2400, help="how many generated scenes to train on")
    add("--scene-cache", type=Path, default=Path("runs/scenes"))
    add("--seed", type=int, default=0)
    add("--device", choices=DEVICES, default="auto")
    add("--threads", type=int, default=os.cpu_count(), help="CPU threads for torch and for rendering")
    add("--workers", type=int, default=0, help="processes that make batches; a GPU needs several")
    add("--bf16", action="store_true", help="faster on a GPU, and on a CPU with AVX-512 BF16")
    return parser.parse_args(arguments)


def start_from(recipe: Recipe, init: str | None) -> tuple[Method, list[str]]:
    """The model, and the commands that have shaped it so far."""
    if init is None:
        return METHODS[recipe.method](recipe.preset), []
    method, metadata = load_weights(init)
    if (method.name, method.preset) != (recipe.method, recipe.preset):
        raise InputError(f"{init} holds {method.name}-{method.preset}. Give that as the --recipe.")
    return method, [metadata.get("command", "")]


def validate(method: Method, validation: Validation, path: Path, device: str) -> dict[str, float]:
    """Scores the model as users would run it, and calibrates its confidence."""
    method.calibration.copy_(torch.tensor([1.0, 0.0]))
    save_weights(method, path)
    figures, calibration = validation.score(Completer(method.name, path, device))
    path.unlink()
    method.calibration.copy_(calibration)
    return {name: round(value, 4) for name, value in figures.items()}


def train(options: argparse.Namespace, command: str) -> None:
    recipe = RECIPES[options.recipe]
    recipe = replace(
        recipe, steps=options.steps or recipe.steps, learning_rate=options.learning_rate or recipe.learning_rate
    )
    out = options.out or Path("runs") / options.recipe
    device = choose_device(options.device)
    torch.manual_seed(options.seed)
    method, commands = start_from(recipe, options.init)
    method.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = Optimiser(method, recipe.learning_rate, recipe.steps)

    step, best, checkpoint = 0, math.inf, out / "checkpoint.pt"
    if checkpoint.exists():
        state = load_checkpoint(checkpoint)
        if state["recipe"] != options.recipe:
            raise InputError(f"{out} holds a run of {state['recipe']}. Give that --recipe, or another --out.")
        method.load_state_dict(state["model"])
        optimiser.load_state_dict(state["optimiser"])
        step, best, commands = state["step"], state["best"], state["commands"]
        print(f"Resuming {out} at step {step} of {recipe.steps}")
    if command not in commands:
        commands.append(command)

    nyu = read_nyu(options.data, "train")
    validation = Validation(options.data, min(recipe.validation_frames, options.scenes))
    scenes = load_scenes(options.scene_cache, options.scenes, [frame.rgb for frame in nyu], options.threads)
    examples = Examples(recipe, nyu, scenes, read_masks(options.data), options.seed)
    batches = torch.utils.data.DataLoader(
        examples, None, sampler=range(step, recipe.steps), num_workers=options.workers
    )
    loss_of = LOSSES[recipe.loss]
    out.mkdir(parents=True, exist_ok=True)

    deadline = time.monotonic() + 60 * options.minutes

    def pause(*_: object) -> None:
        nonlocal deadline
        deadline = 0

    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, pause)

    losses, since = [], time.monotonic()
    for batch in batches:
        torch.default_generator.manual_seed(options.seed + step)  # noise too must not depend on pauses
        with torch.autocast(device.type, torch.bfloat16, enabled=options.bf16):
            loss = loss_of(method, Batch(*(tensor.to(device) for tensor in batch)))
        optimiser.step(loss, step)
        losses.append(loss.item())
        step += 1
        pausing, due = time.monotonic() > deadline, step % options.validate_every == 0 or step == recipe.steps
        if step % REPORT_EVERY == 0 or due:
            pace, mean = (time.monotonic() - since) / len(losses), sum(losses) / len(losses)
            left = pace * (recipe.steps - step) / 60
            print(f"step {step}/{recipe.steps}  loss {mean:.4f}  {pace * 1e3:.0f} ms/step  {left:.0f} min left")
            losses, since = [], time.monotonic()
        if due:
            figures = validate(method, validation, out / "uncalibrated.safetensors", options.device)
            print(f"validation at step {step}: {json.dumps(figures)}")
            if figures["mean"] < best:
                best = figures["mean"]
                provenance = {"command": "\n".join(commands), "step": str(step), "validation": json.dumps(figures)}
                save_weights(method, out / "best.safetensors", **provenance)
        if due or pausing:
            progress = {"recipe": options.recipe, "step": step, "best": best, "commands": commands}
            save_checkpoint(checkpoint, model=method.state_dict(), optimiser=optimiser.state_dict(), **progress)
        if pausing and step < recipe.steps:
            print(f"Paused at step {step}. Run the same command to go on.")
            return
    print(f"Done. The best weights are in {out / 'best.safetensors'}")


def main(arguments: list[str]) -> None:
    options = parse(arguments)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    torch.set_num_threads(options.threads)
    torch.set_flush_denormal(True)  # the weights of a sharp softmax underflow, which is slow
    cv2.setNumThreads(1)
    try:
        train(options, shlex.join(["python", "-m", "training.train", *arguments]))
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
