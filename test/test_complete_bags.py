"""dcnlar complete, on bags."""

import shutil
import sqlite3
import sys
from contextlib import closing
from importlib import import_module

import numpy as np
import pytest
import yaml
from samples import (
    PERIOD,
    box_and_wall,
    camera_messages,
    compressed,
    encode,
    image,
    pinhole,
    read_bag,
    transforms,
    write_bag,
)

from dcnlar_ros import Completer
from dcnlar_ros.messages.encodings import decode_depth
from dcnlar_ros.messages.topics import REALSENSE, Camera
from dcnlar_ros.messages.types import IMAGE, SECOND, stamp_of
from dcnlar_ros.pipeline import Pipeline
from dcnlar_ros.recordings.opening import open_recording
from dcnlar_ros.settings import Settings

ROOT = "rosbag2_bagfile_information"
FRAMES = 4


def metadata(bag):
    return yaml.safe_load((bag / "metadata.yaml").read_text())[ROOT]


def humble(path):
    """sqlite3 with metadata version 5, no definitions and no hashes."""
    write_bag(path, camera_messages(FRAMES), "sqlite3", version=8)
    with closing(sqlite3.connect(next(path.glob("*.db3")))) as database:
        database.executescript(
            "DROP TABLE message_definitions; DELETE FROM metadata; UPDATE schema SET schema_version=3"
        )
    old = metadata(path) | {"version": 5}
    for topic in old["topics_with_message_count"]:
        del topic["topic_metadata"]["type_description_hash"]
    (path / "metadata.yaml").write_text(yaml.safe_dump({ROOT: old}))
    return path


def humble_packed(path):
    zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    (file,) = humble(path).glob("*.db3")
    file.with_suffix(".db3.zstd").write_bytes(zstd.compress(file.read_bytes()))
    file.unlink()
    packing = {"compression_mode": "file", "compression_format": "zstd", "relative_file_paths": [f"{file.name}.zstd"]}
    (path / "metadata.yaml").write_text(yaml.safe_dump({ROOT: metadata(path) | packing}))
    return path


def split(path):
    messages = list(camera_messages(FRAMES))
    write_bag(path, messages[:6])
    second = write_bag(path.with_name("second"), messages[6:])
    both, rest = metadata(path), metadata(second)
    both["relative_file_paths"].append(shutil.move(second / "second.mcap", path))
    both["message_count"] += rest["message_count"]
    for ours, theirs in zip(both["topics_with_message_count"], rest["topics_with_message_count"]):
        ours["message_count"] += theirs["message_count"]
    (path / "metadata.yaml").write_text(yaml.safe_dump({ROOT: both}))
    return path


FORMATS = {
    "mcap": lambda path: write_bag(path, camera_messages(FRAMES)),
    "sqlite3": lambda path: write_bag(path, camera_messages(FRAMES), "sqlite3"),
    "zstd file": lambda path: write_bag(path, camera_messages(FRAMES), "sqlite3", "file"),
    "zstd message": lambda path: write_bag(path, camera_messages(FRAMES), "mcap", "message"),
    "zstd chunks": lambda path: write_bag(path, camera_messages(FRAMES), "mcap", "storage"),
    "bare mcap": lambda path: next(write_bag(path, camera_messages(FRAMES)).glob("*.mcap")),
    "bare db3": lambda path: next(humble(path).glob("*.db3")),
    "ros1": lambda path: write_bag(path.with_suffix(".bag"), camera_messages(FRAMES), "ros1"),
    "humble": humble,
    "humble zstd": humble_packed,
    "split": split,
}


@pytest.mark.parametrize("form", FORMATS)
def test_a_bag_comes_out_in_its_format_with_all_it_had_and_our_topics(dcnlar, tmp_path, form):
    source = FORMATS[form](tmp_path / "my run")
    out = tmp_path / f"out{source.suffix}"
    assert f"{FRAMES} dcnlar" in dcnlar("complete", source, "-o", out)
    assert out.is_dir() == source.is_dir()
    for key in ("version", "storage_identifier", "compression_mode") if out.is_dir() else ():
        assert metadata(out)[key] == metadata(source)[key]
    assert sorted(each for each in read_bag(out) if "/depth_completion/" not in each[0]) == sorted(read_bag(source))

    ours = {
        name: read_bag(out, f"/depth_completion/{name}")
        for name in ("depth", "depth_trusted", "confidence", "camera_info")
    }
    for messages in ours.values():
        assert list(map(stamp_of, messages)) == [SECOND + index * PERIOD for index in range(FRAMES)]
    np.testing.assert_array_equal(decode_depth(ours["depth"][3]), Completer()(*box_and_wall(3)[:2]).depth)
    assert getattr(ours["camera_info"][0], "K" if form == "ros1" else "k")[0] == 50


