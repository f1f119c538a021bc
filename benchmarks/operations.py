"""How many operations a CUDA frame launches, counted on the meta device."""

from collections import Counter

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from dcnlar_ros.models.frame import FrameModel
from dcnlar_ros.models.weights import load_weights
from dcnlar_ros.runtime.layers import without_batch_norms


class Count(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.operations: Counter[str] = Counter()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if not operation.is_view and operation.overloadpacket is not torch.ops.aten._unsafe_view:
            self.operations[operation.overloadpacket.__name__] += 1
        return operation(*args, **kwargs or {})


def count(name: str) -> Counter[str]:
    model = without_batch_norms(FrameModel(load_weights(name)[0])).to("meta")
    with torch.device("meta"):
        inputs = {"depth": torch.zeros(480, 640, dtype=torch.int16)}
        if model.network.config.uses_colour:
            inputs["rgb"] = torch.zeros(480, 640, 3, dtype=torch.uint8)
            inputs["has_colour"] = torch.zeros(240, 320, dtype=torch.uint8)
    with torch.no_grad(), Count() as counter:
        model(**inputs)
    return counter.operations


if __name__ == "__main__":
    for name in ("dcnlar-lite", "sbi-lite"):
        operations = count(name)
        print(f"{name}: {operations.total()} operations at 640x480: {dict(operations.most_common(12))}")
