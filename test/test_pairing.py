import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import image

from dcnlar_ros.messages.pairing import Pairer
from dcnlar_ros.messages.types import stamp_of


def play(events):
    """Events like "c100" and "d105" are colour and depth, stamped in ms. Gives (event index, depth, colour)."""
    pairer, pairs = Pairer(0.05), []
    for index, event in enumerate(events):
        message = image(np.zeros((1, 1), "u1"), "mono8", int(event[1:]) * 10**6, frame_id=str(index))
        pairs += [(index, each) for each in (pairer.add_colour if event[0] == "c" else pairer.add_depth)(message)]
    return pairs + [(len(events), each) for each in pairer.flush()]


def stamps(events):
    return [tuple(each and stamp_of(each) // 10**6 for each in pair[:2]) for _, pair in play(events)]


@given(st.integers(-15, 15), st.integers(-60, 60), st.sets(st.integers(0, 29), max_size=1))
def test_each_depth_frame_gets_its_own_colour_whatever_the_delay_and_after_a_loss(offset, delay, lost):
    times = range(1000, 2000, 33)
    arrivals = [(time, f"d{time}") for time in times]
    arrivals += [(time + delay, f"c{time + offset}") for index, time in enumerate(times) if index not in lost]
    pairs = stamps([event for _, event in sorted(arrivals)])
    assert [depth for depth, _ in pairs] == list(times)
    assert sum(colour != depth + offset for depth, colour in pairs) <= len(lost) * 2


def test_equal_stamps_do_not_wait():
    assert [index for index, _ in play(["c100", "d100", "d133", "c133"])] == [1, 3]


def test_depth_goes_on_alone_within_three_frames_and_colour_returns():
    pairs = play(["c100", "d100", "d200", "d233", "d266", "d300", "c333", "d333"])
    assert [(index, pair.colour is not None) for index, pair in pairs[:5]] == [
        (1, True), (3, False), (3, False), (4, False), (5, False)
    ]  # fmt: skip
    assert pairs[-1][1].colour is not None


@pytest.mark.parametrize("offset", [500, -500])
def test_distant_stamps_give_depth_alone_and_name_the_gap(offset):
    pairs = play([event for time in range(1000, 1500, 33) for event in (f"c{time + offset}", f"d{time}")])
    assert all(pair.colour is None for _, pair in pairs)
    assert "500 ms" in pairs[0][1].why_alone


def test_colour_stamped_zero_pairs_by_arrival():
    pairs = play(["c0", "c0", "d5000", "c0", "d5033"])
    assert [pair.colour.header.frame_id for _, pair in pairs] == ["1", "3"]


@pytest.mark.parametrize("order", ["cd", "dc"])
def test_a_looping_bag_pairs_on_every_pass_and_never_across_two(order):
    pairs = play([f"{stream}{time}" for time in range(100, 300, 33) for stream in order] * 3)
    assert len(pairs) == 21
    assert all(int(pair.depth.header.frame_id) // 2 == int(pair.colour.header.frame_id) // 2 for _, pair in pairs)


@given(st.lists(st.tuples(st.sampled_from("cd"), st.integers(0, 400)), max_size=40))
def test_any_stream_gives_each_depth_frame_once_and_in_order(events):
    pairs = stamps([f"{stream}{time}" for stream, time in events])
    assert [depth for depth, _ in pairs] == [time for stream, time in events if stream == "d"]
    assert all(not colour or abs(colour - depth) <= 50 for depth, colour in pairs)
