"""Stream: what it remembers, what it forgets, and how it steadies."""

import tracemalloc
from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dcnlar_ros import InputError, Result, Stream
from dcnlar_ros.geometry.camera_model import CameraModel
from dcnlar_ros.observation import Observation
from dcnlar_ros.result import ESTIMATED, MEASURED, NOTHING, REMEMBERED, Cells
from dcnlar_ros.stream import Fusion
from dcnlar_ros.synthetic import drives

SIZE = (120, 160)
INTRINSICS = drives.intrinsics(*SIZE)
HOLE = np.s_[30:60, 60:100]


@cache
def approach():
    return list(drives.approach(0, *SIZE))


@cache
def crossing(frames=20, speed=0.0):
    return list(drives.crossing(0, *SIZE, frames, speed))


def room():
    return approach()[0]


def holed(depth):
    depth = depth.copy()
    depth[HOLE] = 0
    return depth


def is_right(depth, truth):
    return np.abs(depth - truth) < 0.05 * truth


class Unaided:
    """A stream whose network trusts no estimate. It is quick, and holds for any weights."""

    def __init__(self, memory=1.0):
        self._fusion = Fusion(memory)

    def __call__(self, depth, rgb, stamp, pose=None, unit=1.0, outlier=None):
        filled, zeros = depth == 0, np.zeros(depth.shape, np.float32)
        cells = Cells(zeros, zeros if outlier is None else outlier, 0.5, 1)
        dense = np.where(filled, np.median(depth[~filled]), depth).astype(depth.dtype)
        model = CameraModel(*depth.shape, *INTRINSICS)
        observation = Observation(depth, unit, rgb, None, model, stamp, pose)
        return self._fusion.fuse(observation, Result(dense, filled, "dcnlar", unit, 0.9, cells))


@pytest.fixture(scope="module")
def stream():
    """Each test's stamps start again, which starts it afresh."""
    return Stream(INTRINSICS, device="cpu")


@pytest.mark.parametrize("by", ["colour", "pose", "pose alone"])
def test_a_box_inside_the_minimum_range_stays_in_place(by):
    stream = Unaided()
    for shot in approach():
        rgb, pose = None if by == "pose alone" else shot.rgb, None if by == "colour" else shot.pose
        result = stream(np.rint(1000 * shot.depth).astype(np.uint16), rgb, shot.stamp, pose, unit=0.001)
    assert not shot.depth[shot.subject].any()
    assert is_right(result.clean, 1000 * shot.truth)[shot.subject].mean() > 0.7
    assert is_right(result.clean, 1000 * shot.truth)[result.source == REMEMBERED].mean() > 0.95


@pytest.mark.parametrize("has_colour", [True, False])
@pytest.mark.parametrize(("frames", "speed", "every"), [(20, 0.0, 1), (20, 0.3, 1), (20, 0.0, 4), (70, 0.0, 1)])
def test_a_person_who_crosses_leaves_no_ghost(frames, speed, every, has_colour):
    stream, shots = Unaided(), crossing(frames, speed)[::every]
    for shot in shots:
        behind = cv2.erode(shot.truth, np.ones((3, 3))) > 1.6  # an edge's own pixels have the colours of both sides
        depth = shot.depth * (shot.truth < (3 if has_colour else 9))  # only colour can show who has left a void
        result = stream(depth, shot.rgb if has_colour else None, shot.stamp)
        assert np.count_nonzero(result.clean[behind] < 1.5) <= 0.002 * shot.subject.sum()
        assert is_right(result.clean, shot.truth)[shot.subject].all()


@pytest.mark.parametrize("has_colour", [True, False])
def test_a_reading_is_kept_for_as_long_as_asked(has_colour):
    stream, depth, rgb = Unaided(memory=0.5), room().truth, room().rgb if has_colour else None
    stream(depth, rgb, 0.0)
    for stamp, source in [(0.2, REMEMBERED), (0.4, REMEMBERED), (0.6, NOTHING)]:
        result = stream(holed(depth), rgb, stamp)
        assert (result.source[HOLE] == source).all()
        assert np.array_equal(result.clean[HOLE], depth[HOLE]) == (source == REMEMBERED)


