"""Chooses the device."""

from __future__ import annotations

import logging
from pathlib import Path

import torch

from dcnlar_ros.errors import InputError

DEVICES = ("auto", "cpu", "cuda")
GPU_FILES = ("/dev/nvidia0", "/dev/nvhost-gpu", "/dev/nvgpu")  # desktop, older and newer Jetson


def choose_device(name: str) -> torch.device:
    if name not in DEVICES:
        raise InputError(f"Unknown device {name!r}. Choose one of: {', '.join(DEVICES)}.")
    if name == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda")
    remedy = "Install a torch build that matches the NVIDIA driver (on a Jetson, NVIDIA's own)"
    if name == "cuda":
        raise InputError(f"The device is cuda, but torch {torch.__version__} finds no GPU. {remedy}, or choose cpu.")
    if any(Path(file).exists() for file in GPU_FILES):
        logging.getLogger(__name__).warning(
            f"There is an NVIDIA GPU that torch {torch.__version__} cannot use, so the CPU does the work. {remedy}."
        )
    return torch.device("cpu")


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability() >= (8, 0)
