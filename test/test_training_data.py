"""The official data sets, and the cache of scenes."""

import shutil

import cv2
import numpy as np
import pytest
from samples import encode
from training_samples import VIEWS, write_sets

# isort: split
import h5py
from scipy.io import savemat

from dcnlar_ros import InputError
from dcnlar_ros.synthetic import stereo
from training import scenes
from training.data import Frame
from training.digest import digest_of
from training.train import read_corpus


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_sets(tmp_path_factory.mktemp("sets"))


@pytest.mark.parametrize("name", ["hdf5", "labeled.mat", "sun"])
def test_an_official_set_is_read_right_and_its_test_frames_never(root, name):
    corpus = read_corpus(root / name, None)
    assert (len(corpus.dense_validation), len(corpus.dense)) == (1, 2)
    for frame, view in zip([*corpus.dense_validation, *corpus.dense], VIEWS):
        np.testing.assert_allclose(frame.depth, 1000 * np.minimum(view.depth, 8 if name == "sun" else 65), atol=0.51)
        assert cv2.absdiff(frame.rgb, view.rgb).mean() < 2


@pytest.mark.parametrize(("name", "split"), [("labeled.mat", "splits.mat"), ("sun", "sun/allsplit.mat")])
def test_a_set_without_its_split_is_refused(root, tmp_path, name, split):
    (shutil.copytree if name == "sun" else shutil.copy)(root / name, tmp_path / name)
    (tmp_path / split).write_bytes(b"<html>")
    with pytest.raises(InputError, match=r"damaged.*https://"):
        read_corpus(tmp_path / name, None)
    (tmp_path / split).unlink()
    with pytest.raises(InputError, match=r"missing.*test frames.*https://"):
        read_corpus(tmp_path / name, None)


def test_every_part_of_a_room_is_on_one_side(root, tmp_path):
    names = ["bookstore_0001a", "bookstore_0001j", "bookstore_0001", "cafe_0001a"]
    for name in names:
        shutil.copytree(root / "hdf5/train/room_0000a", tmp_path / "train" / name)
    with h5py.File(shutil.copy(root / "labeled.mat", tmp_path), "r+") as file:
        texts = [file.create_dataset(name, data=np.array([[*map(ord, name)]], "u2").T).ref for name in names]
        file.create_dataset("scenes", data=[texts], dtype=h5py.ref_dtype)
    savemat(tmp_path / "splits.mat", {"trainNdxs": [[1], [2], [3], [4]]})
    for corpus in (read_corpus(tmp_path, None), read_corpus(tmp_path / "labeled.mat", None)):
        assert (len(corpus.dense_validation), len(corpus.dense)) == (3, 1)


def list_for_sun(path, **lists):
    path.parent.mkdir(parents=True, exist_ok=True)
    paths = {name: [[f"/n/fs/sun3d/data/SUNRGBD/{each}/" for each in samples]] for name, samples in lists.items()}
    savemat(path, {name: np.array(each, object) for name, each in paths.items()})


def test_sun_is_clipped_at_8_m_and_a_test_sample_with_a_training_samples_name_stays_out(tmp_path):
    places = {"hotel/scan1/0001": 7000, "office/scan1/0001": 8190, "shop/scan1/0001": 1000}
    for place, millimetres in places.items():
        depth = np.full((48, 64), millimetres + 1000 * place.startswith("office"), "u2")
        for name, pixels in {"depth_bfx/a.png": (depth << 3) | (depth >> 13), "image/a.jpg": VIEWS[0].rgb}.items():
            (path := tmp_path / "SUNRGBD" / place / name).parent.mkdir(parents=True)
            path.write_bytes(encode(path.suffix, pixels))
    *training, test = places
    list_for_sun(tmp_path / "SUNRGBDtoolbox/traintestSUNRGBD/allsplit.mat", alltrain=training, alltest=[test])
    corpus = read_corpus(tmp_path / "SUNRGBD", None)
    assert [frame.depth.mean() for frame in (*corpus.dense_validation, *corpus.dense)] == [7000, 8000]


def test_suns_own_samples_decode_to_room_sized_depths(data, tmp_path):
    folder = shutil.copytree(data / "sun" / "original", tmp_path / "SUNRGBD")
    folder.chmod(0o755)
    list_for_sun(folder / "allsplit.mat", alltrain=[path.parent.name for path in folder.glob("*/image")])
    corpus = read_corpus(folder, None)
    assert all(500 < np.median(frames[0].depth) < 6000 for frames in (corpus.dense, corpus.dense_validation))


def test_the_digest_of_a_set_follows_its_frames_and_not_its_place(root, tmp_path):
    copy = shutil.copytree(root / "hdf5", tmp_path / "copy")
    assert digest_of(read_corpus(copy, None)) == digest_of(read_corpus(root / "hdf5", None))
    with h5py.File(copy / "train/room_0001a/00001.h5", "r+") as file:
        file["depth"][0, 0] += 1
    assert digest_of(read_corpus(copy, None)) != digest_of(read_corpus(root / "hdf5", None))


def test_scenes_are_cached_for_their_own_photos_and_generator(tmp_path, monkeypatch, capsys):
    first, second = ([Frame(view.rgb, (1000 * view.depth).astype("u2"))] for view in VIEWS[:2])
    made = [scenes.load_scenes(tmp_path, 1, frames, workers=1)[0] for frames in (first, second, first)]
    assert capsys.readouterr().out.count("Rendering") == 2
    assert digest_of(made[0]) == digest_of(made[2]) != digest_of(made[1])

    key, source = scenes.scenes_key(first), scenes.inspect.getsource
    for added, is_same in (("# a comment", True), ("BASELINE = 1", False)):
        monkeypatch.setattr(scenes.inspect, "getsource", lambda of, added=added: source(of) + added * (of is stereo))
        assert (scenes.scenes_key(first) == key) == is_same
