from dataclasses import dataclass

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import box_and_wall

from dcnlar_ros import Completer
from dcnlar_ros.models import grid, surroundings
from dcnlar_ros.models.guard import Support
from dcnlar_ros.models.postprocess import postprocess, step_on_pixels
from dcnlar_ros.models.preprocess import preprocess
from dcnlar_ros.models.sbi import split_bregman


@given(st.integers(1, 8192), st.integers(1, 8192))
def test_the_grid_is_bounded(height, width):
    stride = grid.grid_stride(height, width)
    assert height * width / stride**2 <= grid.MAX_CELLS
    assert max(height, width) / stride <= grid.MAX_SIDE


def test_a_cell_keeps_its_nearest_reading():
    depth = torch.tensor([[0.0, 4, 0, 0, 8], [2, 4, 0, 0, 0]])
    assert grid.reduce_depth(depth, 2).flatten().tolist() == [2, 0, 8]


@pytest.mark.parametrize("stride", [2, 3])
def test_expanding_keeps_slopes_and_edges(stride):
    ramp = 1 + torch.arange(8.0 * stride)[:, None] + 2 * torch.arange(8.0 * stride)
    edge = torch.where(torch.arange(8 * stride) < 4 * stride, 1.0, 3.0).expand(8 * stride, -1)
    for image in (ramp, edge):
        cells = torch.nn.functional.avg_pool2d(image[None, None], stride)
        back = grid.expand_planes(grid.as_planes(cells), stride, tuple(image.shape))
        torch.testing.assert_close(back[stride:-stride, stride:-stride], image[stride:-stride, stride:-stride])


def test_the_prefill_takes_the_nearest_side():
    depth = torch.zeros(1, 1, 20, 60)
    depth[..., :10], depth[..., 50:] = 1, 3
    inputs = preprocess(depth)
    prefill, sides = ((each + inputs.centre).exp()[0] for each in (inputs.prefill, surroundings.sides(inputs.halved)))
    torch.testing.assert_close(prefill[0, 5, [12, 25, 35, 47]], torch.tensor([1.0, 1, 3, 3]), atol=1e-3, rtol=0)
    torch.testing.assert_close(sides[:2, 5, 15], torch.tensor([1.0, 3]), atol=1e-3, rtol=0)
    assert inputs.distance[0, 0, 5, 9] == 0 < inputs.distance[0, 0, 5, 10] < inputs.distance[0, 0, 5, 25]


def test_the_extremes_offer_a_thin_things_depth_across_a_gap():
    depth = torch.full((1, 1, 41, 81), 3.0)
    depth[..., 20, :10], depth[..., 20, 10:] = 1, 0
    inputs = preprocess(depth)
    extremes = (surroundings.extremes(inputs.prefill, 4) + inputs.centre).exp()[0, :, 10]
    torch.testing.assert_close(extremes[:, [12, 30]], torch.tensor([[1.0, 3], [3, 3]]), atol=1e-3, rtol=0)


def test_a_flying_pixel_joins_a_surface_and_slopes_and_poles_stay():
    row = torch.tensor([[[[1.0, 1, 1.4, 2.2, 3, 3, 3.2, 3.4, 3.6, 0.5, 3.6]]]])
    everywhere = torch.tensor(True)
    result = postprocess(row, row, Support(everywhere, everywhere))[0].flatten().tolist()
    assert result == pytest.approx([1, 1, 1, 3, 3, 3, 3.2, 3.4, 3.6, 0.5, 3.6])


@given(st.integers(0, 2**32))
def test_the_step_on_pixels_is_a_median_of_five_that_takes_readings_first(seed):
    estimate, readings, chance = torch.rand(3, 6, 7, generator=torch.Generator().manual_seed(seed))
    x = torch.where(chance < 0.5, readings, estimate)
    five = torch.stack([x[1:-1, 1:-1], x[:-2, :-2], x[:-2, 2:], x[2:, :-2], x[2:, 2:]])
    assert step_on_pixels(readings * (chance < 0.5), estimate)[1:-1, 1:-1].equal(five.median(0).values)


def test_the_step_on_pixels_keeps_a_line_as_wide_as_a_cell():
    estimate = torch.tensor([3.0, 3, 1, 1, 3, 3]).expand(6, -1)
    assert step_on_pixels(torch.zeros(6, 6), estimate).equal(estimate)


def test_split_bregman_converges_to_the_minimiser_of_a_quadratic_prior():
    """With ψ(u) = |Du|²/2, Eq. 1 is solved by (H + λ DᵀD) x = Hy."""
    size, weight = 30, 0.7
    identity = torch.eye(size, dtype=torch.float64)
    roughness = weight * identity.diff(dim=0).T @ identity.diff(dim=0)
    y = torch.arange(size, dtype=torch.float64).sin()
    H = (torch.arange(size) % 7 < 3).double()

    @dataclass
    class Quadratic:
        mu: float = 0.4

        def readings(self, state):
            return y, H

        def denoise(self, r, state):
            return torch.linalg.solve(roughness + self.mu * identity, self.mu * r), state

        def carry(self, u, b, state):
            return u, b

    u, _ = split_bregman([Quadratic()] * 300, torch.zeros_like(y), None)
    torch.testing.assert_close(u, torch.linalg.solve(H.diag() + roughness, H * y))


def test_the_sbi_paper_preset_keeps_more_than_8_bits():
    truth = np.tile(1000 + 2 * np.arange(40, dtype=np.uint16), (40, 1))
    depth = truth.copy()
    depth[18:22, 10:30] = 0
    np.testing.assert_allclose(Completer("sbi", "sbi-paper")(depth).depth, truth, atol=2)


def test_a_cell_takes_the_mean_colour_and_the_last_pixels_fill_up_the_last_cell():
    rgb = torch.arange(3 * 3 * 3, dtype=torch.uint8).reshape(3, 3, 3)
    assert grid.reduce_colour(rgb, 2)[0, 1].tolist() == [[7, 11.5], [20.5, 25]]


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_a_frame_in_bands_comes_out_as_in_one_piece(monkeypatch, dtype):
    depth, rgb, _ = box_and_wall(0, 59, 1301)
    complete = Completer(device="cpu", runtime="torch")
    whole = complete(depth.astype(dtype), rgb)
    monkeypatch.setattr(grid, "_BAND_PIXELS", 20_000)
    np.testing.assert_allclose(complete(depth.astype(dtype), rgb).depth, whole.depth, rtol=1e-3)
