"""Clean depth and the clean cloud, from the command line and on real DDS."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import PERIOD, image, pinhole, read_bag, read_image, write_bag, write_files

from dcnlar_ros import Completer, Result, Stream
from dcnlar_ros.geometry.camera_model import CameraModel
from dcnlar_ros.geometry.clouds import clean_cloud
from dcnlar_ros.messages.encodings import decode_depth
from dcnlar_ros.messages.topics import REALSENSE
from dcnlar_ros.messages.types import SECOND
from dcnlar_ros.observation import Observation
from dcnlar_ros.result import MEASURED, NOTHING, REMEMBERED
from dcnlar_ros.stream import Fusion
from dcnlar_ros.synthetic import drives

SIZE = (120, 160)
FX, FY, CX, CY = INTRINSICS = drives.intrinsics(*SIZE)
INTRINSICS_JSON = f'{{"fx": {FX}, "fy": {FY}, "cx": {CX}, "cy": {CY}}}'


def in_millimetres(shots):
    return [shot._replace(depth=np.rint(1000 * shot.depth).astype(np.uint16)) for shot in shots]


@pytest.fixture(scope="module")
def drive():
    """In the last frames, the box is inside the minimum range."""
    return in_millimetres(drives.approach(0, *SIZE, seconds_inside=0.1))[2:]


@pytest.fixture(scope="module")
def expected(drive):
    stream = Stream(INTRINSICS, threads=1)
    return [stream(shot.depth, shot.rgb, stamp=(SECOND + i * PERIOD) / SECOND) for i, shot in enumerate(drive)]


def messages_of(shot, stamp):
    yield REALSENSE.info, stamp, pinhole(SIZE, FX, stamp)
    yield REALSENSE.colour, stamp + 1, image(shot.rgb, "rgb8", stamp)
    yield REALSENSE.depth, stamp + 2, image(shot.depth, "16UC1", stamp)


def filmed(shots):
    return [each for index, shot in enumerate(shots) for each in messages_of(shot, SECOND + index * PERIOD)]


def records_of(cloud):
    """By what the message says of itself."""
    names, offsets, kinds = zip(
        *((each.name, each.offset, {2: "u1", 7: "<f4"}[each.datatype]) for each in cloud.fields)
    )
    kind = np.dtype({"names": names, "offsets": offsets, "formats": kinds, "itemsize": cloud.point_step})
    assert (cloud.row_step, cloud.is_dense) == (cloud.width * cloud.point_step, False)
    return np.frombuffer(cloud.data, kind).reshape(cloud.height, cloud.width)


@pytest.mark.parametrize("storage", ["mcap", "ros1"])
def test_a_bag_gets_the_streams_pixels_and_their_cloud(dcnlar, tmp_path, drive, expected, storage):
    source, out = (tmp_path / f"{name}{'.bag' * (storage == 'ros1')}" for name in ("in", "out"))
    dcnlar("complete", write_bag(source, filmed(drive), storage), "-o", out, "--clean", "--cloud-cell", 1)
    for message, result in zip(read_bag(out, "/depth_completion/depth_clean"), expected, strict=True):
        np.testing.assert_array_equal(decode_depth(message), result.clean)

    cloud = records_of(read_bag(out, "/depth_completion/points_clean")[-1])
    is_known, (rows, columns) = result.source != NOTHING, np.indices(SIZE)
    z = np.where(is_known, result.clean / 1000, np.nan)
    for name, metres in {"x": (columns - CX) / FX * z, "y": (rows - CY) / FY * z, "z": z}.items():
        np.testing.assert_allclose(cloud[name], metres, atol=1e-5)
    blue_green_red = cloud["rgb"].copy()[..., None].view(np.uint8)[..., :3]
    np.testing.assert_array_equal(blue_green_red[is_known], drive[-1].rgb[is_known][:, ::-1])
    np.testing.assert_array_equal(cloud["source"], result.source)
    np.testing.assert_array_equal(cloud["confidence"] > 0, is_known)
    assert (cloud["source"][drive[-1].subject] == REMEMBERED).mean() > 0.7
    assert cloud["confidence"].max() <= 1


def thinned(depth, cell):
    model = CameraModel(*depth.shape, *INTRINSICS)
    return clean_cloud(Observation(depth, 1), Result.unfilled(depth, 1), model, cell)["z"]


def test_thinning_passes_over_specks_and_flying_pixels_and_keeps_cables():
    depth = np.full((16, 32), 3, np.float32)
    depth[:, :4], depth[:, 4], depth[6, 9], depth[:, 13] = 1, 2, 0.5, 1.5
    depth[range(16), range(16, 32)] = 2.5
    expected = np.hstack([np.tile([1, 3, 3, 1.5], (4, 1)), 3 - 0.5 * np.eye(4)])
    np.testing.assert_array_equal(thinned(depth, 4), expected)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 16), st.sampled_from([0.02, 0.5, 1]))
def test_each_square_with_a_distance_keeps_one_of_its_own(height, width, cell, density):
    rng = np.random.default_rng(0)
    depth = (rng.uniform(1, 1.2, (height, width)) * (rng.random((height, width)) < density)).astype(np.float32)
    for (row, column), z in np.ndenumerate(thinned(depth, cell)):
        square = depth[cell * row :, cell * column :][:cell, :cell]
        assert z in square[square > 0] if square.any() else np.isnan(z)


def test_nothing_is_fused_unless_it_is_asked_for(dcnlar, tmp_path, drive, monkeypatch):
    monkeypatch.setattr(Fusion, "fuse", lambda *_: pytest.fail("It fused a frame."))
    dcnlar("complete", write_bag(tmp_path / "in", filmed(drive[:2])), "-o", tmp_path / "out")
    assert not any("clean" in topic for topic, *_ in read_bag(tmp_path / "out"))


def test_an_uncalibrated_bag_remembers_at_rest_and_says_why_it_has_no_cloud(dcnlar, tmp_path, drive):
    blinded = drive[0]._replace(depth=drive[0].depth * ~drive[0].subject)
    messages = [each for each in filmed([drive[0], blinded]) if each[0] != REALSENSE.info]
    printed = dcnlar("complete", write_bag(tmp_path / "in", messages), "-o", tmp_path / "out", "--clean")
    assert "no points_clean" in printed and "CameraInfo" in printed
    assert decode_depth(read_bag(tmp_path / "out", "/depth_completion/depth_clean")[1])[blinded.subject].mean() > 400


def test_a_folder_gets_the_streams_pixels_and_keeps_a_depth_clean_of_its_own(dcnlar, tmp_path, drive, expected):
    files = {"intrinsics.json": INTRINSICS_JSON, "depth_clean/0.png": drive[0].depth // 2}
    for index, shot in enumerate(drive):
        files |= {f"depth/{index}.png": shot.depth, f"rgb/{index}.png": shot.rgb[..., ::-1]}
    command = "complete", write_files(tmp_path / "in", files), "-o", tmp_path / "out", "--clean", "--force"
    dcnlar(*command)
    for index, result in enumerate(expected):
        np.testing.assert_array_equal(read_image(tmp_path / f"out/depth_clean/{index}.png"), result.clean)
    np.testing.assert_array_equal(read_image(tmp_path / "out/depth_clean_original/0.png"), drive[0].depth // 2)

    dcnlar(*command, "--memory", 0)
    alone = replace(result, fused=None)
    np.testing.assert_array_equal(read_image(tmp_path / f"out/depth_clean/{index}.png"), alone.clean)


def test_one_frame_gives_a_ply_if_it_has_intrinsics(dcnlar, tmp_path, drive):
    shot, ply = drive[0], tmp_path / "cloud.PLY"
    folder = write_files(tmp_path / "in", {"depth.png": shot.depth, "rgb.png": shot.rgb[..., ::-1]})
    command, result = ("complete", folder / "depth.png", "--rgb", folder / "rgb.png"), Completer()(shot.depth, shot.rgb)
    assert "intrinsics.json" in dcnlar(*command, "-o", ply, status=1)
    assert "one frame" in dcnlar("complete", folder, "-o", ply, status=1)
    assert not ply.exists()

    write_files(folder, {"intrinsics.json": INTRINSICS_JSON})
    dcnlar(*command, "-o", ply, "--cloud-cell", 1)
    header, data = ply.read_bytes().split(b"end_header\n", 1)
    lines = [line.split() for line in header.decode().splitlines()]
    kinds = [(line[2], {"float": "<f4", "uchar": "u1"}[line[1]]) for line in lines if line[0] == "property"]
    vertices, is_known = np.frombuffer(data, kinds), result.clean > 0
    assert ["element", "vertex", str(is_known.sum())] in lines
    np.testing.assert_allclose(vertices["z"], result.clean[is_known] / 1000, rtol=1e-5)
    np.testing.assert_array_equal([vertices[name] for name in ("red", "green", "blue")], shot.rgb[is_known].T)

    dcnlar(*command, "-o", tmp_path / "clean.png", "--clean")
    np.testing.assert_array_equal(read_image(tmp_path / "clean.png"), result.clean)


def test_live_it_remembers_as_in_replay_and_no_loop_dropped_frame_or_walker_leaves_a_ghost(dcnlar, tmp_path, drive):
    pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
    from live import NODE, running

    def answer(shot, stamp):
        for topic, _, message in messages_of(shot, stamp):
            rig.publish(topic, message)
        rig.wait(lambda: all(stamp in each for each in rig.received.values()))
        return decode_depth(rig.received["depth_clean"][stamp]), records_of(rig.received["points_clean"][stamp])

    parameters = "-p", "memory:=0.5", "-p", "max_color_wait:=1.0", "-p", "runtime:=torch"
    with running([*NODE, "--ros-args", *parameters], tmp_path) as rig:
        rig.listen("depth_clean", "points_clean")
        info = next(messages_of(drive[0], SECOND))[::2]
        rig.wait(lambda: all(rig.received.values()), lambda: (rig.publish(*info), rig.send()))
        rig.connect()
        start, box = next(rig.stamps) + 10 * SECOND, drive[-1].subject

        for lap, later in enumerate([-SECOND, SECOND * 6 // 10]):  # the bag loops; frames are lost for too long
            for index, shot in enumerate(drive):
                clean, cloud = answer(shot, stamp := start + lap * 5 * SECOND + index * PERIOD)
            assert (np.abs(clean / 1000 - shot.truth)[box] < 0.02).mean() > 0.7
            assert cloud.shape == (30, 40) and {MEASURED, REMEMBERED} <= set(cloud["source"].ravel())
            assert REMEMBERED not in answer(shot, stamp + later)[1]["source"]

        walk = in_millimetres(drives.crossing(0, *SIZE, frames=16))
        for index in (0, 1, 2, 5, 6, 11, 12, 15):
            shot = walk[index]
            clean, _ = answer(shot._replace(depth=shot.depth * (shot.truth < 3)), start + 20 * SECOND + index * PERIOD)
            assert np.count_nonzero((shot.truth > 1.6) & (clean > 0) & (clean < 1500)) < 0.05 * shot.subject.sum()

    messages = [each for index, shot in enumerate(drive) for each in messages_of(shot, start + index * PERIOD)]
    bag, out = write_bag(tmp_path / "in", messages), tmp_path / "out"
    dcnlar("complete", bag, "-o", out, "--clean", "--memory", 0.5, "--runtime", "torch")
    for name, live in rig.received.items():
        replayed = [bytes(each.data) for each in read_bag(out, f"/depth_completion/{name}")]
        assert replayed == [bytes(live[start + index * PERIOD].data) for index in range(len(drive))]
