import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from samples import box_and_wall

from dcnlar_ros import Completer, InputError
from dcnlar_ros.models.config import PRESETS
from dcnlar_ros.models.weights import SHIPPED, build_network, load_weights, save_weights

LITE = SHIPPED["dcnlar-lite"]


@pytest.mark.parametrize("name", ["dcnlar-lite", "sbi-lite", "sbi-paper"])
def test_shipped_weights_are_small_and_say_where_they_came_from(name):
    method, metadata = load_weights(name)
    assert SHIPPED[name].stat().st_size <= 3_000_000
    assert method.config.name == name
    assert metadata["command"].startswith("python -m training.train")
    assert method.calibration.tolist() != [1, 0]


def test_a_file_replaces_only_the_method_that_it_names(tmp_path):
    path = tmp_path / "my camera.safetensors"
    save_weights(build_network(PRESETS["sbi-lite"]), path)
    depth, rgb, _ = box_and_wall()
    shipped, mine = Completer(), Completer(weights=path)
    np.testing.assert_array_equal(mine(depth, rgb).depth, shipped(depth, rgb).depth)
    assert (mine(depth).depth != shipped(depth).depth).any()
    with pytest.raises(InputError, match="are for sbi, but the method is dcnlar"):
        Completer("dcnlar", path)


def rewritten(path, tensors=(), **metadata):
    save_file(load_file(LITE) | dict(tensors), path, load_weights(LITE)[1] | metadata)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.write_bytes(LITE.read_bytes()[:100_000]), "damaged"),
        (lambda path: torch.save({"pickle": 1}, path), "not safetensors"),
        (lambda path: save_file({"x": torch.ones(1)}, path), "version is missing"),
        (lambda path: rewritten(path, format_version="3"), "version is 3"),
        (lambda path: rewritten(path, preset="huge"), "dcnlar/huge"),
        (lambda path: rewritten(path, {"steps": torch.ones(1)}), "no known architecture"),
        (lambda path: rewritten(path, {"calibration": torch.full((2,), torch.nan)}), "NaN"),
    ],
)
def test_unusable_weights_are_explained(tmp_path, write, message):
    write(tmp_path / "weights")
    with pytest.raises(InputError, match=message):
        Completer(weights=tmp_path / "weights")
