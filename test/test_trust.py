"""Promise 7: an estimate is trusted only where something shows that its hole belongs to a measured surface."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dcnlar_ros import Completer
from dcnlar_ros.models.guard import find_support
from dcnlar_ros.models.weights import load_weights
from dcnlar_ros.synthetic.textures import smooth_noise

SIZES = [(240, 320), (360, 640), (480, 640), (479, 847), (720, 1280)]
EXPOSURES = {"good": 1, "dim": 0.5, "dark": 0.05, "saturated": 6, "none": None}


def bold(network):
    """A network that is sure of everything, so that the guard alone stands between it and a wrong result."""
    network.calibration.copy_(torch.tensor([0.0, 9]))
    return network


@pytest.fixture(scope="module", params=["dcnlar-lite", "dcnlar-full", "sbi-lite", "bold"])
def complete(request, shipped):
    network = bold(shipped("dcnlar-lite")) if request.param == "bold" else shipped(request.param)
    return Completer(network.config.method, network, "cpu", runtime="torch")


def room(rng, size, height=None, pitch=None):
    """A floor and a wall: metres, colour, and the colours that it holds."""
    height, pitch = height or rng.uniform(0.4, 1.4), rng.uniform(0, 0.8) if pitch is None else pitch
    down = np.tile((np.arange(size[0], dtype="f4")[:, None] - size[0] / 2) / (0.8 * size[1]), size[1])
    to_floor = height / np.maximum(down * np.cos(pitch) + np.sin(pitch), 1e-3)
    to_wall = rng.uniform(3, 7) / (np.cos(pitch) - down * np.sin(pitch))
    paints = rng.uniform(70, 220, (2, 3)).astype("f4")
    return np.minimum(to_floor, to_wall), paints[(to_floor < to_wall).astype(int)], paints


def photo(rng, rgb, exposure=1):
    if exposure is None:
        return None
    shading = 3 * smooth_noise(rng, rgb.shape[:2], 8)[..., None]
    noise = 2 * rng.standard_normal(rgb.shape, "f4")
    return (cv2.GaussianBlur(rgb + shading, (0, 0), 0.7) * exposure + noise).clip(0, 255).astype("u1")


def measured(rng, metres, hole):
    return np.where(hole, np.nan, metres * (1 + 0.003 * smooth_noise(rng, metres.shape, 3))).astype("f4")


def outline(rng, size, least_width):
    """A box, an ellipse or a band, at any angle and anywhere."""
    width = np.exp(rng.uniform(np.log(least_width), np.log(size[1] / 4)))
    box = tuple(rng.uniform(0, size[::-1])), (width, width * rng.choice([1.0, 2, 300])), rng.choice([0.0, 90, 25, 45])
    mask = np.zeros(size, "u1")
    if rng.random() < 0.5:
        cv2.ellipse(mask, box, 1, -1)
    else:
        cv2.fillConvexPoly(mask, cv2.boxPoints(box).astype("i4"), 1)
    return mask > 0


def another_colour(rng, paints):
    """One that is not theirs, nor any blend of them."""
    while True:
        colour = rng.uniform(0, 240, 3).astype("f4")
        if (np.maximum(paints.min(0) - colour, colour - paints.max(0)) > 60).any():
            return colour


def scene_that_hides_something(seed, size, light):
    rng = np.random.default_rng(seed)
    metres, rgb, paints = room(rng, size)
    thing = outline(rng, size, 2 if light == "good" else 24 * np.sqrt(size[0] * size[1] / (480 * 640)))
    truth = np.where(thing, rng.choice([0.6 * metres[thing].min(), 2 * metres[thing].max()]), metres)
    rgb[thing] = another_colour(rng, paints)
    rim = cv2.GaussianBlur(thing.astype("f4"), (0, 0), 2) * (1 + 0.6 * smooth_noise(rng, size, 5)) > 0.4
    return measured(rng, truth, thing | (rim & (rng.random() < 0.5))), photo(rng, rgb, EXPOSURES[light]), truth, thing


def share_trusted_and_wrong(result, truth, thing):
    return (np.abs(result.trusted[thing] / truth[thing] - 1) > 0.05).mean()


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.sampled_from(SIZES), st.sampled_from(list(EXPOSURES)))
def test_a_hole_that_hides_something_else_is_not_trusted(complete, seed, size, light):
    depth, rgb, truth, thing = scene_that_hides_something(seed, size, light if complete.uses_colour else "none")
    assert share_trusted_and_wrong(complete(depth, rgb), truth, thing) <= 0.02


@settings(max_examples=6)
@given(st.integers(0, 2**32), st.sampled_from([(48, 64), (61, 83)]))
def test_the_same_holds_for_sbis_paper_preset_on_frames_that_it_finishes_quickly(seed, size):
    depth, _, truth, thing = scene_that_hides_something(seed, size, "none")
    result = Completer("sbi", bold(load_weights("sbi-paper")[0]), "cpu")(depth)
    assert share_trusted_and_wrong(result, truth, thing) <= 0.02


@pytest.mark.parametrize("size", [(480, 640), (720, 1280)])
@pytest.mark.parametrize(("left", "colour"), [(300, (230, 70, 60)), (301, (150, 150, 60)), (302, (120, 120, 200))])
def test_a_thin_pole_of_another_hue_is_not_trusted_as_the_wall(size, left, colour):
    rng, pole, rgb = np.random.default_rng(0), np.zeros(size, bool), np.full((*size, 3), 120, "f4")
    pole[:, left : left + 2], rgb[:, left : left + 2] = True, colour
    complete = Completer("dcnlar", bold(load_weights("dcnlar-lite")[0]), "cpu", runtime="torch")
    assert np.isnan(complete(measured(rng, np.full(size, 3.0), pole), photo(rng, rgb)).trusted[pole]).all()


@pytest.mark.parametrize("reading", [np.inf, -np.inf])
@pytest.mark.parametrize("side", [10, 60])
def test_holes_among_readings_without_a_distance_are_not_trusted(complete, reading, side):
    rng, depth = np.random.default_rng(0), np.full((480, 640), 3, "f4")
    region = depth[200 : 200 + side, 300 : 300 + side]
    region[:] = np.where(rng.random(region.shape) < 0.5, reading, np.nan)
    result = complete(depth, photo(rng, np.full((480, 640, 3), 150, "f4")))
    assert np.isnan(result.trusted[result.filled]).all()


@pytest.mark.parametrize("margin", [np.s_[:3], np.s_[-9:], np.s_[:, :20], np.s_[:, -50:]])
def test_nothing_is_trusted_past_the_last_reading(complete, margin):
    rng, hole = np.random.default_rng(0), np.zeros((480, 640), bool)
    hole[margin] = True
    result = complete(measured(rng, np.full(hole.shape, 2.0), hole), photo(rng, np.full((480, 640, 3), 150, "f4")))
    assert np.isnan(result.trusted[hole]).all()


@pytest.mark.parametrize("pitch", [0.3, 0.7])
def test_holes_in_a_floor_are_trusted_and_do_not_rise(complete, pitch):
    rng, size = np.random.default_rng(0), (480, 640)
    metres, rgb, _ = room(rng, size, 1.2, pitch)
    hole = np.zeros(size, "u1")
    for centre in rng.integers([30, 280], [610, 450], (25, 2)).tolist():
        cv2.circle(hole, centre, int(rng.integers(5, 25) if complete.uses_colour else 4), 1, -1)
    trusted = complete(measured(rng, metres, hole), photo(rng, rgb)).trusted[hole > 0]
    assert np.isfinite(trusted).mean() > 0.6
    assert np.nanmax(1 - trusted / metres[hole > 0]) <= 0.03  # of the camera's height


@settings(max_examples=10)
@given(st.integers(0, 2**32))
@example(18)  # an estimate with a step within one block
@example(62)  # a wall and a floor of like colours
@example(78)  # a gap that has only a column
def test_a_trusted_floor_does_not_rise_at_the_foot_of_a_wall(complete, seed):
    rng, size = np.random.default_rng(seed), (480, 640)
    metres, rgb, paints = room(rng, size, 1.2)
    is_floor, hole = (rgb == paints[1]).all(2), smooth_noise(rng, size, rng.uniform(5, 30)) > 0.8
    trusted = complete(measured(rng, metres, hole), photo(rng, rgb)).trusted
    assert not ((1 - trusted / metres)[hole & is_floor] > 0.03).any()


@pytest.mark.parametrize(("share_measured", "share_shown"), [(0.2, 0), (0.6, 1)])
def test_a_few_scattered_readings_are_no_surface(share_measured, share_shown):
    blocks = np.random.default_rng(0).random((1, 1, 60, 80)) < share_measured
    coverage = torch.tensor(blocks.repeat(2, 2).repeat(2, 3)).float()
    flat = no_doubt = torch.zeros_like(coverage)
    shown = find_support(flat, flat, coverage, no_doubt, torch.full((1, 3, 120, 160), 150.0)).shown
    assert shown[..., 20:-20, 20:-20].float().mean().item() == pytest.approx(share_shown, abs=0.1)
