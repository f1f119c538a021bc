import re
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import image, pinhole, points_of, read_bag, transforms, write_bag

from dcnlar_ros import InputError
from dcnlar_ros.depth import distances
from dcnlar_ros.evaluation.sampling import runs
from dcnlar_ros.geometry.camera_model import CameraModel
from dcnlar_ros.geometry.transforms import look_up, parse_transform
from dcnlar_ros.geometry.warping import reproject
from dcnlar_ros.messages.calibration import camera_model_of
from dcnlar_ros.messages.outputs import Output
from dcnlar_ros.messages.tf import with_transforms
from dcnlar_ros.messages.topics import Camera, is_rectified
from dcnlar_ros.messages.types import SECOND, CameraInfo, Header, RegionOfInterest
from dcnlar_ros.pipeline import Intake, observe
from dcnlar_ros.recordings.opening import open_recording
from dcnlar_ros.settings import Settings

NATIVE = Camera(
    "/depth/image_rect_raw", "/color/image_raw", "/depth/camera_info", "/color/camera_info", ("/tf_static",)
)
# Both hang from a common frame, and the colour camera is 6 cm to the right.
TREE = transforms(("base", "depth", (1, 2, 3, 0, 0, 0, 1)), ("/base", "colour", (1.06, 2, 3, 0, 0, 0, 1)))


def unaligned(**changes):
    """A red square at 0.5 m before a blue wall at 4 m. The colour camera is finer, and its view narrower."""

    def square(shape, focal, eye):
        y, x = (np.indices(shape) - (np.array(shape)[:, None, None] - 1) / 2) / focal
        return (np.abs(eye + 0.5 * x) < 0.1) & (np.abs(0.5 * y) < 0.1)

    depth = np.where(square((240, 424), 200, 0), 500, 4000).astype(np.uint16)
    rgb = np.where(square((720, 1280), 900, 0.06)[..., None], (255, 0, 0), (0, 0, 255)).astype(np.uint8)
    messages = {
        "transforms": TREE,
        "info": pinhole(depth.shape, 200),
        "colour_info": pinhole(rgb.shape, 900),
        "colour": image(rgb, "rgb8", frame_id="colour"),
        "depth": image(depth, "16UC1", frame_id="depth"),
    }
    return {stream: message for stream, message in (messages | changes).items() if message is not None}


def frame_of(messages, **settings):
    intake = Intake(Settings(**settings), NATIVE)
    (job,) = [job for stream, message in messages.items() for job in intake.add(stream, message)]
    return observe(job)


@pytest.mark.parametrize("given", ["", "-0.06, 0, 0, 0, 0, 0, 1"])
def test_colour_is_registered_and_is_masked_where_it_is_hidden_or_out_of_view(given):
    frame = frame_of(unaligned(transforms=None if given else TREE), depth_to_color=given)
    is_red, is_near = frame.observation.rgb[..., 0] > 127, frame.observation.depth == 500
    assert (is_red != is_near)[frame.observation.has_colour].sum() < 100  # of 6,400, at most along one edge
    assert frame.observation.has_colour[is_near].all()
    # The square hides 21 px of wall on its left, and the colour's view is 284 px wide.
    assert not frame.observation.has_colour[90:150, 154:171].any()
    assert frame.observation.has_colour[120].sum() == pytest.approx(284 - 21, abs=3)
    assert frame.header.frame_id == "depth"


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"transforms": None}, "No transform"),
        ({"transforms": transforms(("depth", "colour", (0, 0, 0, 0, 0, 0, 0)))}, "No transform"),
        ({"transforms": transforms(("depth", "colour", (0, 0, 0, 0, 1, 0, 0)))}, "almost none"),
        ({"info": None}, "No CameraInfo has come for the depth"),
        ({"colour_info": pinhole((720, 1280), 0)}, "uncalibrated"),
        ({"colour_info": pinhole((480, 640), 600)}, "is for 640x480"),
        ({"info": replace(pinhole((240, 424), 200), distortion_model="ftheta", d=np.ones(5))}, "'ftheta'"),
    ],
)
def test_colour_that_cannot_be_registered_never_guides(change, why):
    frame = frame_of(unaligned(**change))
    assert frame.observation.rgb is None
    assert why in frame.why_no_colour


