"""Each runtime against plain torch, and the export."""

import os
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from samples import box_and_wall

from dcnlar_ros import Completer, InputError
from dcnlar_ros.models.config import preset_config
from dcnlar_ros.models.network import Network, Prediction
from dcnlar_ros.runtime.cache import cached
from dcnlar_ros.runtime.child import in_child_process
from dcnlar_ros.runtime.pool import CALLS_KEPT, ProgramPool
from dcnlar_ros.runtime.program import signature_of
from dcnlar_ros.synthetic.scenes import random_scene
from dcnlar_ros.synthetic.stereo import match_stereo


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


@pytest.mark.parametrize("size", [(48, 64), (200, 200)], ids=["torch", "openvino"])
@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_an_estimate_that_is_not_finite_is_an_error(size, fault):
    depth = box_and_wall(0, *size)[0]
    completer = Completer("sbi", Faulty(fault), "cpu")
    for dtype in ("u2", "f4") if size == (48, 64) else ("u2",):
        with pytest.raises(InputError, match="not finite"):
            completer(depth.astype(dtype))
    assert completer(np.where(depth, 2000, 0).astype("u2")).depth.all()


class Faulty(Network):
    """It fails at the few cells that are much nearer than the rest."""

    def __init__(self, fault):
        super().__init__(preset_config("sbi", "lite"))
        self.fault = torch.nn.Parameter(torch.tensor(fault))

    def forward(self, inputs):
        return Prediction(torch.where(inputs.prefill < -0.5, self.fault, inputs.prefill), inputs.mask, inputs.mask)


def test_plain_torch_serves_alternating_sizes_and_types_while_they_compile(tmp_path, monkeypatch, caplog):
    openvino = pytest.importorskip("dcnlar_ros.runtime.openvino_program", reason="needs OpenVINO")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    may_compile, compiled, served = threading.Event(), [], []

    def compile_when_told(call):
        assert may_compile.wait(60)
        compiled.append(in_child_process(call) if not compiled else call())  # one child shows that it works
        return compiled[-1]

    run = openvino.OpenVINOProgram.__call__
    monkeypatch.setattr(openvino, "in_child_process", compile_when_told)
    monkeypatch.setattr(openvino.OpenVINOProgram, "__call__", lambda *each: served.append(1) or run(*each))
    completer = Completer("sbi", device="cpu", background_compile=True)
    frames = [box_and_wall(0, 200, 200)[0], box_and_wall(0, 200, 240)[0].astype("f4")]
    plain = [completer(depth) for depth in frames * 2][:2]
    assert not served
    may_compile.set()
    for depth in frames:
        completer(depth)
        for thread in [each for each in threading.enumerate() if each.name == "compile"]:
            thread.join()
    served.clear()
    for depth, expected in zip(frames * 2, plain * 2):
        assert_agree(completer(depth), expected, depth, 1e-3)
    assert (len(compiled), len(served)) == (2, 4)
    assert not caplog.text


def test_a_child_process_hands_back_its_answer_or_its_error():
    assert in_child_process(partial(bytes, 1 << 20)) == bytes(1 << 20)
    with pytest.raises(RuntimeError, match="negative count"):
        in_child_process(partial(bytes, -1))
    with pytest.raises(RuntimeError, match="status 9"):
        in_child_process(partial(os._exit, 9))


def test_the_pool_keeps_every_program_of_a_size_in_use_and_drops_the_others():
    pool = ProgramPool()
    old, first, second = (signature_of({"depth": np.zeros(size)}) for size in (1, 2, 3))
    for signature in (old, first):
        pool.put(signature, "unused", print)
    for signature in [first, second] * CALLS_KEPT:
        pool.put(signature, "used", pool.take(signature, "used") or print)
    assert pool.take(first, "unused")
    assert not pool.take(old, "unused")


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
