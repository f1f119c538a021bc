"""The torch model, traced and compiled by OpenVINO for one frame size."""

from __future__ import annotations

import hashlib
import sys
import threading
import warnings
from pathlib import Path

import numpy as np
import torch

from dcnlar_ros import models
from dcnlar_ros.depth import distances, merge
from dcnlar_ros.models.frame import FrameModel
from dcnlar_ros.runtime.cache import cached

# OpenVINO's converter tool reports each import to Intel. We do not need it, and this keeps it from loading.
_CONVERTER = "openvino.tools.ovc"
sys.modules.setdefault(_CONVERTER, None)  # type: ignore[arg-type]
try:
    import openvino
    from openvino.frontend import FrontEndManager
    from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder
finally:
    if sys.modules[_CONVERTER] is None:
        del sys.modules[_CONVERTER]

_CORE = openvino.Core()
_COMPILING = threading.Lock()


class OpenVINOProgram:
    def __init__(self, model: FrameModel, shape: tuple[int, ...], threads: int) -> None:
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # or depth too would be halved, where the CPU can
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # the robot's other programs need to move about
            "SNIPPETS_MODE": "DISABLE",  # they gain nothing here, and double the time to load
        }

        def compile_model() -> bytes:
            return _CORE.compile_model(_traced(model, shape), "CPU", settings).export_model().getvalue()

        with _COMPILING:
            compiled = cached(_fingerprint(model, shape), compile_model)
            self._request = _CORE.import_model(compiled, "CPU", settings).create_infer_request()
            # Under the lock, because OpenVINO deadlocks if two threads make the process's first call at once.
            self(*(each.numpy() for each in model.blank_inputs(shape)))

    def __call__(self, depth: np.ndarray, *guides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs = self._request.infer([distances(depth), *guides], share_inputs=True, share_outputs=True)
        return merge(depth, outputs[0]), outputs[1].copy()


def _traced(model: FrameModel, shape: tuple[int, ...]) -> openvino.Model:
    inputs = model.blank_inputs(shape)
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        decoder = TorchScriptPythonDecoder(model.eval(), example_input=inputs)
        frontend = FrontEndManager().load_by_framework("pytorch")
        graph = frontend.convert(frontend.load(decoder))
    graph.reshape({index: list(each.shape) for index, each in enumerate(inputs)})
    return graph


def _fingerprint(model: FrameModel, shape: tuple[int, ...]) -> str:
    """Of all that the compiled model depends on."""
    method, cpu = model.method, _CORE.get_property("CPU", "FULL_DEVICE_NAME")
    kind = method.name, method.preset, method.architecture, shape, cpu, openvino.__version__, torch.__version__
    digest = hashlib.sha256(repr(kind).encode())
    for source in [Path(__file__), *sorted(Path(models.__file__).parent.glob("*.py"))]:
        digest.update(source.read_bytes())
    for tensor in method.state_dict().values():
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()
