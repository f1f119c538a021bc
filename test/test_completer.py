import subprocess
import sys

import numpy as np
import pytest
import torch
from samples import box_and_wall

from dcnlar_ros import Completer, InputError
from dcnlar_ros.depth import nearest_fill
from dcnlar_ros.runtime import device
from dcnlar_ros.synthetic.scenes import random_scene
from dcnlar_ros.synthetic.stereo import match_stereo

DEPTH, RGB, _ = box_and_wall()


def test_shipped_weights_beat_nearest_fill_on_stereo_holes(completer):
    completer = Completer(completer.method, device="cpu", runtime="torch")
    ours = theirs = 0
    for seed in range(4):
        rng = np.random.default_rng([9, seed])
        view, depth = match_stereo(rng, random_scene(rng))
        ours += np.abs(completer(depth, view.rgb).depth - view.depth)[depth == 0].mean()
        theirs += np.abs(nearest_fill(depth) - view.depth)[depth == 0].mean()
    assert ours < 0.9 * theirs


@pytest.mark.parametrize("size", [(240, 320), (479, 847), (1080, 1920)])
def test_a_flat_wall_stays_flat_at_any_size(completer, size):
    completer = Completer(completer.method, device="cpu", runtime="torch")  # compiling takes seconds for each size
    depth = np.full(size, 2000, np.uint16)
    depth[size[0] // 2 : size[0] // 2 + size[0] // 10, 100 : 100 + size[1] // 10] = 0
    result = completer(depth, np.full((*size, 3), 120, np.uint8))
    np.testing.assert_allclose(result.depth, 2000, rtol=0.02)


def test_auto_chooses_by_colour():
    auto = Completer(device="cpu")
    for method, rgb in (("dcnlar", RGB), ("sbi", None)):
        assert auto(DEPTH, rgb).method == method
        np.testing.assert_array_equal(auto(DEPTH, rgb).depth, Completer(method, device="cpu")(DEPTH, RGB).depth)


def test_views_and_read_only_arrays_work(completer):
    bgr = RGB[..., ::-1].copy()
    bgr.flags.writeable = False
    np.testing.assert_array_equal(
        completer(np.asfortranarray(DEPTH), bgr[..., ::-1]).depth, completer(DEPTH, RGB).depth
    )


@pytest.mark.parametrize(
    ("depth", "rgb", "message"),
    [
        (DEPTH, RGB[1:], "Colour is 64x47 but depth is 64x48"),
        (DEPTH, RGB / 255, "uint8"),
        (DEPTH, RGB[..., 0], "height x width x 3"),
        (DEPTH.astype(np.int32), None, "type int32"),
        (RGB, None, "one channel"),
        (DEPTH[:0], None, "1 to 8192"),
        (np.broadcast_to(np.uint16(1), (10**6, 10**6)), None, "1 to 8192"),
    ],
)
def test_bad_frames_are_explained(depth, rgb, message):
    with pytest.raises(InputError, match=message):
        Completer("dcnlar")(depth, rgb)


@pytest.mark.parametrize("option", [{"method": "x"}, {"device": "x"}, {"depth_scale": 0}, {"trust_threshold": 90}])
def test_bad_options_are_explained(option):
    with pytest.raises(InputError, match=r"Choose|[Gg]ive"):
        Completer(**option)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a usable GPU")
def test_a_gpu_that_torch_cannot_use(monkeypatch, caplog):
    with pytest.raises(InputError, match="finds no GPU"):
        Completer(device="cuda")
    monkeypatch.setattr(device, "GPU_FILES", (__file__,))
    assert Completer().device.type == "cpu"
    assert "cannot use" in caplog.text


def test_the_python_interface_imports_no_ros():
    code = "import sys; from dcnlar_ros import Completer; Completer(); assert 'rclpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
