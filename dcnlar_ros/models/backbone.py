"""The frozen DINOv2-small (Oquab et al. 2023) of `full`. It is no part of a weights file, and is fetched once."""

from __future__ import annotations

import copy
import os
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dcnlar_ros.errors import InputError
from dcnlar_ros.models.grid import size_of

REPOSITORY, REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILES = ("config.json", "model.safetensors")
FOLDER_VARIABLE = "DCNLAR_BACKBONE"
_LAYERS = (6, 12)
_WIDTH, _PATCH = 384, 14
BACKBONE_WIDTH = _WIDTH * len(_LAYERS)
_CELLS_PER_PATCH = 16  # so that there is a patch for each cell of a pyramid's level 3
_IMAGENET_MEAN, _IMAGENET_STD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)


class Backbone(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.dinov2 = copy.deepcopy(_dinov2(os.environ.get(FOLDER_VARIABLE, "")))
        self.register_buffer("mean", torch.tensor(_IMAGENET_MEAN)[:, None, None])
        self.register_buffer("std", torch.tensor(_IMAGENET_STD)[:, None, None])

    def forward(self, rgb: Tensor) -> Tensor:
        """From Bx3xHxW colour, 0 to 255, to features at a sixteenth of the size."""
        rows, columns = (-(-side // _CELLS_PER_PATCH) for side in size_of(rgb))
        image = F.interpolate(rgb, (rows * _PATCH, columns * _PATCH), mode="bilinear")
        layers = self.dinov2((image - self.mean) / self.std, output_hidden_states=True).hidden_states
        patches = torch.cat([F.layer_norm(layers[index][:, 1:], (_WIDTH,)) for index in _LAYERS], 2)
        return patches.unflatten(1, (rows, columns)).permute(0, 3, 1, 2)


@cache
def _dinov2(folder: str) -> nn.Module:
    path = Path(folder).expanduser() if folder else download()
    from transformers import Dinov2Model  # it takes seconds
    from transformers.utils import logging

    try:
        if missing := [name for name in FILES if not (path / name).is_file()]:
            raise FileNotFoundError(f"it lacks {' and '.join(missing)}")
        logging.disable_progress_bar()  # of the loading, which takes no time
        with torch.random.fork_rng(devices=[]):
            model, report = Dinov2Model.from_pretrained(path, use_safetensors=True, output_loading_info=True)
        if report["missing_keys"] or model.config.hidden_size != _WIDTH:
            raise ValueError("it holds another model")
    except ImportError as error:
        raise InputError(
            f"dcnlar-full needs transformers, and the installed one cannot use torch {torch.__version__}. "
            "Run: pip install 'transformers<4.56'"
        ) from error
    except Exception as error:  # transformers and safetensors have many kinds
        raise InputError(
            f"Cannot use the backbone in {path}: {error}. Put {' and '.join(FILES)} of {REPOSITORY} there."
        ) from error
    for part in (model, model.encoder):
        part.loss_type = "ForCausalLM"  # unused, but a tracer reads it, and transformers warns if there is none
    return model.float().requires_grad_(False).eval()


def download() -> Path:
    """Gives the folder. With a pinned revision, a file in the cache needs no network."""
    from huggingface_hub import hf_hub_download

    try:
        paths = [Path(hf_hub_download(REPOSITORY, name, revision=REVISION)) for name in FILES]
    except Exception as error:  # the hub's errors share no base
        raise InputError(
            f"dcnlar-full needs {REPOSITORY} (88 MB), which is not in Hugging Face's cache and could not be fetched "
            f"({type(error).__name__}). Run it once with a network, or set {FOLDER_VARIABLE} to a folder that holds "
            f"its {' and '.join(FILES)}."
        ) from error
    return paths[0].parent
