"""What holds for every frame and each preset that runs live."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import box_and_wall

from dcnlar_ros import Completer

SPECIAL = [0, np.nan, -1.5, np.inf, -np.inf]


@pytest.fixture(scope="module", params=["dcnlar-lite", "dcnlar-full", "sbi-lite"])
def completer(request, shipped):
    network = shipped(request.param)
    return Completer(network.config.method, network, "cpu", runtime="torch" if network.config.backbone else "auto")


@st.composite
def frames(draw, dtypes=("u2", ">u2", "f2", "f4", "f8")):
    """Noise over the type's whole useful range, strewn with special values. It has 50 readings or more."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.sampled_from([(1, 300), (300, 1), (15, 17), (48, 64), (61, 97), (3, 1400)]))
    dtype = np.dtype(draw(st.sampled_from(dtypes)))
    if dtype.kind == "u":
        depth, special = rng.choice([[1, 2], [65533, 65534], [1, 65534]])[rng.integers(0, 2, shape)], [0, 0, 65535]
    else:
        depth, special = np.exp(rng.uniform(-1, 1, shape) * draw(st.sampled_from([0.01, 1, 9]))), SPECIAL
    strewn = rng.random(shape) < draw(st.floats(0, 1))
    strewn.flat[:50] = False
    return np.where(strewn, rng.choice(special, shape), depth).astype(dtype), rng.integers(0, 256, (*shape, 3), "u1")


def holes_of(depth):
    return np.isnan(depth) | ((depth <= 0) & np.isfinite(depth))


@given(frames())
def test_readings_come_out_bit_for_bit_and_holes_become_distances(completer, frame):
    depth, rgb = frame
    before = depth.tobytes()
    result, holes = completer(depth, rgb), holes_of(depth)
    assert depth.tobytes() == before
    assert (result.filled == holes).all()
    for output in (result.depth, result.trusted):
        assert (output.shape, output.dtype) == (depth.shape, depth.dtype)
        assert output[~holes].tobytes() == depth[~holes].tobytes()
    estimates = result.depth[holes]
    assert ((estimates > 0) & (estimates < (65535 if depth.dtype.kind == "u" else np.inf))).all()


@given(frames())
def test_trusted_follows_the_confidence(completer, frame):
    result = completer(*frame)
    assert result.confidence.dtype == np.float32
    assert (result.confidence[~result.filled] == 1).all()
    assert ((result.confidence >= 0) & (np.rint(255 * result.confidence) < 255))[result.filled].all()
    sure = result.confidence >= 0.9
    assert (result.trusted[sure] == result.depth[sure]).all()
    unsure = result.trusted[~sure]
    assert (unsure == 0).all() if unsure.dtype.kind == "u" else np.isnan(unsure).all()


@given(frames(dtypes=["u2", "f4"]))
def test_readings_without_a_distance_guide_nothing_and_all_holes_are_alike(completer, frame):
    depth, rgb = frame
    plain = np.where((depth > 0) & (depth < 65535), depth, 0).astype(depth.dtype)
    holes = holes_of(depth)
    np.testing.assert_array_equal(completer(depth, rgb).depth[holes], completer(plain, rgb).depth[holes])


@pytest.mark.parametrize("dtype", ["u2", "f4"])
@pytest.mark.parametrize("readings", [0, 1, 49, 50])
def test_a_covered_lens_gets_no_invented_scene(completer, dtype, readings):
    depth = np.zeros((40, 40), dtype)
    depth.flat[:readings] = 900
    depth[-3:] = 65535 if dtype == "u2" else np.inf
    result = completer(depth)
    assert result.filled.any() == (readings == 50)
    if readings < 50:
        assert result.method is None
        np.testing.assert_array_equal(result.depth, depth if dtype == "u2" else np.where(depth == 0, np.nan, depth))
        np.testing.assert_array_equal(result.confidence, depth > 0)


@given(st.floats(-12, 12), st.sampled_from([(48, 64), (401, 333)]))
def test_depth_times_k_in_gives_depth_times_k_out(completer, exponent, size):
    depth, rgb, _ = box_and_wall(0, *size)
    k = 10**exponent
    plain, scaled = completer(depth.astype("f4"), rgb), completer((depth * k).astype("f4"), rgb)
    np.testing.assert_allclose(scaled.depth / k, plain.depth, rtol=2e-3)
    np.testing.assert_allclose(scaled.confidence, plain.confidence, atol=5e-3)


def test_millimetres_and_metres_agree(completer):
    depth, rgb, _ = box_and_wall()
    np.testing.assert_allclose(completer(depth, rgb).depth, 1000 * completer(depth / 1000, rgb).depth, atol=1)
