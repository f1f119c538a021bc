"""Each runtime against plain torch, and the export."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from samples import box_and_wall

from dcnlar_ros import Completer
from dcnlar_ros.models.frame import FrameModel
from dcnlar_ros.models.weights import load_weights
from dcnlar_ros.runtime.cache import cached
from dcnlar_ros.runtime.program import signature_of
from dcnlar_ros.runtime.torch_program import TorchProgram
from dcnlar_ros.synthetic.scenes import random_scene
from dcnlar_ros.synthetic.stereo import match_stereo

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


def stereo_frame(height=480, width=640, seed=5):
    rng = np.random.default_rng(seed)
    view, metres = match_stereo(rng, random_scene(rng, height, width))
    depth = np.rint(1000 * metres).astype(np.uint16)
    depth[:20], depth[30, :4] = 0, (1, 2049, 40_001, 65535)
    return depth, view.rgb


def assert_agree(result, expected, depth, within):
    assert result.depth[depth != 0].tobytes() == depth[depth != 0].tobytes()
    assert np.percentile(np.abs(result.depth[depth == 0] / expected.depth[depth == 0] - 1), 98) < 2.5 * within
    assert np.abs(result.confidence - expected.confidence)[depth == 0].mean() < 10 * within
    assert np.mean((result.trusted > 0) != (expected.trusted > 0)) < 10 * within


@pytest.mark.parametrize("size", [(480, 640), (541, 961)])
def test_openvino_agrees_with_torch(completer, size, caplog):
    pytest.importorskip("dcnlar_ros.runtime.openvino_program", reason="needs OpenVINO")
    depth, rgb = stereo_frame(*size)
    fast, plain = (Completer(completer.method, device="cpu", runtime=each) for each in ("auto", "torch"))
    mask = np.indices(size)[1] > 100
    first = fast(depth, rgb, has_colour=mask)
    metres = np.where(depth == 65535, np.inf, depth / 1000).astype("f4")
    assert_agree(fast(metres, rgb), plain(metres, rgb), metres, 1e-4)
    assert_agree(first, plain(depth, rgb, has_colour=mask), depth, 1e-4)  # which the second frame left alone
    assert "plain torch" not in caplog.text


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_openvino_keeps_every_kind_of_reading_bit_for_bit(dtype):
    bits = np.random.default_rng(0).integers(0, 256, 480 * 640 * np.dtype(dtype).itemsize, "u1")
    depth = bits.view(dtype).reshape(480, 640)  # with NaNs of either sign, and denormal numbers
    depth[::7, ::5], depth[1, :3] = 0, (65535, 32767, 32768) if dtype == "u2" else (np.inf, -np.inf, -0.0)
    result = Completer("sbi", device="cpu")(depth)
    assert result.depth[~result.filled].tobytes() == depth[~result.filled].tobytes()
    assert ((result.depth > 0) & (result.depth < (65535 if dtype == "u2" else np.inf)))[result.filled].all()


def run_python(code):
    frame = "import sys, numpy; from dcnlar_ros import Completer; depth = numpy.tri(480, 640, dtype='f4')\n"
    return subprocess.run(
        [sys.executable, "-c", frame + code],
        check=True,
        timeout=120,
        capture_output=True,
        text=True,
        cwd=Path(__file__).parents[1],
    )


def test_openvinos_telemetry_is_never_loaded(tmp_path, monkeypatch):
    pytest.importorskip("dcnlar_ros.runtime.openvino_program", reason="needs OpenVINO")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))  # so that it converts
    loaded = run_python("Completer('sbi', device='cpu')(depth); print(*sys.modules)").stdout.split()
    assert "openvino" in loaded
    assert not [name for name in loaded if "telemetry" in name and "openvino" in name]


def test_threads_that_share_a_completer_can_all_start_at_once():
    code = """
from concurrent.futures import ThreadPoolExecutor
print(len({each.depth.tobytes() for each in ThreadPoolExecutor(4).map(Completer('sbi', device='cpu'), [depth] * 8)}))
"""
    assert run_python(code).stdout.strip() == "1"


def test_without_openvino_torch_takes_over_and_says_so():
    code = "sys.modules['openvino'] = None; assert Completer('sbi', device='cpu')(depth).depth.all()"
    assert "Running on plain torch" in run_python(code).stderr


def test_the_cache_survives_damage_and_a_home_that_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert [cached("key", lambda made=made: made) for made in (b"first", b"second")] == [b"first"] * 2
    os.truncate(tmp_path / "dcnlar_ros" / "key", 34)
    assert cached("key", lambda: b"again") == b"again"
    monkeypatch.setenv("XDG_CACHE_HOME", __file__)
    assert cached("key", lambda: b"fresh") == b"fresh"


@pytest.mark.parametrize("name", ["dcnlar", "sbi"])
def test_the_gpus_program_on_cpu_tensors_keeps_readings_and_runs_on_when_capture_fails(name, caplog):
    depth, rgb = stereo_frame(120, 160)
    model = FrameModel(load_weights(f"{name}-lite")[0], half=True)
    colour = {"rgb": rgb, "has_colour": np.ones(depth.shape, "u1")} if name == "dcnlar" else {}
    inputs = {"depth": depth.view("i2"), **colour}
    program = TorchProgram(model, signature_of(inputs), torch.device("cpu"), capture=not torch.cuda.is_available())
    assert ("No CUDA graph" in caplog.text) != torch.cuda.is_available()
    dense = program(inputs)["dense"].view("u2")
    np.testing.assert_array_equal(dense[depth > 0], depth[depth > 0])
    error = np.abs(dense / Completer(name, device="cpu")(depth, rgb).depth - 1)[depth == 0]
    assert error.mean() < 5e-3


@pytest.mark.cuda
@needs_gpu
@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_the_cuda_graph_agrees_with_the_cpu_frame_after_frame(completer, dtype, caplog):
    on_gpu = Completer(completer.method)
    assert on_gpu.device.type == "cuda"
    for seed, size in enumerate([(480, 640), (480, 640), (479, 847)]):
        depth, rgb = stereo_frame(*size, seed)
        depth = depth.astype(dtype)
        assert_agree(on_gpu(depth, rgb), completer(depth, rgb), depth, 1e-2)
    assert "No CUDA graph" not in caplog.text


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_exported_model_matches(completer, dcnlar, tmp_path):
    pytest.importorskip("onnxscript", reason="needs the `export` extra")
    onnxruntime = pytest.importorskip("onnxruntime", reason="needs onnxruntime")
    depth, rgb, _ = box_and_wall(0, 479, 641)
    dcnlar("export", "-o", tmp_path / "model.onnx", "--size", "641x479", "--method", completer.method)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    inputs = {"depth": depth.astype("f4"), "rgb": rgb}
    dense, confidence = session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})
    expected = Completer(completer.method, device="cpu", runtime="torch")(inputs["depth"], rgb)
    np.testing.assert_array_equal(dense[depth > 0], depth[depth > 0])
    np.testing.assert_allclose(dense, expected.depth, rtol=1e-3)
    assert np.abs(confidence - expected.confidence).mean() < 1e-4
