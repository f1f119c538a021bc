"""What users of other depth tools have reported, from messages to outputs. Those about time are in test_node*.py."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from samples import PERIOD, box_and_wall, compressed, encode, image, pinhole, points_of

from dcnlar_ros import InputError
from dcnlar_ros.messages.topics import REALSENSE, cameras_by_name
from dcnlar_ros.messages.types import SECOND, Entry, stamp_of
from dcnlar_ros.pipeline import Intake, Pipeline, observe
from dcnlar_ros.settings import Settings

SHAPE, FOCAL = (480, 848), 424.0
ROWS, COLUMNS = np.indices(SHAPE)
NAV2 = yaml.safe_load((Path(__file__).parents[1] / "config" / "nav2_costmap.yaml").read_text())
LAYER = NAV2["local_costmap"]["local_costmap"]["ros__parameters"]["completed_depth_layer"]


@pytest.fixture(scope="module", params=["dcnlar", "sbi"])
def see(request):
    pipeline = Pipeline(Settings(method=request.param, device="cpu", runtime="torch"))

    def run(depth, rgb=None, info=None, **settings):
        intake = Intake(Settings(**settings), REALSENSE)
        intake.add("info", info or pinhole(depth.shape, FOCAL))
        intake.add("colour", image(grey() if rgb is None else rgb, "rgb8"))
        (job,) = intake.add("depth", image(depth, "16UC1" if depth.dtype.kind == "u" else "32FC1"))
        return pipeline.step(job)

    run.method = request.param
    return run


def wall(millimetres=3000):
    return np.full(SHAPE, millimetres, np.uint16)


def grey(**patches):
    rgb = np.random.default_rng(0).normal(150, 2, (*SHAPE, 3)).astype(np.uint8)
    for where, colour in patches.values():
        rgb[where] = colour
    return rgb


def floor(height, pitch):
    """Its depth in millimetres (0 beyond 10 m), and a function that gives the height of points above it."""
    down = np.array([0, np.cos(pitch), np.sin(pitch)])
    metres = height / np.maximum((ROWS - 239.5) / FOCAL * down[1] + down[2], 1e-6)
    return np.where(metres < 10, 1000 * metres, 0).astype(np.uint16), lambda points: height - points @ down


def cloud(output, name="points"):
    points = points_of(output.message(name))
    assert np.isfinite(points).all()
    assert (points[:, 2] > 0).all()
    return points


def near(values, *surfaces):
    return np.any([np.abs(values / surface - 1) <= 0.05 for surface in surfaces], axis=0)


@pytest.mark.parametrize("offset", [0, 5, 10])
def test_a_hole_along_an_edge_leaves_no_trusted_point_flying(see, offset):
    depth, box = wall(), np.s_[140:340, 301:551]
    depth[box] = 1000
    hole = np.zeros(SHAPE, bool)
    hole[140 - offset : 340 + offset, 301 - offset : 551 + offset] = True
    hole[150 - offset : 330 + offset, 311 - offset : 541 + offset] = False
    output = see(depth * ~hole, grey(box=(box, (160, 60, 40))))
    trusted = output.result.trusted
    assert near(trusted[trusted > 0], 1000, 3000).all()
    assert near(cloud(output)[:, 2], 1, 3).all()


@pytest.mark.parametrize("radius", [6, 20, 50])
def test_a_stray_pixel_does_not_grow_into_a_trusted_blob(see, radius):
    depth = wall() * (np.hypot(ROWS - 240, COLUMNS - 400) > radius)
    depth[240, 400] = 500
    trusted = see(depth).result.trusted
    assert np.count_nonzero(~near(trusted[trusted > 0], 3000)) == 1


@pytest.mark.parametrize("colour", [(30, 30, 30), (250, 250, 250), (200, 40, 40)])
@pytest.mark.parametrize("left", [400, 401])
def test_a_pole_with_no_readings_is_not_trusted_to_be_the_wall(see, left, colour):
    if see.method == "sbi":
        pytest.skip("the pole shows only in colour")
    depth, pole = wall(), np.s_[:, left : left + 2]
    depth[pole] = 0
    assert not see(depth, grey(pole=(pole, colour))).result.trusted[pole].any()


def test_an_object_alone_in_range_is_not_trusted_beyond_its_outline(see):
    thing = np.hypot(ROWS - 240, COLUMNS - 400) < 90
    assert not see(wall(400) * thing, grey(thing=(thing, (40, 90, 40)))).result.trusted[~thing].any()


@pytest.mark.parametrize("slant", [0, 0.2])
@pytest.mark.parametrize("beyond", [(150, 150, 150), (40, 40, 40)])
def test_no_floor_is_trusted_past_its_edge(see, beyond, slant):
    depth, _ = floor(0.6, 0.35)
    past = (depth == 0) | (depth * (1 + slant * (COLUMNS - 424) / FOCAL) > 1500)
    assert not see(depth * ~past, grey(drop=(past, beyond))).result.trusted[past].any()


@pytest.mark.parametrize("column", [400, 403, 847])
def test_a_measured_pole_of_one_pixel_is_in_both_clouds(see, column):
    depth = wall()
    depth[:, column] = 1200
    output = see(depth)
    for name in ("points", "points_measured"):
        pole = cloud(output, name)[near(cloud(output, name)[:, 2], 1.2)]
        assert len(pole) == 480 // 4
        np.testing.assert_allclose(pole[:, 0], 1.2 * (column - 423.5) / FOCAL, atol=1e-5)


@pytest.mark.parametrize("pitch", [0.3, 0.7])
def test_holes_in_a_glossy_floor_mark_nothing(see, pitch):
    depth, height_of = floor(1.2, pitch)
    glare = cv2.resize(np.random.default_rng(1).normal(size=(16, 28)), SHAPE[::-1], interpolation=cv2.INTER_CUBIC) > 0.8
    output = see(depth * ~glare, grey(glare=(glare, 245)))
    assert height_of(cloud(output)).max() < LAYER["completed"]["min_obstacle_height"]


@pytest.mark.parametrize("reach", [400, 440])
def test_a_wall_through_a_distorting_lens_is_flat_and_dead_corners_are_not_trusted(see, reach):
    d = np.array([5.2, 3.4, 1e-4, -5e-5, 0.17, 5.55, 5.1, 0.92])  # much like an Azure Kinect's
    info = replace(pinhole(SHAPE, FOCAL), distortion_model="rational_polynomial", d=d)
    rays = np.random.default_rng(0).uniform(-1, 1, (1000, 3)) * [1, 0.6, 0] + [0, 0, 1]
    pixels = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), info.k.reshape(3, 3), d)[0][:, 0]
    # A slanted wall, z = 2 + x / 2, drawn with OpenCV's own model of the lens.
    grid = np.dstack([COLUMNS, ROWS]).reshape(-1, 1, 2).astype("f4")
    undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
    x = undistort(grid, info.k.reshape(3, 3), d, R=None, P=None, criteria=(3, 200, 1e-4))[:, 0, 0].reshape(SHAPE)
    dead = np.hypot(ROWS - 239.5, COLUMNS - 423.5) > reach
    assert np.abs(pixels - (rays[:, :2] * FOCAL + [423.5, 239.5])).max() > 50
    output = see(np.where(dead, 0, 2 / (1 - np.where(dead, 0, x) / 4)).astype("f4"), info=info)
    points = cloud(output, "points_measured")
    assert len(points) > 0.95 * (~dead).sum() / 16
    np.testing.assert_allclose(points[:, 2] - points[:, 0] / 4, 2, atol=0.003)
    assert np.isnan(output.result.trusted[np.hypot(ROWS - 239.5, COLUMNS - 423.5) > 450]).all()


def test_a_box_leaves_no_trace_in_the_next_frame(see):
    depth, place = wall(), np.s_[200:260, 400:460]
    depth[place] = 0
    before = see(depth).result.depth
    see(np.where(depth, depth, np.uint16(1000)), grey(box=(place, 20)))
    np.testing.assert_array_equal(see(depth).result.depth, before)
    assert near(before, 3000).all()


def test_readings_beyond_range_pass_through_and_pull_nothing(see):
    depth = wall(2000)
    depth[200:230, 400:430] = 0
    depth[[199, 215, 300], [410, 415, 20]] = 65535
    output = see(depth)
    np.testing.assert_array_equal(output.result.depth == 65535, depth == 65535)
    assert near(output.result.depth[depth == 0], 2000).all()
    assert all(near(cloud(output, name)[:, 2], 2).all() for name in ("points", "points_measured"))


def test_points_take_the_depths_unit(see):
    np.testing.assert_allclose(cloud(see(wall(8000), depth_scale=0.00025))[:, 2], 2)


def test_float_depth_may_mark_holes_with_zero(see):
    depth, rgb, _ = box_and_wall(0, *SHAPE)
    zero, nan = (see(np.where(depth, depth / 1000, hole).astype("f4"), rgb) for hole in (0, np.nan))
    for name in ("depth", "depth_trusted", "confidence", "points", "points_measured"):
        assert zero.message(name).data.tobytes() == nan.message(name).data.tobytes()


def test_no_estimate_reaches_the_clearing_cloud(see):
    depth, _ = floor(0.5, 0.2)
    depth[np.random.default_rng(0).random((60, 106)).repeat(8, 0).repeat(8, 1) < 0.3] = 0
    output = see(depth, trust_threshold=0)
    x, y, z = cloud(output, "points_measured").T
    readings = depth[np.rint(y / z * FOCAL + 239.5).astype(int), np.rint(x / z * FOCAL + 423.5).astype(int)]
    np.testing.assert_allclose(1000 * z, readings, rtol=1e-6)
    assert z.max() > 8
    assert len(z) < len(cloud(output))


def frames_of(entries, camera=REALSENSE):
    return [observe(job) for _, job in Intake(Settings(), camera).drain(Entry(*each) for each in entries)]


def stream(colour_stamp, frames=range(20)):
    depth, rgb, _ = box_and_wall()
    for index in frames:
        stamp = 10 * SECOND + index * PERIOD
        yield REALSENSE.colour, 0, image(np.full_like(rgb, index), "rgb8", colour_stamp(stamp))
        yield REALSENSE.depth, 0, image(depth, "16UC1", stamp)


def test_depth_as_jpeg_is_refused_with_the_topic_to_use():
    jpeg = compressed(encode(".jpg", np.zeros((8, 8), "u1")), "16UC1; jpeg compressed mono8")
    camera = REALSENSE._replace(depth="/cam/depth/image_raw/compressed")
    with pytest.raises(InputError, match="/cam/depth/image_raw or /cam/depth/image_raw/compressedDepth"):
        frames_of([(camera.depth, 0, jpeg)], camera)


@pytest.mark.parametrize("colour_stamp", [lambda t: t + 5 * 10**6, lambda t: t - 5 * 10**6, lambda t: 0])
def test_near_stamps_and_no_stamps_pair(colour_stamp):
    assert [frame.observation.rgb[0, 0, 0] for frame in frames_of(stream(colour_stamp))[1:]] == list(range(1, 20))


@pytest.mark.parametrize("gap", [-SECOND // 2, SECOND // 2])
def test_far_stamps_leave_depth_alone_and_name_the_gap(gap):
    frames = frames_of(stream(lambda stamp: stamp + gap, range(12)))
    assert [frame.observation.rgb for frame in frames] == [None] * 12
    assert "500 ms" in frames[-1].why_no_colour


def test_colour_is_found_on_image_rect_raw():
    topics = ["/d405/depth/image_rect_raw", "/d405/color/image_rect_raw"]
    assert cameras_by_name(topics) == dict([topics])


def test_a_looping_bag_gives_output_on_every_pass_and_no_pair_mixes_two():
    entries = []
    for turn in range(3):
        for topic, time, message in stream(lambda stamp: stamp + 10**7, range(5)):
            message.data = np.full_like(message.data, 1 + turn)
            entries.append((topic, time, message))
    frames = frames_of(entries)
    assert [stamp_of(frame) for frame in frames] == [10 * SECOND + index * PERIOD for index in range(5)] * 3
    assert [frame.observation.rgb[0, 0, 0] for frame in frames] == [
        frame.observation.depth[0, 0] % 256 for frame in frames
    ]
