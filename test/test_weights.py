import json
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from samples import box_and_wall

from dcnlar_ros import Completer, InputError
from dcnlar_ros.models.config import PRESETS, preset_config
from dcnlar_ros.models.preprocess import preprocess
from dcnlar_ros.models.sbi_lite import LiteIteration
from dcnlar_ros.models.weights import SHIPPED, build_network, load_weights, reshaped, restore_network, save_weights
from dcnlar_ros.result import _say_that_nothing_is_rejected
from dcnlar_ros.synthetic.faults import sense
from dcnlar_ros.synthetic.render import render
from dcnlar_ros.synthetic.scenes import random_scene

LITE = SHIPPED["dcnlar-lite"]


@pytest.mark.parametrize("name", ["dcnlar-lite", "dcnlar-full", "sbi-lite", "sbi-paper"])
def test_shipped_weights_are_small_and_say_where_they_came_from(name):
    method, metadata = load_weights(name)
    assert SHIPPED[name].stat().st_size <= (20e6 if name == "dcnlar-full" else 3e6)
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


@pytest.fixture
def released(tmp_path):
    def fetch(name):
        command = ["git", "show", f"4c5e438:dcnlar_ros/methods/shipped/{name}.safetensors"]
        shown = subprocess.run(command, capture_output=True, cwd=Path(__file__).parent)
        if shown.returncode:
            pytest.skip("needs the git history, which holds the weights of 0.1.0")
        (tmp_path / name).write_bytes(shown.stdout)
        return tmp_path / name

    return fetch


@pytest.mark.parametrize(("name", "error_in_0_1_0"), [("dcnlar-lite", 9.61), ("sbi-lite", 34.82)])
def test_weights_of_format_1_are_as_accurate_as_they_were_and_reject_nothing(released, name, error_in_0_1_0, caplog):
    depth, rgb, truth = box_and_wall(0, 120, 160)
    depth[40:70, 100:130] = 0
    completer = Completer(name.partition("-")[0], released(name), "cpu")
    error = np.abs(completer(depth, rgb).depth.astype(float) - truth)[depth == 0].mean()
    assert error == pytest.approx(error_in_0_1_0, rel=0.02)

    depth[100, 20] = 300
    _say_that_nothing_is_rejected.cache_clear()  # it does so once in a process
    for result in (completer(depth, rgb), completer(depth, rgb)):
        np.testing.assert_array_equal(result.clean, result.trusted)
    assert caplog.text.count("reject none") == 1


def test_the_paper_preset_of_format_1_gains_a_mask_and_a_judgement_that_change_nothing():
    config = preset_config("dcnlar", "paper", {"encoder_widths": [8, 16], "stages": 2})
    old = {}
    for name, tensor in build_network(config).state_dict().items():
        tensor = tensor[:, :-1] if re.search(r"(first|dc\.0)\.0\.weight", name) else tensor
        tensor = tensor[:-1] if "unet.last" in name else tensor
        old[name.replace("body.", "network.")] = tensor + 1
    del old["outlier_threshold"]
    network = restore_network(config, old, version=1)
    first = network.body.stages[1].unet.first[0].weight
    assert first[:, :5].equal(old["network.stages.1.unet.first.0.weight"])
    assert not first[:, 5].any()
    assert not network.body.stages[1].dc[0][0].weight[:, 2].any()
    assert network.outlier_threshold == 1


def test_reshaping_keeps_the_channels_in_common(released):
    old = load_weights(released("dcnlar-lite"))[0]
    new = reshaped(old, PRESETS["dcnlar-lite"])
    assert new.config == PRESETS["dcnlar-lite"] != old.config
    assert new.body.stages[3].heads.linear.weight.equal(old.body.stages[3].heads.linear.weight)


def test_a_widened_network_starts_out_as_the_narrow_one():
    narrow = load_weights("dcnlar-lite")[0]
    wide = reshaped(
        narrow, replace(narrow.config, encoder_widths=(40, 48, 64, 96, 99), decoder_widths=(24, 40, 64, 64))
    )
    depth, rgb, _ = box_and_wall()
    before, after = (Completer("dcnlar", each, "cpu", runtime="torch")(depth, rgb) for each in (narrow, wide))
    np.testing.assert_allclose(after.depth, before.depth, atol=1)


def test_an_option_that_a_file_does_not_know_stays_off(tmp_path):
    metadata = load_weights("sbi-lite")[1]
    architecture = json.loads(metadata["architecture"])
    assert architecture.pop("pixel_step")
    save_file(load_file(SHIPPED["sbi-lite"]), tmp_path / "older", metadata | {"architecture": json.dumps(architecture)})
    assert not load_weights(tmp_path / "older")[0].config.pixel_step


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


@pytest.mark.parametrize("module", ["nlar", "consistency"])
def test_the_shipped_dcnlar_is_worse_without_a_module(module):
    """The data step corrects small offsets, so it shows far more in the median error than in the mean."""
    whole = load_weights("dcnlar-lite")[0]
    ablated = restore_network(replace(whole.config, **{module: False}), whole.state_dict())
    completers, errors = [Completer("dcnlar", each, "cpu", runtime="torch") for each in (whole, ablated)], []
    for seed in range(6):
        rng = np.random.default_rng([11, seed])
        rgb, truth, _ = render(random_scene(rng, 240, 320))
        for depth in (sense(rng, truth, rgb), truth * (rng.random(truth.shape) < 0.01)):
            pixels = [np.abs(each(depth, rgb).depth / truth - 1)[depth == 0] for each in completers]
            errors.append([(each.mean(), np.median(each)) for each in pixels])
    with_it, without_it = np.exp(np.log(errors).mean(0))
    mean, median = without_it / with_it
    assert mean > (1.05 if module == "nlar" else 1)
    assert median > 1.03


