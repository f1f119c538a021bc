import base64
import json
import re
import shutil

import cv2
import numpy as np
import pytest
from samples import PERIOD, box_and_wall, camera_messages, write_bag, write_files, write_folder

from dcnlar_ros import Result
from dcnlar_ros.evaluation import baselines, side_view
from dcnlar_ros.evaluation.metrics import errors, flicker, flying_pixels
from dcnlar_ros.evaluation.protocols import sparse_samples
from dcnlar_ros.evaluation.sampling import runs
from dcnlar_ros.messages.topics import REALSENSE, Camera
from dcnlar_ros.messages.types import stamp_of
from dcnlar_ros.observation import Observation
from dcnlar_ros.recordings.opening import open_recording
from dcnlar_ros.result import ESTIMATED, MEASURED, Cells
from dcnlar_ros.settings import Settings

SIZE = {"height": 180, "width": 240}


@pytest.fixture
def scores(dcnlar, tmp_path):
    def run(*arguments):
        dcnlar("eval", *arguments, "--json", tmp_path / "scores.json", "--force")
        return json.loads((tmp_path / "scores.json").read_text())

    return run


def test_errors_by_hand():
    figures = errors(np.array([1000, 2600, 1000], np.uint16), np.array([1000, 2000, 4000], np.uint16))
    assert figures == pytest.approx((1200, (9.36e6 / 3) ** 0.5, 0.35, 1 / 3, 2 / 3, 2 / 3, 2 / 3))


def test_flying_pixels_and_flicker_by_hand():
    truth = np.array([[1.0, 1, 1, 3, 3, 3]])
    assert flying_pixels(np.array([[1.0, 3, 2, 3.1, 5, 3]]), truth).tolist() == [[0, 0, 1, 0, 0, 0]]
    assert flicker(np.array([0.1, np.nan, 0.0]), np.array([0.1, 0.5, -0.2])) == pytest.approx(0.1)


def test_500_samples():
    trial = sparse_samples(box_and_wall(0, 240, 320)[2], None, np.random.default_rng(0))
    assert (np.count_nonzero(trial.depth), trial.scored.sum()) == (500, 304 * 228)


@pytest.mark.parametrize("name", baselines.installed()[0])
@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_peers_fill_a_wall(name, dtype):
    depth, rgb, truth = box_and_wall()
    dense = baselines.installed()[0][name](depth.astype(dtype), rgb)
    np.testing.assert_allclose(dense[:10], truth[:10], rtol=0.05)


def test_truth_scores_the_real_holes(scores, tmp_path):
    result = scores(write_folder(tmp_path / "in", frames=1, truth=True))
    depth, _, truth = box_and_wall()
    expected = np.abs(baselines.nearest_fill(depth).astype(float) - truth)[depth == 0].mean() / 1000
    assert result["methods"]["Nearest fill"]["mae"] == pytest.approx(expected)
    assert list(result["methods"])[:4] == ["DC-NLAR", "SBI", "Nearest fill", "Telea"]
    assert "unscored" not in result["verdict"]


def test_a_bag_is_scored_on_hidden_pixels_sampled_and_repeatable(scores, tmp_path):
    bag = write_bag(tmp_path / "in", camera_messages(24, **SIZE))
    first, again, other = (scores(bag, "--frames", 10, "--runtime", "torch", "--seed", seed) for seed in (1, 1, 2))
    assert "real holes themselves went unscored" in first["verdict"]
    assert "10 of 24 frames" in first["notes"][0]
    assert "sampled" in first["notes"][0]
    assert first["methods"]["DC-NLAR"]["flicker"] > 0
    for result in (first, again, other):
        for figures in result["methods"].values():
            del figures["milliseconds"]
    assert first["methods"] == again["methods"] != other["methods"]


def test_after_a_seek_late_depth_still_has_its_own_colour(tmp_path):
    late = [(topic, time + 5 * PERIOD * (topic == REALSENSE.depth), each) for topic, time, each in camera_messages(60)]
    with open_recording(write_bag(tmp_path / "in", sorted(late, key=lambda entry: entry[1]))) as bag:
        pairs = [job.pair for _, job in runs(bag, bag.camera(Settings()), Settings(), 15)]
    assert len(pairs) == 15
    assert [stamp_of(pair.colour) for pair in pairs] == [stamp_of(pair.depth) for pair in pairs]


def test_untouched_frames_show_what_is_covered_and_steadied(scores, tmp_path):
    rng, (_, rgb, truth), files = np.random.default_rng(0), box_and_wall(), {}
    for index in range(8):
        depth = (truth * (1 + 0.004 * rng.standard_normal(truth.shape))).astype(np.uint16)
        depth[:8, :16] *= index % 2 == 0
        files |= {f"depth/{index}.png": depth, f"rgb/{index}.png": rgb[..., ::-1]}
    rows = scores(write_files(tmp_path / "film", files))["untouched"]
    noise = 0.004 * 2**0.5 * 0.6745  # the median of a difference between two normal errors
    expected = {"covered": 0, "rejected": 0, "noise": noise, "flicker": 8 * 16 / truth.size}
    assert rows["Raw"] == pytest.approx(expected, rel=0.1)
    assert rows["Clean"]["covered"] > 0.9 and rows["Clean"]["noise"] < 0.3 * noise
    if "RealSense hole filling" in baselines.installed()[0]:
        assert rows["RealSense chain"]["noise"] < 0.6 * noise

    unrelated = {f"depth/{index}.png": truth * (index + 1) for index in range(2)}
    assert {row["noise"] for row in scores(write_files(tmp_path / "stills", unrelated))["untouched"].values()} == {None}


