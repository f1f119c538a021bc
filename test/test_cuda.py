"""The CUDA path. Tests marked `cuda` need a GPU; the rest run its steps on the CPU, or with a stand-in for it."""

import copy
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from samples import box_and_wall
from test_runtimes import assert_agree, stereo_frame
from torch.nn.utils import parameters_to_vector
from torch.utils._python_dispatch import TorchDispatchMode

from dcnlar_ros import Completer, InputError
from dcnlar_ros.models.frame import FrameModel
from dcnlar_ros.models.weights import SHIPPED, load_weights
from dcnlar_ros.runtime import runner
from dcnlar_ros.runtime.layers import without_batch_norms
from dcnlar_ros.runtime.program import signature_of
from dcnlar_ros.runtime.torch_program import CudaProgram, TorchProgram
from training.batch import Batch
from training.recipe import load_recipe
from training.run import Run

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
CPU = torch.device("cpu")
DEPTH, RGB, _ = box_and_wall(0, 40, 56)
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@cache
def model_on_cpu(name):
    return without_batch_norms(FrameModel(load_weights(name)[0]))


@pytest.fixture
def gpu(monkeypatch):
    """The meta device stands in for a GPU, whose programs compute on the CPU and pass through `gpu.fault`."""
    gpu = SimpleNamespace(fault=lambda program, outputs: None, programs=[], busy=[], can_capture=True)

    @contextmanager
    def alone():
        gpu.busy.append(True)
        time.sleep(0.002)
        try:
            assert len(gpu.busy) == 1, "two threads use the GPU at once"
            yield
        finally:
            gpu.busy.pop()

    class StandIn(TorchProgram):
        def __init__(self, module, signature, device):
            self.has_graph, self.shape = False, signature[0].shape
            super().__init__(model_on_cpu(module.network.config.name), signature, CPU)
            gpu.programs.append(self)

        def warm_up(self):
            self(self._in.arrays)

        def capture(self):
            with alone():
                if not gpu.can_capture:
                    raise RuntimeError("operation not permitted when stream is capturing")
                self.has_graph = True

        def __call__(self, inputs):
            with alone():
                outputs = super().__call__(inputs)
                gpu.fault(self, outputs)
                return outputs

    monkeypatch.setattr("dcnlar_ros.completer.choose_device", lambda name: torch.device("meta"))
    monkeypatch.setattr(runner, "CudaProgram", StandIn)
    return gpu


def test_threads_take_turns_and_share_one_graph_even_for_small_frames(gpu, caplog):
    completers = [Completer(), Completer()]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda completer: completer(DEPTH, RGB), completers * 4))
    assert len({result.depth.tobytes() for result in results}) == 1
    assert [each.has_graph for each in gpu.programs if each.shape == DEPTH.shape] == [True] * 2
    assert not caplog.text


def stale_graph(program, outputs):
    if program.has_graph:
        outputs["dense"][:] = 0


def overflow(program, outputs):
    if program.has_graph:
        outputs["checksum"][:] = np.nan


def inexact(program, outputs):
    if program.has_graph:
        outputs["dense"][program._in.arrays["depth"] == 0] += 150


@pytest.mark.parametrize(
    ("fault", "why"), [(stale_graph, "changes readings"), (overflow, "not finite"), (inexact, "differ from the CPU's")]
)
def test_the_check_falls_back_no_further_than_it_must_and_says_why(gpu, caplog, fault, why):
    gpu.fault = fault
    Completer(device="cuda")(DEPTH, RGB)
    assert (gpu.programs[-1].shape, gpu.programs[-1].has_graph) == (DEPTH.shape, False)
    (message,) = caplog.messages
    assert why in message


def test_a_failed_capture_leaves_the_gpu_running_eagerly(gpu, caplog):
    gpu.can_capture = False
    completer = Completer("sbi")
    assert completer(DEPTH).depth.all()
    assert completer.device != CPU
    assert "No CUDA graph: operation not permitted" in caplog.text


def test_a_gpu_without_kernels_gives_way_to_the_cpu_unless_it_was_asked_for(gpu, caplog):
    def no_kernel(*_):
        raise RuntimeError(f"{NO_KERNEL}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")

    gpu.fault = no_kernel
    completer = Completer()
    assert completer.device == CPU
    assert completer(DEPTH, RGB).depth.all()
    (message,) = caplog.messages
    assert message.count(NO_KERNEL) == 1
    with pytest.raises(InputError, match=f"{NO_KERNEL}. Install a torch build"):
        Completer(device="cuda")


