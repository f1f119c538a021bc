"""The papers' equations, on cases that are small enough to work by hand."""

import math
from types import SimpleNamespace

import pytest
import torch

from dcnlar_ros.models.blocks import non_local_mean
from dcnlar_ros.models.config import PRESETS, preset_config
from dcnlar_ros.models.network import Prediction, StageState
from dcnlar_ros.models.preprocess import normalise_colour, preprocess
from dcnlar_ros.models.sbi import split_bregman
from dcnlar_ros.models.weights import build_network
from training.losses import gradient_loss, overall_loss

ROW = [(0, -1), (0, 0), (0, 1)]


def planes(*rows):
    return torch.tensor(rows, dtype=torch.float32)[None, :, None]


def test_eq_9_is_a_weighted_mean_of_the_neighbours():
    nothing, f = planes([0, 0, 0]), torch.tensor([1.0, 2, 5])
    Sz = non_local_mean(planes([8, 16, 32]), nothing, nothing, ROW, f.log()[:, None, None])
    # The border repeats: (8 + 2*8 + 5*16) / 8, (8 + 2*16 + 5*32) / 8 and (16 + 2*32 + 5*32) / 8.
    assert Sz.flatten().tolist() == pytest.approx([13, 25, 30])


def test_eq_10_takes_theta_from_the_cell_and_phi_from_its_neighbour():
    theta, phi = planes([0, math.log(2), 0], [0, math.log(3), 0]), planes([1, 0, 2], [1, 0, -1])
    Sz = non_local_mean(planes([1, 10, 100]), theta, phi, ROW, torch.zeros(()))
    # In the middle, f is 2 * 3, 1 and 4 / 3. At the ends θ is zero, and the mean is plain.
    assert Sz.flatten().tolist() == pytest.approx([4, (6 + 10 + 400 / 3) / (6 + 1 + 4 / 3), 70])


def test_eq_17_mixes_the_three_modules():
    network = build_network(preset_config("dcnlar", "lite", {"stages": 2}))
    network.steps.data = torch.tensor([[0.5, 0.2, 0.1], [0.25, 0.25, 2.0]])
    stage = SimpleNamespace(
        recover=lambda x, state: (x + 10, state),
        nlar=lambda z, state: 2 * z,
        consistency=lambda x, state: x - 3,
        upsample=lambda x, state: x,
    )
    del network.body
    network.body = SimpleNamespace(
        stages=[stage, stage],
        begin=lambda inputs: (torch.tensor(1.0), None),
        finish=lambda x, state, inputs: Prediction(x, x, x),
    )
    # 0.3 * 1 + 0.5 * 22 + 0.2 * 11 - 0.1 * -2, and then 0.5 * 13.7 + 0.25 * 47.4 + 0.25 * 23.7 - 2 * 10.7.
    assert [x.item() for x in network(None).stages] == pytest.approx([13.7, 3.225])


def test_no_weight_of_eq_17_may_be_negative():
    network = build_network(PRESETS["dcnlar-lite"])
    network.steps.data = torch.tensor([[3, 1, 1], [0.9, -0.4, -1], [0.5, 0.2, 0.7], [0.5, 0.2, 0.7]])
    network.constrain()
    assert network.steps[:3].flatten().tolist() == pytest.approx([0.75, 0.25, 1, 0.9, 0.05, 0.05, 0.5, 0.2, 0.7])


def test_eq_18_and_19():
    error = torch.tensor([[1.0, -1], [0, 4]])
    # Along x: |-2| and |4|. Along y: |-1| and |5|. Along the diagonal: |3|.
    assert gradient_loss(error) == 3 + 3 + 3
    assert overall_loss(error) == 6 / 4 + 18 / 4 + 9
    assert overall_loss(error, gradient_weight=0) == 6


def test_one_split_bregman_step_follows_eq_3_and_4():
    seen = []

    def denoise(r, state):
        seen.append(r.tolist())
        return r.mean().expand(2), state

    y, H = torch.tensor([10.0, 99]), torch.tensor([1.0, 0])
    iteration = SimpleNamespace(mu=3, readings=lambda state: (y, H), denoise=denoise, carry=lambda u, b, state: (u, b))
    split_bregman([iteration] * 2, torch.tensor([2.0, 2]), None)
    # x = (4, 2), u = (3, 3) and b = (-1, 1). Then x = (4, 4), less b.
    assert seen == [[4, 2], [5, 3]]


@pytest.mark.parametrize("place", [(0, 0), (5, 11), (30, 17), (46, 62)])
def test_every_reading_reaches_the_data_step_of_every_stage(place):
    depth = torch.zeros(1, 1, 47, 63)
    depth[(0, 0, *place)] = 2
    inputs = preprocess(depth, normalise_colour(torch.zeros(1, 3, 47, 63), torch.ones(1, 1, 1, 1)))
    body = build_network(PRESETS["dcnlar-lite"]).body
    _, state = body.begin(inputs)
    for stage in body.stages:
        cell = tuple(index // 2 ** (stage.level + 1) for index in place)
        assert state.readings[stage.level][(0, 1, *cell)] > 0


@pytest.mark.parametrize(("outlier_logit", "expected"), [(-30, 0.01 / 1.04), (30, 0)])
def test_the_data_step_shifts_a_hole_by_the_residual_of_its_rim_unless_that_is_judged_wrong(outlier_logit, expected):
    stage = build_network(PRESETS["dcnlar-lite"]).body.stages[0]
    y, mask = planes([0.1, 0.2, 0.3, 0.4, 0.5, 0.6]), planes([1, 1, 0, 0, 0, 0])
    heads = {"outlier": torch.full_like(y, outlier_logit), "gains": torch.full_like(y, 30)}
    state = StageState(None, readings={stage.level: torch.cat([y * mask, mask], 1)}, heads=heads)
    F = stage.consistency(y + 0.01, state)
    # The rim reaches two cells, and its residual is damped by 1 + (0.01 / 0.05)².
    assert F.flatten()[2:].tolist() == pytest.approx([expected, expected, 0, 0], abs=1e-5)


def test_the_paper_preset_has_the_layers_of_section_3_3():
    with torch.device("meta"):
        stages = build_network(PRESETS["dcnlar-paper"]).body.stages

    def widths(module):
        return [each.out_channels for each in module.modules() if isinstance(each, torch.nn.Conv2d)]

    assert len(stages) == 4
    assert widths(stages[0].unet) == [64, 128, 256, 512, 1024, 2048, 1024, 512, 256, 128, 64, 3]
    assert widths(stages[0].dc) == [32, 32, 32, 1]
