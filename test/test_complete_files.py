"""dcnlar complete, on images and folders."""

import numpy as np
import pytest
from samples import box_and_wall, encode, read_image, write_folder

from dcnlar_ros import Completer
from dcnlar_ros.messages.types import stamp_of
from dcnlar_ros.recordings.folder import Folder

DEPTH, RGB, _ = box_and_wall()


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "my främes")


def test_an_image_pair(dcnlar, folder, tmp_path):
    out, trusted = tmp_path / "out.png", tmp_path / "trusted.png"
    dcnlar("complete", folder / "depth/0.png", "--rgb", folder / "rgb/0.png", "-o", out, "--trusted", trusted)
    expected = Completer()(DEPTH, RGB)
    np.testing.assert_array_equal(read_image(out), expected.depth)
    np.testing.assert_array_equal(read_image(trusted), expected.trusted)
    assert "with sbi" in dcnlar("complete", folder / "depth/0.png", "--method", "sbi", "-o", out, "--force")


def test_bad_images_are_explained_and_leave_nothing(dcnlar, folder, tmp_path):
    depth, out = folder / "depth/0.png", tmp_path / "out.png"
    (folder / "small.png").write_bytes(encode(".png", RGB[:20]))
    assert "64x20" in dcnlar("complete", depth, "--rgb", folder / "small.png", "-o", out, status=1)
    assert "colour picture" in dcnlar("complete", folder / "rgb/0.png", "-o", out, status=1)
    assert "No such file" in dcnlar("complete", folder / "none.png", "-o", out, status=1)
    assert "End it in .png" in dcnlar("complete", depth, "-o", tmp_path / "out.jpg", status=1)
    assert list(tmp_path.iterdir()) == [folder]


def test_a_folder_as_people_save_it(dcnlar, folder, tmp_path):
    (folder / "rgb").rename(folder / "Color")
    (folder / "depth").rename(folder / "DEPTH")
    (folder / "Color/0.png").rename(folder / "Color/Color_0.PNG")
    (folder / "DEPTH/._0.png").write_text("left by macOS")
    (folder / "DEPTH/Thumbs.db").write_text("left by Windows")
    assert "3 dcnlar" in dcnlar("complete", folder, "-o", tmp_path / "out")
    np.testing.assert_array_equal(read_image(tmp_path / "out/DEPTH/0.png"), Completer()(DEPTH, RGB).depth)
    assert (read_image(tmp_path / "out/confidence/0.png") == 255).sum() == np.count_nonzero(DEPTH)
    assert (tmp_path / "out/Color/Color_0.PNG").exists()


def test_a_frame_never_borrows_anothers_colour_and_damage_is_counted(dcnlar, folder, tmp_path):
    (folder / "rgb/1.png").unlink()
    (folder / "depth/2.png").write_bytes(b"\x89PNG")
    printed = dcnlar("complete", folder, "-o", tmp_path / "out")
    assert "1 dcnlar, 1 sbi" in printed
    assert "Skipped 1" in printed
    assert "2.png" in printed


def test_colour_of_another_size_is_aligned_if_its_aspect_ratio_is_the_same(dcnlar, tmp_path):
    folder = write_folder(tmp_path / "in", frames=1)
    (folder / "rgb/0.png").write_bytes(encode(".png", RGB[..., ::-1].repeat(2, 0).repeat(2, 1)))
    assert "1 dcnlar" in dcnlar("complete", folder, "-o", tmp_path / "out")
    np.testing.assert_array_equal(read_image(tmp_path / "out/depth/0.png"), Completer()(DEPTH, RGB).depth)
    (folder / "rgb/0.png").write_bytes(encode(".png", RGB.repeat(2, 0)))
    assert "aspect ratio. Give colour that is aligned" in dcnlar("complete", folder, "-o", tmp_path / "other")


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n\r\n")])
def test_tums_layout(folder, start, newline):
    for name, offset in (("depth", 0), ("rgb", 9)):
        lines = ["# comment", *(f" 1305031102.{160407 + 33000 * n + offset}\t{name}/{n}.png " for n in range(3))]
        (folder / f"{name}.txt").write_text(start + newline.join(lines), "utf-8", newline="")
    recording = Folder(folder)
    assert recording.depth_scale == 1 / 5000
    entries = list(recording.read([recording.camera(None).depth]))
    assert [stamp_of(each.message) for each in entries] == [1305031102_160407_000 + 33_000_000 * n for n in range(3)]


@pytest.mark.parametrize("line", ["1,5 depth/0.png", "1.5 ../../elsewhere.png", "1.5"])
def test_a_bad_index_line_is_named(dcnlar, folder, tmp_path, line):
    (folder / "depth.txt").write_text(f"# comment\n{line}\n")
    assert "Line 2" in dcnlar("complete", folder, "-o", tmp_path / "out", status=1)