def test_the_realsense_chain_holds_old_readings_and_fills_lasting_holes_only_if_asked():
    realsense = pytest.importorskip("dcnlar_ros.evaluation.realsense", reason="needs the `realsense` extra")
    chain, depth = realsense.Chain(48, 64, None), np.full((48, 64), 2000, np.uint16)
    depth[10:20, 10:20] = 0
    for _ in range(4):
        chain(depth.copy())
    depth[30:40, 30:40] = 0
    plain, filled = chain(depth)
    assert [plain[35, 35], plain[15, 15], filled[15, 15]] == pytest.approx([2000, 0, 2000], abs=2)


def test_without_colour_no_row_claims_to_use_it(scores, tmp_path):
    folder = write_folder(tmp_path / "in", truth=True)
    shutil.rmtree(folder / "rgb")
    assert not {"DC-NLAR", baselines.SMOOTHER} & scores(folder)["methods"].keys()


@pytest.mark.skipif(cv2.__version__ < "5", reason="the figures are for OpenCV 5, whose Telea differs from 4.5's")
@pytest.mark.parametrize(
    ("name", "nearest", "telea"),
    [("stereo", (0.277, 0.433), (0.275, 0.447)), ("kinect", (0.0727, 0.177), (0.0727, 0.189))],
)
def test_the_known_figures_of_the_peers(scores, data, name, nearest, telea):
    methods = scores(data / "holes" / name, "--method", "sbi")["methods"]
    for peer, expected in (("Nearest fill", nearest), ("Telea", telea)):
        assert (methods[peer]["mae"], methods[peer]["bad"]) == pytest.approx(expected, rel=0.02)


def test_the_report_names_frames_by_file_and_shows_them_untouched(dcnlar, tmp_path):
    depth, rgb, _ = box_and_wall(**SIZE)
    folder = write_files(tmp_path / "in", {"depth/a & b.png": depth, "rgb/a & b.png": rgb[..., ::-1]})
    dcnlar("eval", folder, "--report", tmp_path / "report.html", "--runtime", "torch")
    page = (tmp_path / "report.html").read_text()
    assert "<h3>depth/a &amp; b.png</h3>" in page
    images = {
        caption: cv2.imdecode(np.frombuffer(base64.b64decode(data), np.uint8), cv2.IMREAD_COLOR)
        for caption, data in re.findall(r'<img alt="(.*?)".*?base64,(.*?)"', page)
    }
    assert {"Colour", "Trusted", "Clean", "Raw cloud from the side", "Clean cloud from the side"} < images.keys()
    raw, tested = (images[name].max(2) < 30 for name in ("Raw depth", "Depth with holes"))
    assert (raw == (depth == 0)).mean() > 0.99 > (tested == (depth == 0)).mean()


def test_from_the_side_a_rejected_speck_floats_before_the_wall_and_an_estimate_lies_in_it():
    dense, (confidence, outlier) = np.full((48, 64), 2, np.float32), np.zeros((2, 48, 64), np.float32)
    dense[10, 10], outlier[10, 10], confidence[30] = 1, 1, 1
    result = Result(dense, confidence > 0, "dcnlar", 1, 0.9, Cells(confidence, outlier, 0.5, 1))
    raw, clean = side_view.side_views(Observation(dense * ~result.filled, 1), result)

    def columns(picture, colour):
        return set(np.nonzero((picture == colour).all(2))[1])

    (wall,) = columns(raw, side_view.COLOURS[MEASURED])
    assert columns(raw, side_view.REJECTED) == {wall // 2}
    assert columns(clean, side_view.COLOURS[MEASURED]) == columns(clean, side_view.COLOURS[ESTIMATED]) == {wall}
    assert not columns(clean, side_view.REJECTED)


def test_the_report_in_a_browser(dcnlar, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    chromium = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("needs Chromium on the PATH")
    bag = write_bag(tmp_path / "in", camera_messages(3, Camera("<b>x</b>", "/picture", "/info"), **SIZE))
    dcnlar("eval", bag, "--report", tmp_path / "report.html")
    with playwright.sync_playwright() as driver:
        page, requests = driver.chromium.launch(executable_path=chromium).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert "<b>x</b>" in page.inner_text("#notes")
        assert page.locator("b").count() == 0
        assert page.locator("svg").count() == 2
        before = page.locator(".before").first
        middle = before.screenshot()
        page.locator("input").first.press("End")
        assert before.screenshot() != middle
        assert all(url.startswith("data:") for url in requests[1:])