def test_one_frame_id_with_two_fields_of_view_is_registered():
    rgb = np.zeros((480, 848, 3), np.uint8)
    rgb[:, :244] = 255  # its edge is 0.2 to the left, which is column 172 of the depth
    colour = {"colour": image(rgb, "rgb8", frame_id="depth"), "colour_info": pinhole(rgb.shape, 900)}
    observation = frame_of(unaligned(**colour)).observation
    row = observation.rgb[120, :, 0][observation.has_colour[120]]
    assert len(row) == pytest.approx(848 * 200 / 900, abs=3)
    assert np.flatnonzero(observation.rgb[120, :, 0] > 127).max() == pytest.approx(171, abs=2)


@pytest.mark.parametrize(
    ("info", "is_aligned"),
    [
        (None, True),
        (pinhole((480, 848), 0), True),
        (pinhole((480, 848), 400), True),
        (pinhole((240, 424), 201), True),
        (pinhole((480, 848), 420), False),
        (CameraInfo.pinhole(Header.at(0, ""), 480, 848, 400, 400, 433.5, 239.5), False),
        (replace(pinhole((480, 848), 400), distortion_model="equidistant", d=np.full(4, 0.01)), False),
    ],
)
def test_one_frame_id_means_aligned_unless_the_camera_infos_differ(info, is_aligned):
    colour = image(np.ones((480, 848, 3), np.uint8), "rgb8", frame_id="depth")
    observation = frame_of(unaligned(colour=colour, colour_info=info)).observation
    assert observation.rgb is not None
    assert (observation.has_colour is None) == is_aligned


def test_colour_with_no_frame_id_and_no_stamp_needs_only_the_setting_that_the_message_names():
    messages = unaligned(transforms=None)
    messages["colour"].header = Header.at(0, "")
    advised = re.search(r"Set depth_to_color.*'(.+)'", frame_of(messages).why_no_colour)[1]
    assert frame_of(messages, depth_to_color=advised).observation.has_colour.mean() > 0.3


WILD = st.sampled_from([0, -1, 1e-300, 1e-9, 0.3, 200, 900, 1e9, 1e300, np.inf, np.nan])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=100)
@given(st.sampled_from(["info", "colour_info"]), st.sampled_from([0, 2, 4, 5]), WILD, WILD, WILD)
def test_no_calibration_however_wrong_costs_the_depth_or_spoils_a_cloud(stream, place, value, distortion, shift):
    messages = unaligned(transforms=transforms(("depth", "colour", (shift, 0, 0, 0, 0, 0, 1))))
    messages[stream].k[place], messages[stream].d[0] = value, distortion
    frame = frame_of(messages)
    assert (frame.observation.rgb is None) == bool(frame.why_no_colour)
    with suppress(InputError):
        points = points_of(Output.passed_through(frame, "").message("points"))
        assert np.isfinite(points).all()


def test_a_bag_is_registered_from_its_own_tf_static_even_if_that_comes_last(dcnlar, tmp_path):
    topics = {stream: topic for topic, stream in NATIVE.streams.items()}
    messages = [
        (topics[stream], SECOND + time, each) for time, (stream, each) in enumerate(reversed(unaligned().items()))
    ]
    aligned = ("/aligned_depth_to_color/image_raw", 2 * SECOND, image(np.ones((9, 16), "u2"), "16UC1"))
    printed = dcnlar("complete", write_bag(tmp_path / "in", [*messages, aligned]), "-o", tmp_path / "out")
    assert "/depth/image_rect_raw (1 dcnlar)" in printed
    assert read_bag(tmp_path / "out", "/depth_completion/depth")[0].header.frame_id == "depth"