def test_in_sbi_a_reading_reaches_the_estimate_through_the_x_step_alone():
    depth = torch.ones(1, 1, 64, 64)
    depth[..., 21:27, 21:27] = 3  # between the cells that the coarsest level starts from
    inputs, steps = preprocess(depth), []
    for consistency in (True, False):
        torch.manual_seed(0)
        x = build_network(preset_config("sbi", "lite", {"consistency": consistency})).eval()(inputs).x[0, 0]
        steps.append((x[24, 24] - x[50, 50]).exp().item())
    assert steps == pytest.approx([3, 1], rel=0.2)


def test_the_shipped_sbi_is_worse_without_b_and_much_worse_without_its_x_step(monkeypatch):
    def error(**changes):
        shipped = load_weights("sbi-lite")[0]
        network = restore_network(replace(shipped.config, **changes), shipped.state_dict())
        complete, errors = Completer("sbi", network, "cpu", runtime="torch"), []
        for seed in range(6):
            rng = np.random.default_rng([11, seed])
            rgb, truth, _ = render(random_scene(rng, 240, 320))
            for depth in (sense(rng, truth, rgb), truth * (rng.random(truth.shape) < 0.01)):
                errors.append(np.abs(complete(depth).depth / truth - 1)[depth == 0].mean())
        return np.exp(np.log(errors).mean())

    whole, without_x_step, carry = error(), error(consistency=False), LiteIteration.carry
    monkeypatch.setattr(LiteIteration, "carry", lambda level, u, b, state: carry(level, u, 0 * b, state))
    without_b = error()
    assert without_b > 1.005 * whole
    assert without_x_step > 1.05 * without_b


def test_sbis_paper_preset_of_format_1_keeps_its_schedule(released):
    config = load_weights(released("sbi-paper"))[0].config
    assert (config.stages, config.snaps) == (24, True)


@pytest.mark.parametrize("name", ["dcnlar-lite", "dcnlar-full"])
def test_an_edge_in_the_colour_is_followed_across_a_wide_hole(shipped, name):
    complete, wrong = Completer("dcnlar", shipped(name), "cpu", runtime="torch"), []
    for rng in map(np.random.default_rng, range(8)):
        rows, columns = np.indices((160, 208)) - rng.integers([70, 90], [90, 118])[:, None, None]
        angle = rng.uniform(0, 2 * np.pi)
        is_near = np.sin(angle) * rows + np.cos(angle) * columns > rng.uniform(-8, 8)
        truth = np.where(is_near, 1, rng.uniform(1.3, 3)).astype("f4")
        hole = (np.abs(rows) < rng.integers(25, 60)) & (np.abs(columns) < rng.integers(25, 60))
        paints = rng.permutation([rng.uniform(30, 110, 3), rng.uniform(150, 230, 3)])
        rgb = (paints[is_near.astype(int)] + rng.normal(0, 2, (160, 208, 3))).astype("u1")
        wrong.append((np.abs(complete(truth * ~hole, rgb).depth / truth - 1) > 0.05)[hole].mean())
    assert np.mean(wrong) < 0.05


@pytest.mark.parametrize("name", ["dcnlar-lite", "dcnlar-full"])
def test_no_weight_of_eq_17_is_negative_in_the_shipped_dcnlar(name):
    steps = load_weights(name)[0].steps
    assert (steps > 0).all()
    assert (steps[:, :2].sum(1) < 1 + 1e-6).all()


@pytest.mark.parametrize("name", ["dcnlar-lite", "sbi-lite"])
def test_every_level_of_a_shipped_network_is_alive(name):
    network, alive = load_weights(name)[0], []
    for level in [*network.body.encoder.levels, *(stage.decoder for stage in network.body.stages)]:
        level.register_forward_hook(
            lambda _, inputs, features: alive.append((features.amax((0, 2, 3)) > 0).float().mean())
        )
    rng = np.random.default_rng(0)
    rgb, truth, _ = render(random_scene(rng, 240, 320))
    Completer(network.config.method, network, "cpu", runtime="torch")(sense(rng, truth, rgb), rgb)
    assert len(alive) == 9
    assert min(alive) > 0.8


def test_specks_are_rejected_and_a_measured_pole_is_not(completer):
    rng = np.random.default_rng(0)
    depth = np.tile(np.linspace(2500, 3000, 640), (480, 1)) * rng.normal(1, 0.002, (480, 640))
    rgb, specks, pole = rng.normal(150, 3, (480, 640, 3)), np.zeros((480, 640), bool), np.s_[:, 401:403]
    for row, column in rng.integers(10, [470, 380], (40, 2)):
        specks[row : row + 2, column : column + 2] = True
    depth[specks], depth[pole], rgb[pole] = 900, 1200, 40
    result = completer(depth.astype("u2"), rgb.astype("u1"))
    assert result.rejected[specks].mean() > 0.85
    assert result.rejected[pole].mean() < 0.1
    assert result.rejected.mean() < 0.02
    np.testing.assert_array_equal(result.clean, result.depth * ~result.rejected)
