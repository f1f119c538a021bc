"""Each driver's topics, encodings, QoS and stamps, against a node with no arguments."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pytest
from samples import box_and_wall, compressed, encode, image, pinhole, points_of, transforms

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")

import rclpy
from live import NODE, Rig, running
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data, qos_profile_system_default

from dcnlar_ros import InputError
from dcnlar_ros.messages.encodings import decode_depth
from dcnlar_ros.messages.tf import with_transforms
from dcnlar_ros.messages.types import TRANSFORMS
from dcnlar_ros.node.conversions import TYPES
from dcnlar_ros.node.graph import Finder
from dcnlar_ros.node.session import ros_session
from dcnlar_ros.settings import Settings

DEPTH, RGB, _ = box_and_wall()
RELIABLE, LATCHED = QoSProfile(depth=10), QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Driver(NamedTuple):
    prefix: str
    colour: str
    depth: str
    encodings: tuple[str, str] = ("rgb8", "16UC1")
    colour_lag: int | None = 0  # milliseconds; None for stamps of 0
    is_aligned: bool = True
    qos: QoSProfile = RELIABLE

    def send(self, rig, size=(48, 64)):
        depth, rgb, _ = box_and_wall(0, *size)
        stamp, frame, rig.qos = next(rig.stamps), self.prefix.strip("/") + "_optical", self.qos
        colour_stamp = 0 if self.colour_lag is None else stamp + self.colour_lag * 10**6
        bgra = np.dstack([rgb[..., ::-1], rgb[..., 0]])
        pixels = {"rgb8": rgb, "bgr8": bgra[..., :3], "bgra8": bgra, "32FC1": (depth / 1000).astype("f4")}
        for name, encoding, its_stamp, its_frame in zip(
            (self.colour, self.depth),
            self.encodings,
            (colour_stamp, stamp),
            (frame + "_c" * (not self.is_aligned), frame),
        ):
            topic = self.prefix + name
            rig.publish(topic.rpartition("/")[0] + "/camera_info", pinhole(size, size[1], its_stamp, its_frame))
            rig.publish(topic, image(pixels.get(encoding, depth), encoding, its_stamp, its_frame))
        rig.spin(1 / 30)
        return stamp


REALSENSE = Driver("/camera/camera/", "color/image_raw", "depth/image_rect_raw", colour_lag=7, is_aligned=False)
DRIVERS = {
    "realsense": REALSENSE._replace(qos=qos_profile_system_default),
    "realsense aligned": Driver("/camera/", "color/image_raw", "aligned_depth_to_color/image_raw"),
    "azure kinect": Driver("/", "rgb/image_raw", "depth_to_rgb/image_raw", ("bgra8", "16UC1"), 1),
    "kinect_ros2": Driver("/kinect/", "image_raw", "depth/image_raw", colour_lag=None, is_aligned=False),
    "openni2": Driver("/camera/", "rgb/image_raw", "depth/image_raw", colour_lag=-12),
    "kinect2_bridge": Driver("/kinect2/qhd/", "image_color_rect", "image_depth_rect", ("bgr8", "16UC1")),
    "orbbec": Driver("/camera/", "color/image_raw", "depth/image_raw", colour_lag=3, qos=qos_profile_sensor_data),
    "depthai": Driver("/oak/", "rgb/image_rect", "stereo/image_raw", ("bgr8", "16UC1"), 9),
    "zed": Driver("/zed/zed_node/", "rgb/color/rect/image", "depth/depth_registered", ("bgra8", "32FC1")),
    "zed before 5.1": Driver("/zed2/zed_node/", "rgb/image_rect_color", "depth/depth_registered", ("bgra8", "mono16")),
    "gazebo": Driver("/rgbd/", "image", "depth_image", ("rgb8", "32FC1")),
}


def answer(rig, driver, method, **size):
    """Streams until all outputs answer a frame, under this method."""
    sent, rig.statuses[:] = [], []

    def answered():
        return [stamp for stamp in sent if all(stamp in each for each in rig.received.values())]

    rig.wait(lambda: answered() and rig.figure("method") == method, lambda: sent.append(driver.send(rig, **size)))
    return {name: each[answered()[-1]] for name, each in rig.received.items()}


def test_one_node_serves_each_driver_in_turn(tmp_path):
    with running(NODE, tmp_path) as rig:
        rig.listen("depth", "points")
        for name, driver in DRIVERS.items():
            outputs = answer(rig, driver, "dcnlar" if driver.is_aligned else "sbi")
            assert outputs["depth"].encoding == driver.encodings[1], name
            assert (decode_depth(outputs["depth"]) > 0).all(), name
            assert points_of(outputs["points"])[:, 2].min() == pytest.approx(1, rel=0.05), name
            if name == "kinect_ros2":
                rig.wait(lambda: "No transform between them is known" in rig.log, lambda d=driver: d.send(rig))
            rig.stop_driver()
            rig.statuses.clear()
            rig.wait(lambda: rig.statuses)


@pytest.mark.parametrize("source", ["parameter", "/tf_static"])
def test_native_depth_is_taken_over_aligned_once_it_can_be_registered(tmp_path, source):
    if source == "/tf_static" and TRANSFORMS not in TYPES:
        pytest.skip("needs tf2_msgs, which only a ROS install has")
    given = ["--ros-args", "-p", "depth_to_color:=[0.015, 0., 0., 0., 0., 0., 1.]"] if source == "parameter" else []
    with running(NODE + given, tmp_path) as rig:
        frame = "camera/camera_optical"
        if not given:
            rig.qos = LATCHED
            rig.publish(source, transforms((frame + "_c", frame, (0.015, 0, 0, 0, 0, 0, 1))))
        rig.publish(REALSENSE.prefix + "aligned_depth_to_color/image_raw", image(DEPTH, "16UC1"))
        rig.listen("depth")
        rig.wait(lambda: float(rig.figure("guided output rate (Hz)") or 0), lambda: REALSENSE.send(rig))
        assert answer(rig, REALSENSE, "dcnlar")["depth"].header.frame_id == frame


@pytest.mark.parametrize(
    ("parent", "expected"),
    [("camera/camera_optical_c", REALSENSE.depth), ("lidar", "aligned_depth_to_color/image_raw")],
)
def test_native_depth_is_chosen_only_if_the_transforms_join_its_frame_to_the_colours(parent, expected):
    tree = with_transforms({}, transforms((parent, "camera/camera_optical", (0.015, 0, 0, 0, 0, 0, 1))))
    with ros_session([]):
        driver, node = Rig(None, 0), rclpy.create_node("finder")
        finder, found = Finder(node, Settings()), None
        driver.publish(REALSENSE.prefix + "aligned_depth_to_color/image_raw", image(DEPTH, "16UC1"))
        REALSENSE.send(driver)
        driver.wait(lambda: len(finder.published()) == 5)
        while not found:
            REALSENSE.send(driver)
            for _ in range(3):
                rclpy.spin_once(node, timeout_sec=0.01)
            with suppress(InputError):  # while it waits for the first frames
                found = finder.find(finder.published(), tree, is_streaming=False)
        for each in (driver.node, node):
            each.destroy_node()
    assert found.depth == REALSENSE.prefix + expected


def test_it_follows_a_restart_and_a_new_resolution_and_never_strays_to_another_camera(tmp_path):
    first, second = DRIVERS["depthai"], DRIVERS["zed"]
    with running(NODE, tmp_path) as rig:
        rig.listen("depth", "points")
        answer(rig, first, "dcnlar")
        for _ in range(15):
            first.send(rig), second.send(rig)
        for topic in [topic for topic in rig.publishers if topic.startswith(first.prefix)]:
            rig.node.destroy_publisher(rig.publishers.pop(topic))
        rig.wait(lambda: "No image is published on /oak/stereo/image_raw" in rig.log, lambda: second.send(rig))
        assert {each.header.frame_id for each in rig.received["depth"].values()} == {"oak_optical"}
        assert answer(rig, first, "dcnlar", size=(90, 160))["depth"].width == 160


def test_two_nodes_serve_two_cameras_and_one_without_a_namespace_lists_them(tmp_path):
    cameras = [DRIVERS["gazebo"]._replace(prefix=f"/{side}/rgbd/") for side in ("left", "right")]

    def send():
        for camera in cameras:
            camera.send(rig)

    with running([*NODE, "--ros-args", "-r", "__ns:=/robot"], tmp_path) as rig:
        rig.wait(lambda: "depth_topic:=/left/rgbd/depth_image\n  depth_topic:=/right/rgbd/depth_image" in rig.log, send)
    both = 'trap : INT; "$@" __ns:=/left & "$@" __ns:=/right; wait'
    with running(["bash", "-c", both, "-", *NODE, "--ros-args", "-r"], tmp_path) as rig:
        for camera, side in zip(cameras, ("left", "right")):
            rig.listen("depth" if side == "left" else "confidence", node=f"/{side}/depth_completion")
            rig.wait(lambda: all(rig.received.values()), lambda camera=camera: camera.send(rig))
        rig.wait(lambda: all(len(each) > 10 for each in rig.received.values()), send)
        frames = [{each.header.frame_id for each in output.values()} for output in rig.received.values()]
        assert frames == [{"left/rgbd_optical"}, {"right/rgbd_optical"}]


def test_compressed_topics_in_another_unit_and_its_own_output_under_a_drivers_name(tmp_path):
    arguments = ["-p", "depth_scale:=0.00025", "-r", "/depth_completion/depth:=/depth/image_raw"]
    with running([*NODE, "--ros-args", *arguments], tmp_path) as rig:

        def send():
            stamp, depth = next(rig.stamps), np.full((48, 64), 8000, "u2")
            rig.publish("/cam/depth/camera_info", pinhole(depth.shape, 50))
            rig.publish(
                "/cam/color/image_raw/compressed", compressed(encode(".jpg", RGB), "rgb8; jpeg compressed bgr8", stamp)
            )
            rig.publish(
                "/cam/depth/image_raw/compressedDepth",
                compressed(bytes(12) + encode(".png", depth), "16UC1; compressedDepth", stamp),
            )
            rig.spin(1 / 30)

        rig.listen("points_measured")
        rig.wait(lambda: rig.received["points_measured"] and rig.figure("method") == "dcnlar", send)
        np.testing.assert_allclose(points_of(rig.received["points_measured"].popitem()[1])[:, 2], 2)
        assert "in units of 0.25 mm" in rig.log