@pytest.mark.parametrize("coefficients", [[0] * 5, [-0.056, 0.066, -0.0008, 0.0006, -0.021]])  # a D455 has the second
def test_the_viewer_bag_projects_as_librealsense_does(data, coefficients):
    rs = pytest.importorskip("pyrealsense2", reason="needs pyrealsense2 and libusb", exc_type=ImportError)
    with open_recording(data / "bags" / "single_depth_color_640x480.bag") as bag:
        settings = Settings(depth_scale=bag.depth_scale, max_stamp_gap=0.15)  # its one colour frame is early
        frame = observe(next(runs(bag, bag.camera(settings), settings, None))[1])
    assert 0.35 < frame.observation.has_colour.mean() < 0.45
    known = frame.calibration
    metres = distances(frame.observation.depth) * np.float32(known.depth_scale)
    infos = known.info, replace(known.colour_info, d=np.array(coefficients, float))
    depth_model, colour_model = (camera_model_of(info, (480, 640), False, "") for info in infos)
    transform = look_up(known.transforms, frame.header.frame_id, "Color_0")
    ours = np.dstack(colour_model.project(*reproject(transform, *depth_model.rays(), metres)[:2]))

    def intrinsics(info):
        each = rs.intrinsics()
        each.fx, each.ppx, each.fy, each.ppy = info.k[[0, 2, 4, 5]]
        each.model, each.coeffs = rs.distortion.inverse_brown_conrady, list(info.d)
        return each

    playback = rs.context().load_device(str(bag.path))
    streams = {each.stream_type(): each for sensor in playback.sensors for each in sensor.profiles}
    extrinsics = streams[rs.stream.depth].get_extrinsics_to(streams[rs.stream.color])
    for row, column in np.argwhere(frame.observation.has_colour & (metres > 0))[::200].tolist():
        point = rs.rs2_deproject_pixel_to_point(intrinsics(infos[0]), [column, row], metres[row, column])
        theirs = rs.rs2_project_point_to_pixel(intrinsics(infos[1]), rs.rs2_transform_point_to_point(extrinsics, point))
        np.testing.assert_allclose(ours[row, column], theirs, atol=0.05)


@given(st.sampled_from(["plumb_bob", "rational_polynomial", "equidistant"]), st.integers(0, 99))
def test_rays_project_back_onto_their_pixels_by_opencvs_models(model, seed):
    d = np.random.default_rng(seed).normal(0, [0.1, 0.03, 0.003, 0.003, 0.01, 0.1, 0.03, 0.01])
    d = d[: {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}[model]]
    info = replace(pinhole((48, 64), 60), distortion_model=model, d=d)
    rays = np.dstack([*camera_model_of(info, (48, 64), False, "").rays(), np.ones((48, 64))]).reshape(-1, 1, 3)
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    pixels = project(rays, np.zeros(3), np.zeros(3), info.k.reshape(3, 3), d)[0].reshape(48, 64, 2)
    has_ray = np.isfinite(pixels[..., 0])  # a strong model folds back before the corners
    assert has_ray.mean() > 0.95
    np.testing.assert_allclose(pixels[has_ray], np.dstack(np.indices((48, 64))[::-1])[has_ray], atol=0.02)


def test_a_camera_model_follows_binning_a_region_and_rectification():
    info = replace(pinhole((480, 640), 500), d=np.ones(5), roi=RegionOfInterest(100, 40, 200, 400), binning_x=2)
    info.p = info.p * 0.8
    assert camera_model_of(info, (100, 200), True, "") == CameraModel(
        100, 200, 200, 200, pytest.approx(77.55), pytest.approx(75.55)
    )
    topics = ["/a/image_rect/compressed", "/rgb/color/rect/image", "/depth/image_rect_raw", "/rect/depth/image_raw"]
    assert list(map(is_rectified, topics)) == [True, True, False, False]


def test_a_transform_is_found_through_a_common_frame_and_a_loop_ends():
    quarter = (0, 0, 0, 0, 0, np.sqrt(0.5), np.sqrt(0.5))
    tree = with_transforms(
        {}, transforms(("a", "b", quarter), ("b", "c", (1, 0, 0, 0, 0, 0, 1)), ("x", "y", quarter), ("y", "x", quarter))
    )
    np.testing.assert_allclose(look_up(tree, "c", "a") @ [1, 0, 0, 1], [0, 2, 0, 1], atol=1e-12)
    np.testing.assert_allclose(look_up(tree, "a", "c") @ [0, 2, 0, 1], [1, 0, 0, 1], atol=1e-12)
    assert look_up(tree, "x", "a") is None


@pytest.mark.parametrize("text", ["0 0 0", "0 0 0 0 0 0 0", "a b c d e f g", "nan 0 0 0 0 0 1"])
def test_a_bad_transform_is_explained(text):
    with pytest.raises(InputError, match="unit quaternion"):
        parse_transform(text)


def test_other_colour_encodings_go_through_cv_bridge():
    pytest.importorskip("cv_bridge", reason="needs cv_bridge, which only a ROS install has")
    mosaic = np.tile(np.array([[200, 100], [100, 50]], np.uint8), (120, 212))
    frame = frame_of(unaligned(colour=image(mosaic, "bayer_rggb8", frame_id="depth")))
    assert frame.observation.rgb[50, 50].tolist() == [200, 100, 50]
