"""Training steps as CUDA graphs. A step is thousands of small kernels, which Python cannot launch fast enough."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable

import torch
from torch import Tensor

from training.batch import Batch

_EAGER_STEPS = 2  # in which cuDNN chooses its kernels and the optimiser makes its state


class StepGraphs:
    def __init__(self) -> None:
        self._seen: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Batch, Tensor]] = {}

    def run(self, step: Callable[[Batch], Tensor], batch: Batch, mode: Hashable) -> Tensor:
        """`step` must do the same for all batches of one shape and `mode`."""
        key = batch.depth.shape, mode
        self._seen[key] += 1
        if self._seen[key] <= _EAGER_STEPS:
            return step(batch)
        if key not in self._graphs:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=torch.cuda.Stream()):
                loss = step(batch)
            self._graphs[key] = graph, batch, loss
        graph, inputs, loss = self._graphs[key]
        for held, given in zip(inputs, batch):
            if held is not None and given is not None:
                held.copy_(given)
        graph.replay()
        return loss