@pytest.mark.parametrize("form", ["sqlite3", "zstd file", "bare mcap", "bare db3", "ros1"])
def test_any_letter_case_and_any_character_may_be_in_a_bags_path(dcnlar, tmp_path, form):
    folder, source = tmp_path / "run #1 100%25?", FORMATS[form](tmp_path / "plain")
    folder.mkdir()
    source = source.rename(folder / f"in#2{source.suffix.upper()}")
    for file in list(source.glob("plain.*")):
        file.rename(file.with_name(file.name.upper()))
    out = folder / f"out#3{source.suffix}"
    for _ in range(2):
        assert f"{FRAMES} dcnlar" in dcnlar("complete", source, "-o", out, "--force")
    with open_recording(out) as bag:
        assert len(list(bag.read(["/depth_completion/depth"]))) == FRAMES
    assert sorted(folder.iterdir()) == [source, out]


def test_depth_that_cv_bridge_compressed_is_found(dcnlar, tmp_path):
    depth, rgb, _ = box_and_wall()
    messages = [("/picture", SECOND, compressed(encode(".jpg", rgb), "jpg"))]
    bag = write_bag(tmp_path / "in", [*messages, ("/range", SECOND, compressed(encode(".png", depth), "png"))])
    assert "1 frames of /range (1 dcnlar)" in dcnlar("complete", bag, "-o", tmp_path / "out")


def test_the_nodes_parameters_file_applies_and_options_win(dcnlar, tmp_path):
    bag = FORMATS["mcap"](tmp_path / "in")
    (tmp_path / "p.yaml").write_text("/**: {ros__parameters: {method: sbi}}")
    assert "4 sbi" in dcnlar("complete", bag, "-o", tmp_path / "a", "--params-file", tmp_path / "p.yaml")
    assert "4 dcnlar" in dcnlar(
        "complete", bag, "-o", tmp_path / "b", "--params-file", tmp_path / "p.yaml", "--method=auto"
    )
    assert "already has topics" in dcnlar("complete", tmp_path / "a", "-o", tmp_path / "c", status=1)


@pytest.mark.parametrize("storage", ["mcap", "ros1"])
def test_a_corrupt_message_is_copied_skipped_and_counted(dcnlar, tmp_path, storage):
    messages = list(camera_messages(FRAMES))
    messages[2] = (*messages[2][:2], (IMAGE, b"\0\1\0\0\xff\xff\xff\xff"))
    source = write_bag(tmp_path / ("in.bag" if storage == "ros1" else "in"), messages, storage)
    printed = dcnlar("complete", source, "-o", tmp_path / f"out{source.suffix}")
    assert "Completed 3 frames" in printed
    assert "Skipped 1 " in printed
    assert set(read_bag(source)) < set(read_bag(tmp_path / f"out{source.suffix}"))


def test_several_cameras_are_listed_as_flags(dcnlar, tmp_path):
    odd = Camera("/rear/range", "/rear/picture", "/rear/camera_info")
    bag = write_bag(tmp_path / "in", [*camera_messages(2), *camera_messages(2, odd)])
    listing = dcnlar("complete", bag, "-o", tmp_path / "out", status=1).splitlines()[1:]
    assert [line.split() for line in listing] == [["--depth-topic", REALSENSE.depth], ["--depth-topic", odd.depth]]
    assert "2 frames of /rear/range" in dcnlar("complete", bag, "-o", tmp_path / "out", *listing[1].split())


def test_unknown_names_pair_by_frame_id(dcnlar, tmp_path):
    bag = write_bag(tmp_path / "in", camera_messages(2, Camera("/range", "/picture", "/camera_info")))
    assert "2 dcnlar" in dcnlar("complete", bag, "-o", tmp_path / "out")


def truncated(path, form):
    source = FORMATS[form](path)
    file = source if source.is_file() else next(each for each in source.iterdir() if each.suffix != ".yaml")
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    return source


def of_another_storage(path):
    changed = metadata(FORMATS["mcap"](path)) | {"storage_identifier": "leveldb"}
    (path / "metadata.yaml").write_text(yaml.safe_dump({ROOT: changed}))
    return path


def without_storage(path):
    (FORMATS["mcap"](path) / "in.mcap").unlink()
    return path


def without_metadata(path):
    (FORMATS["mcap"](path) / "metadata.yaml").unlink()
    return path


