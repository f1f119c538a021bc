"""Folders as data sets lay them out, with the unit and the intrinsics that they state."""

import json

import numpy as np
import pytest
from samples import box_and_wall, read_image, write_files

from dcnlar_ros import Completer
from dcnlar_ros.cli.play import live_entries
from dcnlar_ros.messages.encodings import decode_depth
from dcnlar_ros.messages.topics import REALSENSE
from dcnlar_ros.pipeline import Intake, observe
from dcnlar_ros.recordings.folder import Folder
from dcnlar_ros.settings import Settings

DEPTH, RGB, TRUTH = box_and_wall()
NUMBERS = (0, 9, 10)
K = [50, 0, 32, 0, 51, 24, 0, 0, 1]
K_4X4 = "50 0 32 0\n0 51 24 0\n0 0 1 0\n0 0 0 1\n"


def frames(depth, colour, numbers=NUMBERS):
    """Each frame's colour is its number, and its depth 1000 more."""
    files = {depth.format(n=n, late=7 * n + 3): np.where(DEPTH, np.uint16(1000 + n), 0) for n in numbers}
    return files | {colour.format(n=n, late=7 * n + 5): np.full_like(RGB, n) for n in numbers}


def pairs(path):
    folder = Folder(path)
    camera = folder.camera(Settings())
    seen = [observe(job).observation for _, job in Intake(Settings(), camera).drain(folder.read(camera.streams))]
    return [(each.depth.max() - 1000, None if each.rgb is None else each.rgb.max()) for each in seen]


@pytest.mark.parametrize(
    ("depth", "colour"),
    [
        ("depth/{n:05}.png", "image/{n:05}.jpg"),  # Open3D
        ("frame-{n:06}.depth.png", "frame-{n:06}.color.png"),  # 3DMatch and 7-Scenes
        ("seq-{n:02}/frame-000000.depth.png", "seq-{n:02}/frame-000000.color.png"),
        ("depth/{n}.png", "color/{n}.jpg"),  # ScanNet
        ("frame-{n:06}.depth.pgm", "frame-{n:06}.color.jpg"),
        ("depth/{n:06}.tif", "gray/{n:06}.tif"),  # BOP
        ("{n:06}/depth/000000.png", "{n:06}/rgb/000000.png"),
        ("depth/{n}.png", "rgb/{n}.png"),  # ICL-NUIM
        ("depth/{n:07}-{late:012}.png", "rgb/{n:07}-{late:012}.jpg"),  # Redwood and SUN3D
        ("results/depth{n:06}.png", "results/frame{n:06}.jpg"),  # Replica
        ("Depth Images/d{n}.npy", "Colour Images/c{n:03}.PNG"),
        ("images/{n}_depth.png", "images/{n}_rgb.png"),
        ("depth_raw/{n}.png", "color_raw/{n}.png"),
        ("{n}_depth.png", "{n}.png"),
        ("{n}.png", "{n}.jpg"),
        ("depth/16000000{n:02}.{late:06}.png", "rgb/16000000{n:02}.{late:06}.png"),
        ("depth/16000000{n:02}{late:09}.png", "rgb/16000000{n:02}{late:09}.png"),
    ],
)
def test_each_frame_finds_its_own_colour_and_no_other(tmp_path, depth, colour):
    others = {
        f"{name}.png": RGB
        for name in (
            "mask/0",
            "old/rgb/0",
            "old/rgb/9",
            "old/rgb/10",
            "mask_visib/000000_000000",
            "label/9",
            ".cache/depth/0",
        )
    }
    write_files(tmp_path, frames(depth, colour) | others | {"metadata.yaml": "title: mine", "pose/0.txt": K_4X4})
    assert pairs(tmp_path) == [(n, n) for n in NUMBERS]
    (tmp_path / colour.format(n=9, late=68)).rename(tmp_path / "moved")
    assert pairs(tmp_path) == [(0, 0), (9, None), (10, 10)]


def test_names_that_differ_in_words_are_other_frames(tmp_path):
    files = frames("depth/hall_{n}.png", "rgb/office_{n}.png", [1]) | frames("depth/a_{n}.png", "rgb/a_{n}.png", [2])
    assert pairs(write_files(tmp_path, files)) == [(2, 2), (1, None)]


