from dataclasses import dataclass

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import box_and_wall

from dcnlar_ros import Completer
from dcnlar_ros.methods import grid
from dcnlar_ros.methods.dcnlar import DCNLAR
from dcnlar_ros.methods.evidence import gather_evidence
from dcnlar_ros.methods.frame import FrameModel
from dcnlar_ros.methods.sbi import split_bregman
from dcnlar_ros.methods.weights import load_weights


@given(st.integers(1, 8192), st.integers(1, 8192))
def test_the_grid_is_bounded(height, width):
    stride = grid.grid_stride(height, width)
    assert height * width / stride**2 <= grid.MAX_CELLS
    assert max(height, width) / stride <= grid.MAX_SIDE


def test_a_cell_keeps_its_nearest_reading():
    depth = torch.tensor([[[[0.0, 4, 0, 0, 8], [2, 4, 0, 0, 0]]]])
    assert grid.reduce_depth(depth, 2).flatten().tolist() == [2, 0, 8]


@pytest.mark.parametrize("stride", [2, 3])
def test_expanding_keeps_slopes_and_edges(stride):
    ramp = 1 + torch.arange(8.0 * stride)[:, None] + 2 * torch.arange(8.0 * stride)
    edge = torch.where(torch.arange(8 * stride) < 4 * stride, 1.0, 3.0).expand(8 * stride, -1)
    for image in (ramp, edge):
        back = grid.expand_depth(grid.reduce_mean(image[None, None], stride), stride, *image.shape)[0, 0]
        torch.testing.assert_close(back[stride:-stride, stride:-stride], image[stride:-stride, stride:-stride])


def test_the_rough_fill_takes_the_nearest_side():
    depth = torch.zeros(1, 1, 20, 60)
    depth[..., :10], depth[..., 50:] = 1, 3
    evidence = gather_evidence(depth)
    rough, sides = ((each + evidence.centre).exp()[0] for each in (evidence.rough, evidence.sides))
    torch.testing.assert_close(rough[0, 5, [12, 25, 35, 47]], torch.tensor([1.0, 1, 3, 3]), atol=1e-3, rtol=0)
    torch.testing.assert_close(sides[:2, 5, 15], torch.tensor([1.0, 3]), atol=1e-3, rtol=0)
    assert evidence.gap[0, 0, 5, 9] == 0 < evidence.gap[0, 0, 5, 10] < evidence.gap[0, 0, 5, 25]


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

        def readings(self, memory):
            return y, H

        def denoise(self, r, memory):
            return torch.linalg.solve(roughness + self.mu * identity, self.mu * r), memory

        def carry(self, u, b, memory):
            return u, b

    u, _ = split_bregman([Quadratic()] * 300, torch.zeros_like(y), None)
    torch.testing.assert_close(u, torch.linalg.solve(H.diag() + roughness, H * y))


def test_the_sbi_paper_preset_keeps_more_than_8_bits():
    truth = np.tile(1000 + 2 * np.arange(40, dtype=np.uint16), (40, 1))
    depth = truth.copy()
    depth[18:22, 10:30] = 0
    np.testing.assert_allclose(Completer("sbi", "sbi-paper")(depth).depth, truth, atol=2)


def test_the_dcnlar_paper_preset_learns():
    torch.manual_seed(0)
    method = DCNLAR("paper")
    assert all(25e6 < sum(each.numel() for each in stage.parameters()) < 124e6 for stage in method.network.stages)
    depth, _, truth = (torch.from_numpy(each.astype("f4"))[None, None] for each in box_and_wall(0, 33, 40))
    evidence = gather_evidence(depth)

    def loss():
        return ((method(evidence, torch.zeros(1, 4, 33, 40)).x + evidence.centre - truth.log()) ** 2).mean()

    before = loss()
    before.backward()
    torch.optim.SGD(method.parameters(), 1e-5).step()
    assert loss() < before


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", ["dcnlar-lite", "sbi-lite"])
def test_a_whole_frame_exports_to_onnx_with_static_shapes(name, tmp_path):
    onnx = pytest.importorskip("onnx", reason="needs onnx")
    depth, rgb, _ = box_and_wall(0, 479, 641)
    inputs = torch.from_numpy(depth.astype("f4")), torch.from_numpy(rgb)
    torch.onnx.export(FrameModel(load_weights(name)[0]).eval(), inputs, tmp_path / "model.onnx", verbose=False)
    graph = onnx.load(tmp_path / "model.onnx").graph
    assert [[side.dim_value for side in each.type.tensor_type.shape.dim] for each in graph.output] == [[479, 641]] * 2
    assert not {"NonZero", "Loop", "If"} & {node.op_type for node in graph.node}
