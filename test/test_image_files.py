"""Depth in each format that users keep it in."""

from contextlib import suppress

import numpy as np
import pytest
from samples import box_and_wall, read_image, write_files

from dcnlar_ros import Completer
from dcnlar_ros.recordings.images import SUFFIXES, InexactFormatError, read_stored_depth, write_image

DEPTH, RGB, _ = box_and_wall()
EIGHT_BITS = np.minimum(DEPTH // 11, 255).astype(np.uint8)
TABLE = (
    "Frame Info: \nType,Depth\nResolution x,64\nResolution y,48\n\nIntrinsic:,\nFx,{0}\nFy,{0}\nPPx,32.0\nPPy,24.0\n"
)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", "f2", "f4", "f8"])
def test_depth_is_written_exactly_or_not_at_all(tmp_path, dtype):
    pixels = (np.random.default_rng(0).random((48, 64)) * (255 if dtype == "u1" else 30000)).astype(dtype)
    write_files(tmp_path, {"a.png": RGB, "a_metadata.csv": TABLE.format(50)})  # they tell the size
    written = []
    for suffix in SUFFIXES:
        with suppress(InexactFormatError):
            write_image(tmp_path / f"a{suffix}", pixels)
            np.testing.assert_array_equal(read_stored_depth(tmp_path / f"a{suffix}"), pixels)
            written.append(suffix)
    assert {".npy", *{"u1": [".png"], "u2": [".png", ".tif"], "f4": [".tif"]}.get(dtype, [])} <= set(written)


@pytest.fixture(scope="module")
def completer():
    return Completer("sbi")


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("0.png", EIGHT_BITS),
        ("0.bmp", np.dstack([EIGHT_BITS] * 3)),
        ("0.pgm", DEPTH),
        ("0.pfm", DEPTH / np.float32(1000)),
        ("0.tif", DEPTH / 999),
        ("0.npy", np.where(DEPTH, DEPTH / 999, np.nan)[..., None]),
        ("0.npy", (DEPTH / 999).astype("f2")),
        ("0.npy", np.where(DEPTH, DEPTH.astype("i8"), -1)[None]),
        ("0.npy", np.asfortranarray(DEPTH.astype(">u2"))),
    ],
    ids=lambda each: str(getattr(each, "dtype", each)),
)
def test_depth_comes_back_dense_in_its_own_format_and_type(dcnlar, completer, tmp_path, name, stored):
    source = write_files(tmp_path / "in", {name: stored})
    dcnlar("complete", source, "-o", tmp_path / "out")
    dcnlar("complete", source / name, "-o", tmp_path / name)
    given = stored[..., 0] if stored.shape[2:] == (3,) else stored.squeeze()
    expected = completer(given.astype("f4") if given.dtype.kind == "f" else given.clip(0, None).astype("u2")).depth
    for dense in (read_image(tmp_path / "out" / name), read_image(tmp_path / name)):
        assert dense.dtype.name == stored.dtype.name
        np.testing.assert_array_equal(dense[DEPTH > 0], given[DEPTH > 0])
        np.testing.assert_allclose(dense, expected.clip(0, 255 if stored.dtype == "u1" else None), rtol=1e-3)
    assert "Scored 1 of 1" in dcnlar("eval", source / name, "--method", "sbi")


def test_icl_nuims_text_pairs_with_its_picture(dcnlar, tmp_path):
    text = " ".join(f"{each / 1000:g}" for each in DEPTH.flat) + " \n"
    source = write_files(tmp_path / "in", {"scene_00_0000.depth": text, "scene_00_0000.png": RGB})
    assert "(1 dcnlar)" in dcnlar("complete", source, "-o", tmp_path / "out")
    dense = read_stored_depth(tmp_path / "out/scene_00_0000.depth")
    assert dense.all()
    np.testing.assert_array_equal(dense[DEPTH > 0], DEPTH[DEPTH > 0] / 1000)


def test_a_viewer_snapshot_is_read_from_its_raw_file(dcnlar, completer, tmp_path):
    files = {"a_Depth.raw": DEPTH, "a_Depth.png": RGB, "a_Color.png": RGB, "a_Color.raw": RGB}
    shot = write_files(tmp_path / "shot", files)
    assert "a_Depth.raw: give that" in dcnlar("complete", shot / "a_Depth.png", "-o", tmp_path / "a.png", status=1)
    assert "a_Depth_metadata.csv" in dcnlar("complete", shot / "a_Depth.raw", "-o", tmp_path / "a.png", status=1)
    write_files(shot, {"a_Depth_metadata.csv": TABLE.format(50.0), "a_Color_metadata.csv": TABLE.format(70.0)})
    dcnlar("complete", shot / "a_Depth.raw", "-o", tmp_path / "a.png")
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), completer(DEPTH).depth)
    assert "Completed 1 frames" in dcnlar("complete", shot, "-o", tmp_path / "out")
    assert read_stored_depth(tmp_path / "out/a_Depth.raw").all()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jpg", EIGHT_BITS, "JPEG"),
        ("a.png", "", "damaged"),
        ("a.npy", "", "numpy.save"),
        ("a.npy", np.array([{}]), "numpy.save"),
        ("a.npy", np.stack([DEPTH] * 5), "file of its own"),
        ("a.npy", DEPTH.astype("i4") * 1000, "--depth-scale"),
        ("a.npy", DEPTH > 0, "bool"),
        ("a.mat", "", "not a recording"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_refusal_names_its_cause(dcnlar, tmp_path, name, content, cause):
    source = write_files(tmp_path, {name: content}) / name
    assert cause in dcnlar("complete", source, "-o", tmp_path / "out.tif", status=1)


def test_depth_as_colour_is_called_that(dcnlar, tmp_path):
    depth = write_files(tmp_path, {"a.png": DEPTH}) / "a.png"
    assert "holds depth" in dcnlar("complete", depth, "--rgb", depth, "-o", tmp_path / "out.png", status=1)
