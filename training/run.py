"""The training loop: steps, validation, and the files of a run's folder."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch.utils.tensorboard import SummaryWriter

from dcnlar_ros.errors import InputError
from dcnlar_ros.models.network import Network
from dcnlar_ros.models.weights import save_weights
from training.checkpoint import load_checkpoint, save_checkpoint
from training.examples import Batch, Examples
from training.losses import LOSSES, Objective
from training.optimiser import OPTIMISERS
from training.parallel import RANK, WORLD, distribute, sum_over_processes
from training.recipe import Recipe, choose
from training.validation import Validation

REPORT_EVERY = 250


@dataclass
class Progress:
    step: int = 0
    best: float = math.inf  # the least validation mean so far
    commands: list[str] = field(default_factory=list)  # all that have shaped the weights


class Run:
    def __init__(self, recipe: Recipe, network: Network, folder: Path, device: torch.device, bf16: bool) -> None:
        self.recipe, self.network, self.device = recipe, network, device
        self.folder, self.best_weights = folder, folder / "best.safetensors"
        self.progress = Progress()
        network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self._objective = distribute(Objective(network, choose("loss", recipe.loss, LOSSES), bf16))
        self.optimiser = choose("optimiser", recipe.optimiser, OPTIMISERS)(network, recipe.learning_rate, recipe.steps)
        self._checkpoint = folder / "checkpoint.pt"

    def resume(self) -> None:
        if not self._checkpoint.exists():
            return
        state = load_checkpoint(self._checkpoint)
        if state["kind"] != self._kind:
            raise InputError(f"{self.folder} holds a run of another recipe. Give that --recipe, or another --out.")
        self.network.load_state_dict(state["model"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.progress = Progress(**state["progress"])
        print(f"Resuming {self.folder} at step {self.progress.step} of {self.recipe.steps}")

    def backward(self, batch: Batch, step: int) -> torch.Tensor:
        """Leaves the gradients of the whole batch in the model. Returns this process's part of the loss."""
        loss = self._objective(Batch._make(tensor.to(self.device) for tensor in batch))
        loss = loss * len(batch.depth) / self.recipe.batches[step % len(self.recipe.batches)][0]
        (WORLD * loss).backward()  # DistributedDataParallel takes the mean over the processes
        return loss.detach()

    def train(
        self, examples: Examples, validation: Validation | None, every: int, workers: int, pause: Callable[[], bool]
    ) -> bool:
        """Only the first process has a `validation`, and writes files. Returns whether the run is finished."""
        progress, steps = self.progress, self.recipe.steps
        board = SummaryWriter(str(self.folder), purge_step=progress.step + 1) if RANK == 0 else None
        losses, since = [], time.monotonic()
        for batch in torch.utils.data.DataLoader(
            examples, None, sampler=range(progress.step, steps), num_workers=workers
        ):
            torch.manual_seed(examples.seed + WORLD * progress.step + RANK)  # noise too must not depend on pauses
            loss = self.backward(batch, progress.step)
            self.optimiser.step(progress.step)
            self.network.constrain()
            progress.step += 1
            mean, pausing = sum_over_processes(torch.stack([loss, loss.new_tensor(pause())])).tolist()
            losses.append(mean)
            due = progress.step % every == 0 or progress.step == steps
            if board and (due or progress.step % REPORT_EVERY == 0):
                self._report(board, sum(losses) / len(losses), (time.monotonic() - since) / len(losses))
                if due and validation:
                    self.validate(validation, board)
                losses, since = [], time.monotonic()
            if board and (due or pausing):
                self._save()
            if pausing:
                break
        if board:
            board.close()
        return progress.step >= steps

    def validate(self, validation: Validation, board: SummaryWriter | None = None) -> None:
        """Calibrates the confidence, and keeps the weights if they are the best so far."""
        figures, step = validation.calibrate(self.network), self.progress.step
        print(f"validation at step {step}: {json.dumps(figures)}")
        for name, value in figures.items() if board else ():
            board.add_scalar(f"validation/{name}", value, step)  # type: ignore[union-attr]
        if figures["mean"] < self.progress.best:
            self.progress.best = figures["mean"]
            command = "\n".join(self.progress.commands)
            save_weights(
                self.network, self.best_weights, command=command, step=str(step), validation=json.dumps(figures)
            )

    @property
    def _kind(self) -> list[object]:
        return [asdict(self.network.config), self.recipe.optimiser, self.recipe.loss]

    def _report(self, board: SummaryWriter, loss: float, pace: float) -> None:
        step, steps = self.progress.step, self.recipe.steps
        print(
            f"step {step}/{steps}  loss {loss:.4f}  {pace * 1e3:.0f} ms/step  {pace * (steps - step) / 60:.0f} min left"
        )
        board.add_scalar("loss", loss, step)
        board.add_scalar("learning rate", self.optimiser.rate(step - 1), step)

    def _save(self) -> None:
        model, optimiser = self.network.state_dict(), self.optimiser.state_dict()
        save_checkpoint(
            self._checkpoint, kind=self._kind, model=model, optimiser=optimiser, progress=asdict(self.progress)
        )