@pytest.mark.parametrize(
    "change",
    [
        {"stamp": 5.0},
        {"stamp": 10.0},
        {"stamp": 11.5},
        {"unit": 0.5},
        {"depth": lambda depth: depth.astype(np.float64)},
        {"depth": lambda depth: depth[:100], "rgb": lambda rgb: rgb[:100]},
        {"depth": lambda depth: depth * 1.3},
        {"depth": lambda depth: depth * 0.99, "rgb": lambda rgb: None},
        {"depth": lambda depth: depth * 0.99, "rgb": np.zeros_like},
        {"rgb": lambda rgb: rgb // 2},
    ],
    ids=["loop", "repeat", "gap", "unit", "type", "size", "another_scene", "moving_blind", "untracked", "other_colour"],
)
def test_a_break_in_the_stream_forgets(change):
    stream, frame = Unaided(), {"depth": room().truth, "rgb": room().rgb, "stamp": 10.0, "unit": 1.0}
    stream(**frame)
    frame |= {"depth": holed(frame["depth"]), "stamp": 10.1}
    result = stream(**frame | {name: new(frame[name]) if callable(new) else new for name, new in change.items()})
    assert (result.source[HOLE] == REMEMBERED).mean() < 0.01


@pytest.mark.parametrize("reading", [9.0, np.inf])
def test_what_a_reading_has_seen_through_does_not_come_back(reading):
    stream, shot = Unaided(), room()
    opened = shot.truth.copy()
    opened[HOLE] = reading
    for index, depth in enumerate([shot.truth, opened, holed(shot.truth)]):
        result = stream(depth, shot.rgb, index / 30)
    assert not (result.clean[HOLE] < 8).any()


def test_a_speck_does_not_linger_and_a_pole_that_is_seen_twice_does():
    stream, shot = Unaided(), room()
    with_pole = shot.truth.copy()
    with_pole[:, 20] = 0.3
    with_speck, blind = with_pole.copy(), holed(shot.truth)
    with_speck[40:43, 70:73], blind[:, 20] = 0.2, 0
    for index, depth in enumerate([shot.truth, with_pole, with_speck, blind]):
        result = stream(depth, shot.rgb, index / 30)
    assert np.isnan(result.clean[40:43, 70:73]).all()
    assert result.clean[:, 20] == pytest.approx(0.3)


def test_a_rejected_reading_gives_way_to_a_remembered_one():
    stream, shot, outlier = Unaided(), room(), np.zeros(SIZE, np.float32)
    outlier[HOLE] = 1
    stream(shot.truth, shot.rgb, 0.0)
    result = stream(np.where(outlier, np.float32(0.2), shot.truth), shot.rgb, 0.1, outlier=outlier)
    assert np.array_equal(result.source == REMEMBERED, outlier > 0)
    assert np.array_equal(result.clean, shot.truth)


@pytest.mark.parametrize("has_colour", [True, False])
@pytest.mark.parametrize("approach_rate", [0.002, 0.01, 0.04])
def test_noise_falls_and_what_approaches_does_not_lag(approach_rate, has_colour):
    stream, rng, truth = Unaided(), np.random.default_rng(0), np.full(SIZE, 2, np.float32)
    for index in range(25):
        truth[HOLE] = 1.5 * (1 - approach_rate) ** index
        depth = truth * (1 + 0.003 * rng.standard_normal(SIZE, np.float32))
        error = stream(depth, room().rgb if has_colour else None, index / 30).clean / truth - 1
        assert abs(np.median(error[HOLE])) < 0.003
    assert error[80:].std() < 0.001


def test_a_memory_of_zero_keeps_nothing():
    stream = Unaided(memory=0)
    for shot in approach()[3:7]:
        assert np.array_equal(np.nan_to_num(stream(shot.depth, shot.rgb, shot.stamp).clean), shot.depth)


@pytest.mark.parametrize("factor", [2.0**-80, 1000.0, 2.0**80])
def test_the_unit_does_not_matter(factor):
    plain, scaled = Unaided(), Unaided()
    for shot in approach()[2:9]:
        expected = plain(shot.depth, shot.rgb, shot.stamp)
        result = scaled(shot.depth * np.float32(factor), shot.rgb, shot.stamp)
    assert (expected.source == REMEMBERED).mean() > 0.05
    assert np.isclose(result.clean / factor, expected.clean, rtol=1e-3, equal_nan=True).mean() > 0.999


@pytest.mark.parametrize(("dtype", "per_metre", "marks"), [("u2", 1000, [65535]), ("f4", 1, [np.inf, -np.inf])])
def test_only_the_clean_outputs_have_a_history(stream, dtype, per_metre, marks):
    for shot in approach()[3:7]:
        depth = (shot.depth * per_metre).astype(dtype)
        depth[70, 80 : 80 + len(marks)] = marks
        result = stream(depth, shot.rgb, stamp=shot.stamp)
        alone = stream.completer(depth, shot.rgb)
        for name in ("depth", "trusted", "confidence", "filled"):
            assert np.array_equal(getattr(result, name), getattr(alone, name), equal_nan=True)
        assert (result.clean.dtype, result.source.dtype) == (depth.dtype, np.uint8)
        assert result.clean[70, 80 : 80 + len(marks)].tolist() == marks
        assert np.array_equal(result.source == MEASURED, ~result.filled & ~result.rejected)
        assert np.array_equal(result.source == NOTHING, np.nan_to_num(result.clean) == 0)
        assert np.array_equal(result.clean[result.source == ESTIMATED], result.trusted[result.source == ESTIMATED])
        result.clean[:] = depth[:] = 1  # both are the caller's to change
    assert (result.source[shot.subject] == REMEMBERED).mean() > 0.7


def test_a_covered_lens_shows_nothing_and_ends_the_memory(stream):
    shot = room()
    stream(shot.truth, shot.rgb, stamp=0)
    covered = stream(np.zeros_like(shot.truth), shot.rgb, stamp=0.1)
    assert np.isnan(covered.clean).all() and not covered.source.any()
    assert REMEMBERED not in stream(holed(shot.truth), shot.rgb, stamp=0.2).source


@settings(max_examples=12)
@given(st.integers(8, 70), st.integers(8, 1400), st.sampled_from(["u2", ">u2", "f2", "f4", "f8"]), st.booleans())
def test_any_frame_keeps_its_form(height, width, dtype, has_pose):
    fusion, rng, pose = Fusion(), np.random.default_rng(0), np.eye(4)
    rgb = rng.integers(0, 255, (height, width, 3), np.uint8)
    model = CameraModel(height, width, width, width, width / 2, height / 2, (0.1, *[0.0] * 7))
    for index in range(3):
        filled, pose = rng.random((height, width)) < 0.2, pose + 0.001 * np.eye(4, k=3)
        dense = np.full(filled.shape, 65504, dtype)
        colour = np.roll(rgb, 3 * index, 1)
        frame = Observation(
            (dense * ~filled).astype(dtype), 1, colour, None, model, index / 30, pose if has_pose else None
        )
        result = fusion.fuse(frame, Result(dense, filled, "dcnlar", 1, 0.9))
        assert (result.clean.shape, result.clean.dtype) == (dense.shape, dense.dtype)
        assert is_right(result.clean.astype(float), 65504).all()
        assert dtype[-2] == "f" or result.clean.max() < 65535


def test_memory_use_is_bounded():
    stream, shots, used = Unaided(memory=1000), approach()[:5] + approach()[3:0:-1], []
    tracemalloc.start()
    for index, shot in enumerate(5 * shots):
        stream(shot.depth, shot.rgb, index / 30)
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[-1] - used[len(shots) - 1] < 3 * shot.depth.nbytes


@pytest.mark.parametrize("intrinsics", [None, (500, 500), (0, 500, 1, 1), np.eye(3), (np.nan, 1, 1, 1), "wide"])
def test_bad_intrinsics_are_refused(intrinsics):
    with pytest.raises(InputError, match="fx, fy, cx, cy"):
        Stream(intrinsics)


@pytest.mark.parametrize("memory", [-1, np.nan, np.inf])
def test_bad_memory_is_refused(memory):
    with pytest.raises(InputError, match="Give the seconds"):
        Stream(INTRINSICS, memory=memory)


@pytest.mark.parametrize("bad", [{"stamp": np.nan}, {"pose": np.eye(3)}, {"pose": np.diag([2, 2, 2, 1])}])
def test_a_refused_frame_loses_no_memory(stream, bad):
    shot = room()
    stream(shot.truth, shot.rgb, stamp=0)
    with pytest.raises(InputError, match="Give"):
        stream(shot.truth, shot.rgb, **{"stamp": 0.1} | bad)
    assert REMEMBERED in stream(holed(shot.truth), shot.rgb, stamp=0.2).source


@pytest.mark.parametrize(("was", "outlier", "is_kept"), [(3000, 0.6, True), (3000, 0.9, False), (1000, 0.6, False)])
def test_a_doubted_reading_is_kept_if_it_has_come_nearer_unless_it_is_surely_wrong(was, outlier, is_kept):
    fusion, patch = Fusion(), np.s_[20:24, 30:34]
    for stamp, millimetres in enumerate([was, 1000]):
        depth, doubt = np.full((60, 80), 3000, "u2"), np.zeros((60, 80), "f4")
        depth[patch], doubt[patch] = millimetres, outlier * (millimetres == 1000)
        result = Result(depth, depth == 0, "sbi", 0.001, 0.9, Cells(np.ones_like(doubt), doubt, 0.4, 1))
        result = fusion.fuse(Observation(depth, 0.001, stamp=stamp / 30), result)
    assert (result.clean[patch] == 1000).all() == is_kept != result.rejected[patch].all()