def test_pictures_of_the_depth_are_no_frames(tmp_path):
    pictures = dict.fromkeys(["depth/0.png", "depth/vis/0.png", "depth_vis/0.png", "depth_preview.png"], RGB)
    assert pairs(write_files(tmp_path, frames("depth/{n}.npy", "rgb/{n}.png", [0]) | pictures)) == [(0, 0)]
    assert len(Folder(tmp_path).layout.passed_over) == len(pictures)


def test_of_two_formats_that_both_serve_the_png_is_taken(tmp_path):
    write_files(tmp_path, frames("depth/{n}.png", "rgb/{n}.png", [0]) | {"depth/0.npy": DEPTH / 1000, "rgb/0.npy": RGB})
    assert pairs(tmp_path) == [(0, 0)]


def test_a_lone_frame_pairs_by_its_number(tmp_path):
    assert pairs(write_files(tmp_path, frames("depth/img_{n}_abs.png", "image/img_{n}.jpg", [63]))) == [(63, 63)]


def test_a_flat_folder_is_completed_in_place_and_scored(dcnlar, tmp_path):
    files = {"0.depth.png": DEPTH, "0.color.png": RGB[..., ::-1], "0.truth.npy": TRUTH / 1000, "0.pose.txt": K_4X4}
    source = write_files(tmp_path / "in", files)
    assert "unfilled" not in dcnlar("complete", source, "-o", tmp_path / "out")
    dense = read_image(tmp_path / "out/0.depth.png")
    np.testing.assert_array_equal(dense, Completer()(DEPTH, RGB).depth)
    error = np.abs(dense.astype(float) - TRUTH)[DEPTH == 0].mean() / 1000
    single = [source / "0.depth.png", "--rgb", source / "0.color.png", "--truth", source / "0.truth.npy"]
    for arguments in ([source], single):
        assert f"DC-NLAR's mean error is {error:.4f} m" in dcnlar("eval", *arguments)


@pytest.mark.parametrize(
    ("name", "content", "unit"),
    [
        ("intrinsics.json", {"0": [50, 51, 32, 24]}, None),
        ("camera_intrinsic.json", {"width": 64, "intrinsic_matrix": [50, 0, 0, 0, 51, 0, 32, 24, 1]}, None),
        ("intrinsic.json", {"intrinsic_matrix": [50, 0, 0, 0, 51, 0, 32, 24, 1], "depth_scale": 3999.9998}, 0.00025),
        ("intrinsics.json", {"fx": 50, "fy": 51, "ppx": 32, "ppy": 24, "depth_scale": 0.00025}, 0.00025),
        ("camera.json", {"fx": 50, "fy": 51, "cx": 32, "cy": 24, "depth_scale": 1.0}, 0.001),
        ("scene_camera.json", {"0": {"cam_K": K, "depth_scale": 0.1}, "1": {}}, 0.0001),
        ("scene_camera.yml", f"0:\n  cam_K: {K}\n  depth_scale: 0.1\n", 0.0001),
        ("camera-intrinsics.txt", " 5.0e+01\t 0.0e+00\t 3.2e+01\t\n0 51 24\n0 0 1\n\n", None),
        ("intrinsic/intrinsic_depth.txt", K_4X4, None),
        ("_info.txt", f"m_depthShift = 5000\nm_calibrationDepthIntrinsic = {' '.join(K_4X4.split())}\n", 0.0002),
    ],
)
@pytest.mark.parametrize("windows", [False, True])
def test_what_a_data_set_states_is_taken(tmp_path, name, content, unit, windows):
    text = content if isinstance(content, str) else json.dumps(content, indent=1)
    stated = {name.upper(): "\ufeff" + text.replace("\n", "\r\n")} if windows else {name: text}
    write_files(tmp_path, {"depth/000000.png": DEPTH, "intrinsic/intrinsic_color.txt": "9" + K_4X4} | stated)
    for folder in (Folder(tmp_path), Folder.of_frame(tmp_path / "depth/000000.png")):
        assert folder.depth_scale == unit
        assert next(folder.read(folder.topics)).message.k.tolist() == K


def test_a_sequence_takes_its_scenes_intrinsics_and_other_folders_do_not(tmp_path):
    write_files(tmp_path, {"camera-intrinsics.txt": K_4X4, "seq-01/0.depth.png": DEPTH, "mine/0.depth.png": DEPTH})
    focal = [next(Folder(tmp_path / name).read([REALSENSE.depth, REALSENSE.info])) for name in ("seq-01", "mine")]
    assert [entry.message.k[0] for entry in focal] == [50, 0]


