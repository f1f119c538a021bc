"""Several processes under torchrun. Each takes its share of every batch, and together they act as one."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor, nn

RANK, WORLD = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
LOCAL_RANK = int(os.environ.get("LOCAL_RANK", 0))


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    if WORLD == 1:
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(LOCAL_RANK)
    # The others wait while the first process renders scenes or validates.
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=2))
    try:
        yield
        dist.barrier()
    finally:
        gc.collect()  # while a model holds on to the group, its threads outlive Python and abort the process
        dist.destroy_process_group()


@contextmanager
def one_per_machine_first() -> Iterator[None]:
    """For work that fills a cache."""
    if LOCAL_RANK:
        wait_for_all()
    yield
    if not LOCAL_RANK:
        wait_for_all()


def wait_for_all() -> None:
    if WORLD > 1:
        dist.barrier()


def in_any_process(flag: bool) -> bool:
    flags = [flag] * WORLD
    if WORLD > 1:
        dist.all_gather_object(flags, flag)
    return any(flags)


def sum_over_processes(values: Tensor) -> Tensor:
    return _Sum.apply(values) if WORLD > 1 else values


def distribute(module: nn.Module) -> nn.Module:
    if WORLD == 1:
        return module
    for layer in module.modules():
        if type(layer) is nn.BatchNorm2d:
            layer.__class__ = _SharedBatchNorm
    return nn.parallel.DistributedDataParallel(module, find_unused_parameters=True)


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(context: object, values: Tensor) -> Tensor:
        total = values.clone()
        dist.all_reduce(total)
        return total

    @staticmethod
    def backward(context: object, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return _Sum.forward(context, gradient.contiguous())


class _SharedBatchNorm(nn.BatchNorm2d):
    """Takes its statistics from the whole batch. torch's SyncBatchNorm does so only on GPUs."""

    def forward(self, features: Tensor) -> Tensor:
        if not self.training:
            return super().forward(features)
        assert self.running_mean is not None and self.running_var is not None and self.momentum
        x = features.float()
        count = sum_over_processes(x.new_tensor(x[:, 0].numel()))
        mean = sum_over_processes(x.sum((0, 2, 3))) / count
        x = x - mean[:, None, None]
        variance = sum_over_processes(x.square().sum((0, 2, 3))) / count
        self.running_mean.lerp_(mean.detach(), self.momentum)
        self.running_var.lerp_(variance.detach() * count / (count - 1), self.momentum)
        scale = self.weight * (variance + self.eps).rsqrt()
        return (x * scale[:, None, None] + self.bias[:, None, None]).to(features.dtype)
