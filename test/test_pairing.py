import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import image

from dcnlar_ros.messages import pairing
from dcnlar_ros.messages.pairing import Pairer
from dcnlar_ros.messages.types import stamp_of

MS = 10**6
LIVE, RECORDED = 0.1, math.inf
TIMES = range(2000, 5000, 33)


def stream(kind, times=TIMES, delay=0, offset=0):
    """Events are (arrival, kind, stamp), in milliseconds."""
    return [(time + delay, kind, time + offset) for time in times]


def play(events, max_wait=LIVE):
    """Each pair, with the time of its release. A message's frame_id is the time of its arrival."""
    pairer, pairs = Pairer(0.05, max_wait), []

    def run_timer(until):
        while pairer.deadline <= until and (deadline := pairer.deadline) < math.inf:
            pairs.extend((deadline // MS, each) for each in pairer.expire(deadline))

    for time, kind, stamp in sorted(events, key=lambda event: event[0]):
        run_timer(time * MS)
        message = image(np.zeros((1, 1), "u1"), "mono8", stamp * MS, frame_id=str(time))
        pairs += [(time, each) for each in getattr(pairer, f"add_{kind}")(message, time * MS) or []]
    run_timer(math.inf)
    return pairs + [(math.inf, each) for each in pairer.expire(math.inf)]


def stamps(events, max_wait=LIVE):
    return [tuple(each and stamp_of(each) // MS for each in pair[:2]) for _, pair in play(events, max_wait)]


@given(st.integers(-15, 15), st.integers(-500, 99))
def test_live_each_depth_frame_gets_its_own_colour_if_that_is_in_time(offset, delay):
    assert stamps(stream("depth") + stream("colour", TIMES, delay, offset))[1:] == [(t, t + offset) for t in TIMES[1:]]


@given(st.integers(-15, 15), st.integers(-2000, 2000), st.integers(0, 99))
def test_live_no_delay_or_jitter_gives_a_wrong_partner_or_a_longer_wait(offset, delay, seed):
    jitter = np.random.default_rng(seed).integers(0, 30, len(TIMES)).tolist()
    colour = [(time + delay + late, "colour", time + offset) for time, late in zip(TIMES, jitter)]
    for released, (depth, partner, why_alone, _) in play(stream("depth") + colour):
        assert released - stamp_of(depth) // MS <= 100
        assert why_alone if partner is None else stamp_of(partner) == stamp_of(depth) + offset * MS


@given(st.sets(st.integers(2000, 5000), min_size=1, max_size=60), st.integers(-9000, 9000))
def test_a_recording_always_gets_the_nearest_colour(colours, delay):
    for depth, colour in stamps(stream("depth") + stream("colour", colours, delay), RECORDED):
        nearest = min(sorted(colours), key=lambda stamp, depth=depth: abs(stamp - depth))
        assert colour == (nearest if abs(nearest - depth) <= 50 else None)


def test_a_recording_whose_colour_ends_does_not_fill_the_memory(monkeypatch):
    monkeypatch.setattr(pairing, "_MOST_BYTES", 10)
    pairs = play(stream("colour", TIMES[:5]) + stream("depth"), RECORDED)
    assert sum(released == math.inf for released, _ in pairs) == 10


@pytest.mark.parametrize("offset", [0, -10])
def test_colour_that_came_first_adds_no_latency(offset):
    pairs = play(stream("colour", delay=-1, offset=offset) + stream("depth"))
    assert [released for released, _ in pairs[1:]] == list(TIMES[1:])


def test_depth_does_not_wait_for_slow_colour_that_could_not_be_its_partner():
    pairs = play(stream("colour", TIMES[::5], delay=-1) + stream("depth"))[50:90]
    assert [released - stamp_of(pair.depth) // MS for released, pair in pairs] == [0, 0, 0, 0, 32] * 8
    assert [pair.colour is not None for _, pair in pairs] == [True, True, False, False, True] * 8


def test_depth_stops_waiting_for_colour_that_has_stopped_and_takes_it_again_when_it_returns():
    pairs = play(stream("colour", [*TIMES[:10], *TIMES[-3:]]) + stream("depth"))
    assert [pair.colour is not None for _, pair in pairs] == [True] * 10 + [False] * (len(TIMES) - 13) + [True] * 3
    assert [released for released, _ in pairs[40:]] == list(TIMES[40:])


LOST = [time for index, time in enumerate(TIMES) if index % 10 < 4]
CAUSES = {
    "late colour": (stream("colour", delay=200), "Colour arrives 200 ms later than its depth", "stamp"),
    "late at times": (
        [(time + 85 + 10 * (time % 4), "colour", time) for time in TIMES],
        "raise max_color_wait",
        "lost",
    ),
    "late depth": (stream("colour", delay=-800), "Depth arrives 800 ms later than its colour", "stamp"),
    "late or offset": (stream("colour", offset=-300), "their stamps are that far apart", "max_stamp_gap"),
    "other clock": (stream("colour", offset=50_000), "50000 ms ahead", "max_stamp_gap"),
    "slow": (stream("colour", TIMES[::5]), "slower than depth: 6.1 Hz beside 30 Hz", "lost"),
    "very slow": (stream("colour", TIMES[::25]), "slower than depth: 1.2 Hz", "No colour"),
    "lost": (stream("colour", LOST), "lost", "slower"),
    "lost evenly": (stream("colour", TIMES[::5]) + stream("colour_info"), "6 arrive each second, for 30", "slower"),
    "stopped": (stream("colour", TIMES[:10]), "No colour is arriving", "stamp"),
    "absent": ([], "No colour is arriving", "stamp"),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_depth_that_goes_on_alone_names_the_true_cause(cause):
    colour, said, unsaid = CAUSES[cause]
    reasons = [pair.why_alone for _, pair in play(colour + stream("depth"))[40:60] if pair.colour is None]
    assert reasons
    assert all(said in each and unsaid not in each for each in reasons), reasons


@pytest.mark.parametrize("max_wait", [LIVE, RECORDED])
def test_only_a_steady_gap_between_the_stamps_brings_the_advice_to_allow_more(max_wait):
    times = range(2000, 5000, 200)
    pairs = play(stream("depth", times) + stream("colour", times, offset=-70), max_wait)
    assert all("stamped 70 ms from depth" in pair.why_alone for _, pair in pairs[2:])


@pytest.mark.parametrize("max_wait", [LIVE, RECORDED])
def test_colour_stamped_zero_pairs_by_arrival_while_it_is_fresh(max_wait):
    colour = [(time - 5, "colour", 0) for time in TIMES[:9]]
    partners = [
        pair.colour and int(pair.colour.header.frame_id) for _, pair in play(colour + stream("depth"), max_wait)
    ]
    assert partners[:9] == [time - 5 for time in TIMES[:9]]
    assert not any(partners[10:])


@pytest.mark.parametrize("max_wait", [LIVE, RECORDED])
@pytest.mark.parametrize("delay", [-1, 1])
def test_a_looping_bag_pairs_on_every_pass_and_never_across_two(delay, max_wait):
    one_pass = stream("depth", TIMES[:7]) + stream("colour", TIMES[:7], delay)
    pairs = play([(time + 240 * turn, *rest) for turn in range(3) for time, *rest in one_pass], max_wait)
    assert [int(pair.colour.header.frame_id) - int(pair.depth.header.frame_id) for _, pair in pairs] == [delay] * 21


@pytest.mark.parametrize("max_wait", [LIVE, RECORDED])
@given(st.lists(st.tuples(st.sampled_from(["colour", "depth"]), st.integers(0, 400)), max_size=40))
def test_any_stream_gives_each_depth_frame_once_and_in_order(max_wait, events):
    pairs = stamps([(20 * index, *event) for index, event in enumerate(events)], max_wait)
    assert [depth for depth, _ in pairs] == [stamp for kind, stamp in events if kind == "depth"]
    assert all(not colour or abs(colour - depth) <= 50 for depth, colour in pairs)