@pytest.mark.parametrize(
    "text", ["", "[1, 2]", "{", "null", '{"0": [NaN, 1, 2, 3]}', '{"depth_scale": -1}', '{"fx": {}}', "\0", "[" * 9999]
)
def test_another_tools_file_is_mentioned_and_stops_nothing(tmp_path, text):
    others = dict.fromkeys(["intrinsics.json", "metadata.yaml", "config.json", "info.txt"], text)
    folder = Folder(write_files(tmp_path, {"depth/0.png": DEPTH} | others))
    assert folder.depth_scale is None
    assert ["intrinsics.json" in note for note in folder.notes] == [True]


@pytest.mark.parametrize("text", ["", "Taken on Monday.", "depth/0.png\n", "1.0e+00 2.0e+00 3.0e+00\n"])
def test_a_depth_txt_that_is_no_index_changes_nothing(tmp_path, text):
    write_files(tmp_path, frames("depth/{n}.png", "rgb/{n}.png") | {"depth.txt": text})
    assert pairs(tmp_path) == [(n, n) for n in NUMBERS]
    assert Folder(tmp_path).depth_scale is None


def test_listed_depth_finds_colour_that_is_not_listed(tmp_path):
    write_files(tmp_path, frames("depth/{n}.png", "rgb/{n}.png") | {"depth.txt": "5.0 Depth\\9.png"})
    assert pairs(tmp_path) == [(9, 9)]


BOP = {"scene_camera.json": json.dumps({n: {"cam_K": K, "depth_scale": 1 / k} for n, k in enumerate((10, 5))})}


@pytest.mark.parametrize(
    ("factors", "files", "options", "note"),
    [
        ((1, 1), {}, [], "1 millimetre (assumed)"),
        ((10, 5), BOP, [], "0.0001 m (stated in scene_camera.json)"),
        ((5, 5), {"associations.txt": "0 depth/0.png 0 rgb/0.png"}, [], "0.0002 m (assumed, as in TUM"),
        ((5, 5), {"traj0.gt.freiburg": "1 0 0 0 0 0 0 1"}, [], "0.0002 m (assumed, as in ICL-NUIM)"),
        ((1, 1), {"associations.txt": ""}, ["--depth-scale", 0.001], "1 millimetre (given"),
        ((4, 4), {}, ["--params-file", "p.yaml"], "0.00025 m (set in p.yaml)"),
        ((0.001, 0.001), {}, ["--params-file", "p.yaml"], "float depth is 1 metre (assumed)"),
        ((1.0, 1.0), {}, ["--depth-scale", 0.001], "float depth is 1 millimetre (given"),
    ],
)
def test_one_scene_scores_alike_in_any_unit_and_the_unit_is_told(
    dcnlar, tmp_path, monkeypatch, factors, files, options, note
):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {"p.yaml": "/**: {ros__parameters: {depth_scale: 0.00025}}"})
    wall = np.full_like(DEPTH, 2000)
    for index, factor in enumerate(factors):
        images = {f"depth/{index}.npy": factor * wall * (DEPTH > 0), f"truth/{index}.npy": factor * (wall + 100)}
        write_files(tmp_path / "in", images | files)
    assert note in dcnlar("eval", "in", *options, "--method", "sbi", "--json", "s.json", "--report", "r.html")
    assert json.loads((tmp_path / "s.json").read_text())["methods"]["Nearest fill"]["mae"] == pytest.approx(0.1, 1e-4)
    assert all(note in (tmp_path / name).read_text() for name in ("s.json", "r.html"))


def test_a_scene_of_kilometres_is_remarked_on(dcnlar, tmp_path):
    source = write_files(tmp_path / "in", {"depth/0.npy": DEPTH.astype("f4")})
    commands = [["eval", source], ["complete", source, "-o", tmp_path / "out", "--force"]]
    for command in [*commands, ["complete", source / "depth/0.npy", "-o", tmp_path / "out.npy", "--force"]]:
        assert " m deep" in dcnlar(*command)
        assert " m deep" not in dcnlar(*command, "--depth-scale", 0.001)


def test_a_folder_plays_in_millimetres(tmp_path):
    depth = np.array([[0, 1, 10000, 65535]], np.uint16)
    folder = Folder(write_files(tmp_path, {"depth/0.png": depth, "depth/1.png": depth} | BOP))
    played = [decode_depth(entry.message).tolist() for entry in live_entries(folder, [REALSENSE.depth])]
    assert played == [[[0, 1, 1000, 65535]], [[0, 1, 2000, 65535]]]
