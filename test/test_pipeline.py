import numpy as np
import pytest
from samples import box_and_wall, image, pinhole, points_of

from dcnlar_ros import InputError
from dcnlar_ros.messages.pairing import Pair
from dcnlar_ros.messages.topics import REALSENSE, Camera, cameras_by_name, choose_camera
from dcnlar_ros.pipeline import Intake, Job, Pipeline, observe
from dcnlar_ros.settings import Settings

DEPTH, RGB, _ = box_and_wall()


@pytest.mark.parametrize(
    ("colour", "why"),
    [
        (image(RGB, "rgb8", frame_id="other"), "not aligned"),
        (image(RGB[:30], "rgb8"), "aspect ratio"),
        (image(RGB, "acme12"), "acme12"),
    ],
)
def test_colour_that_cannot_guide_is_ignored_with_a_reason(colour, why):
    frame = observe(Job(Pair(image(DEPTH, "16UC1"), colour)))
    assert frame.observation.rgb is None
    assert why in frame.why_no_colour


def test_aligned_colour_of_another_resolution_is_resized():
    frame = observe(Job(Pair(image(DEPTH, "16UC1"), image(RGB.repeat(2, 0).repeat(2, 1), "rgb8"))))
    np.testing.assert_array_equal(frame.observation.rgb, RGB)


@pytest.mark.parametrize(
    ("encoding", "settings", "metres", "advice"),
    [
        ("16UC1", {}, 1, None),
        ("16UC1", {"depth_scale": 1.0}, 1000, "set depth_scale to 0.001"),
        ("32FC1", {"depth_scale": 0.001}, 1000, "set float_depth_scale to 0.001"),
        ("32FC1", {"float_depth_scale": 0.001}, 1, None),
    ],
)
def test_each_encoding_has_its_own_unit_and_a_scene_kilometres_deep_brings_a_notice(encoding, settings, metres, advice):
    settings = Settings(method="sbi", device="cpu", **settings)
    intake = Intake(settings, REALSENSE)
    intake.add("info", pinhole(DEPTH.shape, 50))
    (job,) = intake.add("depth", image(DEPTH.astype("u2" if encoding == "16UC1" else "f4"), encoding))
    output = Pipeline(settings).step(job)
    assert points_of(output.message("points_measured", cloud_cell=16))[:, 2].min() == pytest.approx(metres)
    assert [advice in notice for notice in output.notices] == ([True] if advice else [])


def find(images, **given):
    return choose_camera(cameras_by_name(images), images, [], **given, flag="depth_topic:=")


@pytest.mark.parametrize(
    ("depth", "colour", "others"),
    [
        ("aligned_depth_to_color/image_raw", "color/image_raw", ["depth/image_rect_raw", "infra1/image_rect_raw"]),
        ("depth_to_rgb/image_raw", "rgb/image_raw", ["depth/image_raw", "rgb_to_depth/image_raw"]),
        ("depth/image_raw", "color/image_raw", ["depth/image_raw/compressedDepth", "ir/image_raw"]),
        ("depth/image_raw", "rgb/image_raw", ["depth/image"]),
        ("depth/image_raw", "image_raw", []),
        ("stereo/image_raw", "rgb/image_rect", ["rgb/image_raw"]),
        ("depth/depth_registered", "rgb/color/rect/image", []),
        ("qhd/image_depth_rect", "qhd/image_color_rect", ["sd/image_depth_rect"]),
        ("depth_image", "image", []),
        ("depth/image_rect_raw/compressedDepth", "color/image_raw/compressed", []),
    ],
)
@pytest.mark.parametrize("namespace", ["/", "/robot/front/"])
def test_a_driver_is_found_under_any_namespace(namespace, depth, colour, others):
    assert find([namespace + name for name in (*others, colour, depth)]) == Camera(
        namespace + depth, namespace + colour, None
    )


def test_native_depth_is_preferred_where_it_costs_no_colour():
    native, aligned, colour = "/depth/image_rect_raw", "/aligned_depth_to_color/image_raw", "/color/image_raw"
    assert cameras_by_name([aligned, native, colour], can_register=lambda *_: True) == {native: colour}
    assert cameras_by_name([aligned, native, colour], can_register=lambda *_: False) == {aligned: colour}
    assert cameras_by_name([aligned, native]) == {native: None}


def test_several_cameras_are_listed_until_one_is_chosen():
    images = [f"/{side}/{name}" for side in ("left", "right") for name in ("depth_image", "image")]
    with pytest.raises(InputError, match="depth_topic:=/left/depth_image\n  depth_topic:=/right/depth_image"):
        find(images)
    assert find(images, depth="/right/depth_image").colour == "/right/image"
    assert find(images, colour="/left/image").depth == "/left/depth_image"