@pytest.mark.parametrize("name", ["dcnlar", "sbi"])
def test_the_gpus_program_on_cpu_tensors_runs_in_full_precision_and_after_a_failed_capture(name, monkeypatch):
    streams = ["the caller's"]

    @contextmanager
    def stream(current):
        depth = len(streams)
        streams.append(current)
        try:
            yield
        finally:
            del streams[depth:]

    @contextmanager
    def graph(_, pool, stream, capture_error_mode):
        streams.append(stream)
        yield
        raise RuntimeError("capture invalidated")  # as torch's does, before it has restored the stream

    stand_ins = {"Stream": str, "synchronize": str, "CUDAGraph": object, "stream": stream, "graph": graph}
    for each, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, each, stand_in)
    colour = {"rgb": RGB, "has_colour": np.ones(DEPTH.shape, "u1")} if name == "dcnlar" else {}
    inputs = {"depth": DEPTH.view("i2"), **colour}
    model, precisions = copy.deepcopy(model_on_cpu(f"{name}-lite")), set()
    model.register_forward_pre_hook(lambda *_: precisions.add(torch.backends.cudnn.conv.fp32_precision))
    program = CudaProgram(model, signature_of(inputs), CPU)
    program.warm_up()
    with pytest.raises(RuntimeError, match="invalidated"):
        program.capture()
    assert streams == ["the caller's"]
    dense = program(inputs)["dense"].view("u2")
    np.testing.assert_array_equal(dense[DEPTH > 0], DEPTH[DEPTH > 0])
    assert np.abs(dense / Completer(name, device="cpu")(DEPTH, RGB).depth - 1)[DEPTH == 0].mean() < 1e-4
    assert "tf32" not in precisions
    assert torch.backends.cudnn.allow_tf32  # as the caller had it


class NoUploads(TorchDispatchMode):
    """The meta device has no values to read back or to branch on, and this forbids uploads."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [each for each in torch.utils._pytree.tree_flatten(args)[0] if isinstance(each, torch.Tensor)]
        is_copy = "copy" in str(operation)
        assert not any(each.is_cpu and (each.ndim or is_copy) for each in tensors), operation
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize("name", sorted(SHIPPED))
def test_a_frame_does_nothing_that_a_capture_forbids(name, shipped):
    model = FrameModel(shipped(name)).to("meta")
    inputs = [torch.empty(479, 847, dtype=torch.int16, device="meta")]
    if model.network.config.uses_colour:
        cells = inputs[0][:: model.stride((479, 847)), :: model.stride((479, 847))]
        inputs += [torch.empty(479, 847, 3, dtype=torch.uint8, device="meta"), cells.byte()]
    with torch.no_grad(), NoUploads():
        assert model(*inputs)["dense"].shape == (479, 847)


@pytest.mark.cuda
@needs_gpu
@pytest.mark.parametrize("name", sorted(SHIPPED))
@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_the_cuda_graph_agrees_with_the_cpu_frame_after_frame(shipped, name, dtype, caplog):
    network = shipped(name)
    on_gpu, on_cpu = (
        Completer(network.config.method, network),
        Completer(network.config.method, network, "cpu", runtime="torch"),
    )
    assert on_gpu.device.type == "cuda"
    for seed, size in enumerate([(480, 640), (480, 640), (479, 847), (120, 160)]):
        depth, rgb = stereo_frame(*size, seed)
        depth = depth.astype(dtype)
        assert_agree(on_gpu(depth, rgb), on_cpu(depth, rgb), depth, 1e-2)
    assert not caplog.text


@pytest.mark.cuda
@needs_gpu
def test_threads_in_any_torch_state_can_all_start_at_once_on_the_gpu(caplog):
    depth, rgb = stereo_frame()
    completer = Completer(device="cuda")

    def complete(_):
        with torch.autocast("cuda", torch.float16), torch.inference_mode():
            return completer(depth, rgb).depth

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(complete, range(8)))
    np.testing.assert_array_equal(results, [Completer(device="cuda")(depth, rgb).depth] * 8)
    assert not caplog.text


@pytest.mark.cuda
@needs_gpu
@pytest.mark.parametrize("optimiser", ["muon", "adam"])
def test_training_from_graphs_learns_what_the_cpu_does(optimiser, tmp_path):
    recipe = replace(load_recipe("dcnlar-lite"), steps=16, batches=[[2, 0, 0]], optimiser=optimiser)
    start, moves = load_weights("dcnlar-lite")[0], []
    for device in (CPU, torch.device("cuda")):
        run = Run(recipe, copy.deepcopy(start), tmp_path, device, bf16=False)
        for step in range(recipe.steps):  # two shapes, with batch norm live and then frozen
            depth, rgb, truth = (
                np.atleast_3d(each).astype("f4") for each in box_and_wall(step, 96, 128 + 32 * (step % 2))
            )
            planes = [depth, rgb, truth > 0, truth, depth == 0, depth == 0, truth < 0, depth > 0, np.zeros((1, 1, 1))]
            run.learn(
                Batch(*(torch.tensor(np.stack([each] * 2)).permute(0, 3, 1, 2).float() for each in planes)), step, step
            )
        moves.append(
            parameters_to_vector(run.network.to(CPU, memory_format=torch.contiguous_format).parameters())
            - parameters_to_vector(start.parameters())
        )
    assert torch.cosine_similarity(*moves, 0) > 0.9
    assert (moves[1].norm() / moves[0].norm()).item() == pytest.approx(1, abs=0.05)
