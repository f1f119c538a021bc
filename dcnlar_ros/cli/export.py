"""dcnlar export"""

from __future__ import annotations

import argparse
from importlib.util import find_spec

import torch
from torch import Tensor, nn

from dcnlar_ros.depth import check_size, distances, is_hole, merge
from dcnlar_ros.errors import InputError
from dcnlar_ros.models.frame import FrameModel
from dcnlar_ros.models.grid import grid_stride
from dcnlar_ros.models.weights import load_weights
from dcnlar_ros.recordings.output import new_output


class WholeFrame(nn.Module):
    """Float32 depth, and RGB bytes for DC-NLAR, to the dense depth and the confidence that Completer gives."""

    def __init__(self, model: FrameModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, depth: Tensor, rgb: Tensor | None = None) -> tuple[Tensor, Tensor]:
        guides = () if rgb is None else (rgb, torch.ones(self.model.cells(depth.shape)))
        estimate, chances = self.model(distances(depth), *guides)
        chances = nn.functional.interpolate(chances[None, None], scale_factor=float(self.model.stride))
        return merge(depth, estimate), torch.where(is_hole(depth), chances[0, 0, : len(depth), : depth.shape[1]], 1.0)


def run(options: argparse.Namespace) -> None:
    if not find_spec("onnxscript"):
        raise InputError("Exporting needs onnx and onnxscript. Run `pip install '.[export]'` in a checkout.")
    width, height = options.size
    check_size(height, width)
    method, _ = load_weights(options.weights or f"{options.method or 'dcnlar'}-lite")
    if options.method not in (None, method.name):
        raise InputError(f"The weights {options.weights} are for {method.name}. Leave --method out.")
    model = FrameModel(method, grid_stride(height, width, method.max_cells))
    inputs = model.blank_inputs((height, width))[:2]
    with new_output(options.output, [], options.force) as draft, torch.no_grad():
        names = {"input_names": ["depth", "rgb"][: len(inputs)], "output_names": ["dense", "confidence"]}
        program = torch.onnx.export(WholeFrame(model).eval(), inputs, dynamo=True, verbose=False, **names)  # type: ignore[arg-type]
        assert program
        program.save(draft, external_data=False)
    print(f"Wrote {options.output}: {method.name} for {width}x{height}")
