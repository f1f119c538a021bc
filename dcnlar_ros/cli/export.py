"""dcnlar export"""

from __future__ import annotations

import argparse
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from dcnlar_ros.depth import check_size, is_hole
from dcnlar_ros.errors import InputError
from dcnlar_ros.models.frame import FrameModel
from dcnlar_ros.models.weights import load_weights
from dcnlar_ros.recordings.output import new_output


class ExportedModel(nn.Module):
    """The frame model with the simpler interface that the docs give: colour everywhere, and a confidence per pixel."""

    def __init__(self, model: FrameModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, depth: Tensor, rgb: Tensor | None = None) -> tuple[Tensor, Tensor]:
        stride = self.model.stride(depth.shape)
        outputs = self.model(depth, rgb, torch.ones_like(depth[::stride, ::stride]))
        confidence = nn.functional.interpolate(outputs["confidence"][None, None], scale_factor=float(stride))
        return outputs["dense"], torch.where(is_hole(depth), confidence[0, 0, : len(depth), : depth.shape[1]], 1.0)


def run(options: argparse.Namespace) -> None:
    if not find_spec("onnxscript"):
        raise InputError("Exporting needs onnx and onnxscript. Run `pip install '.[export]'` in a checkout.")
    width, height = options.size
    check_size(height, width)
    network, _ = load_weights(options.weights or f"{options.method or 'dcnlar'}-lite")
    if options.method not in (None, network.config.method):
        raise InputError(f"The weights {options.weights} are for {network.config.method}. Leave --method out.")
    depth, rgb = torch.ones(height, width), torch.zeros(height, width, 3, dtype=torch.uint8)
    inputs = (depth, rgb) if network.config.uses_colour else (depth,)
    sources = [Path(options.weights)] if options.weights else []
    with new_output(options.output, sources, options.force) as draft, torch.no_grad():
        model, names = ExportedModel(FrameModel(network)).eval(), ["depth", "rgb"][: len(inputs)]
        program = torch.onnx.export(
            model, inputs, input_names=names, output_names=["dense", "confidence"], dynamo=True, verbose=False
        )
        assert program
        program.save(draft, external_data=False)
    print(f"Wrote {options.output}: {network.config.method} for {width}x{height}")
