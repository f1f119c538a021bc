"""Chooses the device."""

from __future__ import annotations

import logging
import threading
from pathlib import Path

import torch

from dcnlar_ros.errors import InputError

DEVICES = ("auto", "cpu", "cuda")
GPU_FILES = ("/dev/nvidia0", "/dev/nvhost-gpu", "/dev/nvgpu")  # desktop, older and newer Jetson
TORCH_REMEDY = "Install a torch build that matches the GPU and its driver (on a Jetson, NVIDIA's own)"
CUDA_LOCK = threading.RLock()  # torch allows one graph capture in a process, and other work can spoil it


def choose_device(name: str) -> torch.device:
    if name not in DEVICES:
        raise InputError(f"Unknown device {name!r}. Choose one of: {', '.join(DEVICES)}.")
    if name == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        raise InputError(
            f"The device is cuda, but torch {torch.__version__} finds no GPU. {TORCH_REMEDY}, or choose cpu."
        )
    if any(Path(file).exists() for file in GPU_FILES):
        logging.getLogger(__name__).warning(
            f"The CPU does the work, since torch {torch.__version__} cannot use the NVIDIA GPU. {TORCH_REMEDY}."
        )
    return torch.device("cpu")
