"""A torch module, traced and compiled by OpenVINO for one signature."""

from __future__ import annotations

import hashlib
import inspect
import sys
import threading
import warnings
from functools import partial
from pathlib import Path

import torch
from torch import nn

from dcnlar_ros.runtime.cache import cached, is_cached
from dcnlar_ros.runtime.child import in_child_process
from dcnlar_ros.runtime.program import Arrays, Signature, example_of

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
    def __init__(self, module: nn.Module, signature: Signature, threads: int, apart: bool = False) -> None:
        """`apart` compiles in another process, which takes longer but leaves this one's threads and memory free."""
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # or it halves every tensor, where the CPU can
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # the robot's other programs need to move about
        }
        compile_model = partial(_compiled, module, signature, settings)
        if apart:
            compile_model = partial(in_child_process, compile_model)
        with _COMPILING:
            compiled = cached(_fingerprint(module, signature), compile_model)
            self._request = _CORE.import_model(compiled, "CPU", settings).create_infer_request()
            # Under the lock, because OpenVINO deadlocks if two threads make the process's first call at once.
            self(example_of(signature))

    def __call__(self, inputs: Arrays) -> Arrays:
        outputs = self._request.infer(list(inputs.values()), share_inputs=True)
        return {port.any_name: array for port, array in outputs.items()}


def is_compiled(module: nn.Module, signature: Signature) -> bool:
    return is_cached(_fingerprint(module, signature))


def _compiled(module: nn.Module, signature: Signature, settings: dict[str, object]) -> bytes:
    return _CORE.compile_model(_traced(module, signature), "CPU", settings).export_model().getvalue()


def _traced(module: nn.Module, signature: Signature) -> openvino.Model:
    inputs = {name: torch.from_numpy(array) for name, array in example_of(signature).items()}
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        decoder = TorchScriptPythonDecoder(module.eval(), example_input=inputs)
        frontend = FrontEndManager().load_by_framework("pytorch")
        graph = frontend.convert(frontend.load(decoder))
    for parameter, (_, shape, dtype) in zip(graph.get_parameters(), signature):
        parameter.set_partial_shape(openvino.PartialShape(shape))
        parameter.set_element_type(openvino.Type(dtype))
    graph.validate_nodes_and_infer_types()
    return graph


def _fingerprint(module: nn.Module, signature: Signature) -> str:
    """Of all that the compiled model depends on, which includes the source of the module's package."""
    cpu = _CORE.get_property("CPU", "FULL_DEVICE_NAME")
    digest = hashlib.sha256(repr((module, signature, cpu, openvino.__version__, torch.__version__)).encode())
    package = Path(inspect.getfile(sys.modules[type(module).__module__.partition(".")[0]])).parent
    for source in sorted(package.rglob("*.py")):
        digest.update(source.read_bytes())
    for tensor in module.state_dict().values():
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()