JPEG = compressed(encode(".jpg", box_and_wall()[1][..., 0]), "16UC1; jpeg compressed mono8")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: truncated(path, "mcap"), "mcap recover"),
        (lambda path: truncated(path, "sqlite3"), "truncated"),
        (lambda path: truncated(path, "ros1"), "rosbag reindex"),
        (of_another_storage, "ros2 bag convert"),
        (without_storage, "in.mcap, which is missing"),
        (without_metadata, "ros2 bag reindex"),
        (lambda path: write_bag(path, [("/image", SECOND, image(box_and_wall()[1], "rgb8"))]), "no depth images"),
        (lambda path: write_bag(path, [("/depth/image_raw/compressed", SECOND, JPEG)]), "JPEG"),
    ],
)
def test_unusable_bags_are_explained_and_leave_no_output(dcnlar, tmp_path, make, message):
    assert message in dcnlar("complete", make(tmp_path / "in"), "-o", tmp_path / "out", status=1)
    assert [each.stem for each in tmp_path.iterdir()] == ["in"]


def test_an_interrupted_run_leaves_no_output(dcnlar, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Pipeline, "step", interrupt)
    dcnlar("complete", FORMATS["mcap"](tmp_path / "in"), "-o", tmp_path / "out", status=130)
    assert [each.name for each in tmp_path.iterdir()] == ["in"]


def test_a_viewer_recording_is_unaligned_and_has_its_own_unit_and_trailing_bytes(dcnlar, tmp_path):
    viewer = Camera(
        *(
            f"/device_0/sensor_{end}"
            for end in ("0/Depth_0/image/data", "1/Color_0/image/data", "0/Depth_0/info/camera_info")
        )
    )
    plain = read_bag(write_bag(tmp_path / "plain.bag", camera_messages(2, viewer), "ros1"))
    messages = [(topic, time, (IMAGE, data + b"unit")) for topic, time, data in plain if topic.endswith("data")]
    unit = ("/device_0/sensor_0/option/Depth_Units/value", 1, ("std_msgs/msg/Float32", np.float32(1e-4).tobytes()))
    bag = write_bag(tmp_path / "viewer.bag", [unit, *messages], "ros1")
    assert "(2 sbi)" in dcnlar("complete", bag, "-o", tmp_path / "out.bag")
    with open_recording(bag) as recording:
        assert recording.depth_scale == 1e-4


@pytest.mark.parametrize("colour_sensor", [0, 1])
def test_a_realsense_db3_has_its_unit_as_text_and_names_its_frames(dcnlar, tmp_path, colour_sensor):
    depth, rgb, _ = box_and_wall()
    text = ("std_msgs/msg/String", b"\0\1\0\0\x09\0\0\0" + b"0.000250\0")
    links = transforms(("ref_1", "Depth", (0, 0, 0, 0, 0, 0, 1)), ("ref_1", "Color", (-0.015, 0, 0, 0, 0, 0, 1)))
    messages = [("/device_0/sensor_0/option/Depth_Units/value", 0, text), ("/tf_static", 0, links)]
    for sensor, stream, pixels, encoding in [(0, "Depth", 4 * depth, "mono16"), (colour_sensor, "Color", rgb, "rgb8")]:
        prefix = f"/device_0/sensor_{sensor}/{stream}_0/image"
        messages.append((f"{prefix}/data", SECOND, image(pixels, encoding, frame_id=stream)))
        messages.append((f"{prefix}/camera_info", SECOND, pinhole(depth.shape, 50, frame_id=stream)))
    bag = next(write_bag(tmp_path / "in", messages, "sqlite3").glob("*.db3"))
    assert "(1 dcnlar)" in dcnlar("complete", bag, "-o", tmp_path / "out.db3")
    assert "0.00025 m (stated in the recording)" in dcnlar("eval", bag)


def test_recorded_bags_complete_and_spots_three_agree(dcnlar, data, tmp_path):
    depths = {}
    for path in sorted((data / "bags").glob("*.bag")):
        dcnlar("complete", path, "-o", tmp_path / path.name)
        with open_recording(path) as bag:
            depths[path.stem] = raw = decode_depth(next(bag.read([bag.camera(Settings()).depth])).message)
        with open_recording(tmp_path / path.name) as bag:
            dense = decode_depth(next(bag.read(["/depth_completion/depth"])).message)
        assert dense.all()
        np.testing.assert_array_equal(dense[raw > 0], raw[raw > 0])
    assert len(depths) == 4
    np.testing.assert_array_equal(depths["raw"], depths["compressed"])
    np.testing.assert_array_equal(depths["raw"], depths["compressedDepth"])
