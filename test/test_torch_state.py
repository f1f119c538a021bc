"""Results do not depend on the caller's torch state, which is left as it was."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial

import numpy as np
import pytest
import torch
from samples import box_and_wall

from dcnlar_ros import Completer
from dcnlar_ros.runtime.torch_state import _Globals

DEPTH, RGB, _ = box_and_wall()


@contextmanager
def setting(put, value):
    put(value)
    try:
        yield
    finally:
        if put is torch.set_default_device:
            put(None)
        if hasattr(torch.backends, "fp32_precision"):
            torch.backends.fp32_precision = "none"
        torch.backends.cudnn.allow_tf32 = True
        _Globals().write()


STATES = {
    "bfloat16 autocast": partial(torch.autocast, "cpu", torch.bfloat16),
    "inference mode": torch.inference_mode,
    "no gradients": torch.no_grad,
    "float64": partial(setting, torch.set_default_dtype, torch.float64),
    "float16": partial(setting, torch.set_default_dtype, torch.float16),
    "meta device": partial(setting, torch.set_default_device, "meta"),
    "medium precision": partial(setting, torch.set_float32_matmul_precision, "medium"),
    "tf32 products": partial(setting, partial(setattr, torch.backends.cuda.matmul, "allow_tf32"), True),
    "no tf32 convolutions": partial(setting, partial(setattr, torch.backends.cudnn, "allow_tf32"), False),
}
if torch.__version__ >= "2.3":
    STATES["float16 autocast"] = partial(torch.autocast, "cpu", torch.float16)
if hasattr(torch.backends, "fp32_precision"):
    STATES["tf32 everywhere"] = partial(setting, partial(setattr, torch.backends, "fp32_precision"), "tf32")


def outcome(completer, depth=DEPTH, rgb=RGB):
    result = completer(depth, rgb)
    return result.depth, result.confidence


@cache
def usual():
    return outcome(Completer(device="cpu"))


def state():
    return _Globals.read(), torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.empty(0).device


@pytest.mark.parametrize("name", STATES)
def test_a_completer_made_and_first_called_in_any_state_gives_the_same_in_it_and_after_it(name):
    expected, seen = usual(), []
    with STATES[name]():
        before, completer = state(), Completer(device="cpu")
        # A CPU without reduced precision ignores those switches, so look at them too.
        completer._models["dcnlar"].register_forward_pre_hook(lambda *_: seen.append(_Globals.read()))
        np.testing.assert_array_equal(outcome(completer), expected)
        assert state() == before
    np.testing.assert_array_equal(outcome(completer), expected)
    assert seen == [_Globals()] * 2


def test_threads_that_overlap_restore_the_callers_state():
    expected, completer = usual(), Completer(device="cpu")
    with STATES["float64"](), ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(outcome, [completer] * 6)), [expected] * 6)
        assert torch.get_default_dtype() == torch.float64


def test_what_is_compiled_in_another_state_is_right(tmp_path, monkeypatch, caplog):
    pytest.importorskip("dcnlar_ros.runtime.openvino_program", reason="needs OpenVINO")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    depth = box_and_wall(0, 200, 200)[0].astype("f4")
    with STATES["bfloat16 autocast"](), STATES["float64"](), torch.inference_mode(), torch.device("meta"):
        dense = Completer("sbi", device="cpu")(depth).depth
    error = np.abs(dense / Completer("sbi", device="cpu", runtime="torch")(depth).depth - 1)[depth == 0]
    assert np.percentile(error, 98) < 1e-4
    assert not caplog.text
