"""The training loop: steps, validation, and the files of a run's folder."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import torch
from torch.utils.tensorboard import SummaryWriter

from dcnlar_ros.errors import InputError
from dcnlar_ros.models.backbone import Backbone
from dcnlar_ros.models.network import Network
from dcnlar_ros.models.weights import load_weights, save_weights
from training.batch import Batch
from training.budget import REPORTING, Budget, Paused
from training.checkpoint import FORMAT_VERSION, load_checkpoint, network_of, reading, save_checkpoint
from training.examples import Examples
from training.graphs import StepGraphs
from training.losses import LOSSES, Objective
from training.optimiser import OPTIMISERS
from training.parallel import RANK, WORLD, distribute, sum_over_processes, wait_for_all
from training.recipe import Recipe, choose
from training.run_folder import BEST_WEIGHTS, CHECKPOINT, keep_format_1
from training.semantics import Semantics
from training.validation import Validation

REPORT_EVERY = 250
_SLOWDOWN = 2.5  # allowed for, from one validation to the next; a shared core can lose half its speed


@dataclass
class Progress:
    step: int = 0
    validated: int = -1  # the step of the latest validation
    best: float = math.inf  # the least validation mean so far
    commands: list[str] = field(default_factory=list)  # all that have shaped the weights


class Run:
    def __init__(self, recipe: Recipe, network: Network, folder: Path, device: torch.device, bf16: bool) -> None:
        self.recipe, self.network, self.device = recipe, network, device
        self.folder, self.best_weights = folder, folder / BEST_WEIGHTS
        # Weights to start from are validated too, since only what beats them is worth keeping.
        self.progress = Progress(validated=-1 if recipe.init else 0)
        network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        # Colour images that come again have their features kept. For any others, the backbone is part of a step.
        backbone = Backbone().to(device) if network.config.backbone else None
        self._semantics = Semantics(backbone) if backbone and recipe.colour_reuse > 1 else None
        self._objective = distribute(Objective(network, choose("loss", recipe.loss, LOSSES), bf16, backbone))
        self._graphs = StepGraphs() if device.type == "cuda" and WORLD == 1 else None
        self.optimiser = choose("optimiser", recipe.optimiser, OPTIMISERS)(network, recipe.learning_rate, recipe.steps)
        self._key: Mapping[str, object] = {}
        self._board: SummaryWriter | None = None

    @property
    def is_finished(self) -> bool:
        return self.recipe.steps <= self.progress.step == self.progress.validated

    def open(self, key: Mapping[str, object], commands: list[str]) -> None:
        """Goes on from the folder's checkpoint, or claims the folder with a first one. The last command is this one."""
        self._key, path = key, self.folder / CHECKPOINT
        state = load_checkpoint(path) if path.exists() else None
        wait_for_all()  # to have read it
        if state:
            self.network.load_state_dict(network_of(state, path).state_dict())
        if state and state["format_version"] == FORMAT_VERSION:
            with reading(path):
                self.optimiser.load_state_dict(state["optimiser"])
                self.progress = Progress(**state["progress"])
            self.progress.commands = list(dict.fromkeys([*self.progress.commands, commands[-1]]))
            print(f"Resuming {self.folder} at step {self.progress.step} of {self.recipe.steps}")
            return
        if state:
            self.progress.validated, commands = -1, [*state["progress"]["commands"], commands[-1]]
            if RANK == 0:
                kept = keep_format_1(self.folder)
                print(f"Starting from the weights in {path}, of format 1. That run's files are kept in {kept}")
        self.progress.commands = list(dict.fromkeys(commands))
        self._save()

    def backward(self, batch: Batch, share: float) -> torch.Tensor:
        """Leaves the whole batch's gradients in the model. Returns the loss of this process's `share` of it."""
        loss = share * self._objective(batch)
        (WORLD * loss).backward()  # DistributedDataParallel takes the mean over the processes
        return loss.detach()

    def learn(self, batch: Batch, step: int, position: int) -> torch.Tensor:
        """One step, at this position in the schedule."""
        is_norm_live = position < (1 - self.recipe.frozen_norm) * self.recipe.steps
        if self.network.training != is_norm_live:
            self.network.train(is_norm_live)
        self.optimiser.schedule(position)
        share = len(batch.depth) / self.recipe.batches[step % len(self.recipe.batches)][0]
        if self._semantics:
            batch = batch._replace(semantics=self._semantics(batch, step))

        def update(batch: Batch) -> torch.Tensor:
            loss = self.backward(batch, share)
            self.optimiser.step()
            self.network.constrain()
            return loss

        if self._graphs:
            return self._graphs.run(update, batch.to(self.device), is_norm_live)
        return update(batch.to(self.device))

    def train(
        self, examples: Examples, validation: Validation | None, every: int, workers: int, budget: Budget
    ) -> None:
        """Ends with validated weights, or raises Paused. Only the first process has a `validation`, and writes."""
        progress, before = self.progress, replace(self.progress)
        board = SummaryWriter(str(self.folder), purge_step=progress.step + 1) if RANK == 0 else nullcontext()
        with board as self._board, budget.noting_interrupts():
            try:
                time_spent = self._timer(validation, budget) if self.recipe.fits_time else lambda: 0.0
                if progress.step % every == 0:
                    self._validate(validation, budget)
                self._take_steps(examples, workers, budget, time_spent, every, validation)
                self._validate(validation, budget)
            except Paused:
                self._save()
                raise Paused(None if progress == before else progress.step) from None

    def _timer(self, validation: Validation | None, budget: Budget) -> Callable[[], float]:
        """Gives the share that is spent of the time for steps, which leaves enough to validate and to report."""
        started = time.monotonic()
        if validation and self.progress.best < math.inf:  # an earlier command had time for other frames
            self.progress.best = validation.calibrate(load_weights(self.best_weights)[0].to(self.device))["mean"]
        self._validate(validation, budget)
        first = time.monotonic()
        if RANK or budget.seconds == math.inf:
            return lambda: 0.0
        seconds = budget.left - _SLOWDOWN * (first - started) - REPORTING * budget.seconds
        return lambda: (time.monotonic() - first) / seconds if seconds > 0 else 1.0

    def _take_steps(
        self,
        examples: Examples,
        workers: int,
        budget: Budget,
        time_spent: Callable[[], float],
        every: int,
        validation: Validation | None,
    ) -> None:
        progress, steps = self.progress, self.recipe.steps
        losses: list[float] = []
        since, spent = time.monotonic(), 0.0
        for batch in torch.utils.data.DataLoader(
            examples, None, sampler=range(progress.step, steps), num_workers=workers
        ):
            torch.manual_seed(examples.seed + WORLD * progress.step + RANK)  # noise too must not depend on pauses
            position = max(progress.step, min(int(spent * steps), steps - 1))  # in the schedule; time may hurry it on
            is_last = position == steps - 1
            loss = self.learn(batch, progress.step, position)
            pace = (time.monotonic() - since) / (len(losses) + 1)
            must_pause = budget.is_interrupted or (budget.left < pace and not self.recipe.fits_time)
            shared = torch.cat([loss[None], loss.new_tensor([must_pause, time_spent()])])
            mean, pausing, spent = sum_over_processes(shared).tolist()
            if not math.isfinite(mean):
                raise InputError(f"The loss is {mean} at step {progress.step}. Give a lower --learning-rate.")
            progress.step += 1
            losses.append(mean)
            if is_last or progress.step % every == 0 or progress.step % REPORT_EVERY == 0:
                self._report(sum(losses) / len(losses), pace, self.optimiser.rate(position))
                if is_last:
                    return
                if progress.step % every == 0:
                    self._validate(validation, budget)
                losses, since = [], time.monotonic()
            if pausing:
                raise Paused

    def _validate(self, validation: Validation | None, budget: Budget) -> None:
        """Once for a step. Calibrates the confidence, keeps the weights if they are the best so far, and saves."""
        progress, step = self.progress, self.progress.step
        if progress.validated == step:
            return
        with budget.enforced():
            figures = validation.calibrate(self.network) if validation else {}
        progress.validated = step
        if validation and self._board:
            print(f"validation at step {step}: {readable(figures, validation.sets)}")
            if figures["mean"] < progress.best:
                metadata = {"command": "\n".join(progress.commands), "validation": json.dumps(figures)}
                save_weights(self.network, self.best_weights, step=str(step), **metadata)
                progress.best = figures["mean"]
            self._save()
            for name, value in figures.items():
                self._board.add_scalar(f"validation/{name}", value, step)
        wait_for_all()  # the next stage reads the best weights

    def _report(self, loss: float, pace: float, rate: float) -> None:
        step, steps = self.progress.step, self.recipe.steps
        print(
            f"step {step}/{steps}  loss {loss:.4f}  {pace * 1e3:.0f} ms/step  {pace * (steps - step) / 60:.0f} min left"
        )
        if self._board:
            self._board.add_scalar("loss", loss, step)
            self._board.add_scalar("learning rate", rate, step)

    def _save(self) -> None:
        if RANK == 0:
            self.folder.mkdir(parents=True, exist_ok=True)
            save_checkpoint(
                self.folder / CHECKPOINT,
                key=self._key,
                config=asdict(self.network.config),
                model=self.network.state_dict(),
                optimiser=self.optimiser.state_dict(),
                progress=asdict(self.progress),
            )


def readable(figures: Mapping[str, float], sets: Collection[str]) -> str:
    """A line for the whole, and one for each set. A set's error has its name, and its other figures start with it."""
    lines: dict[str, list[str]] = {owner: [] for owner in ("", *sets)}
    for name, value in figures.items():
        owner = max((each for each in sets if f"{name}_".startswith(f"{each}_")), key=len, default="")
        lines[owner].append(f"{name.removeprefix(owner).replace('_', ' ').strip() or 'error'} {value:.4f}")
    return "\n".join((f"  {owner:<14}" if owner else "") + "  ".join(line) for owner, line in lines.items())
