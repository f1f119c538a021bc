"""NYU Depth v2 and SUN RGB-D as their authors publish them. A frame is read only when it is asked for."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import h5py
import numpy as np
from scipy.io import loadmat

from dcnlar_ros.depth import nearest_fill
from dcnlar_ros.errors import InputError, shortage
from dcnlar_ros.messages.compressed import read_colour, read_depth
from training.data import Corpus, Frame

_VALIDATION_SHARE = 0.02
_SUN_RANGE = 8000  # millimetres; its toolbox clips there
_NYU_SPLIT = "Download https://horatio.cs.nyu.edu/mit/silberman/indoor_seg_sup/splits.mat into the same folder."
_SUN_SPLIT = "Unpack https://rgbd.cs.princeton.edu/data/SUNRGBDtoolbox.zip, which holds it, in or beside that folder."


class LazyFrames(Sequence[Frame]):
    def __init__(self, read: Callable[[Any], Frame], keys: Sequence[Any]) -> None:
        self._read, self._keys = read, keys

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, index: Any) -> Any:
        key = self._keys[index]
        try:
            return LazyFrames(self._read, key) if isinstance(index, slice) else self._read(key)
        except (OSError, KeyError, StopIteration, InputError) as error:
            raise InputError(f"Cannot read the frame {key} ({error}). Download or unpack it again.") from error


def read_nyu_hdf5(folder: Path) -> Corpus:
    """Sparse-to-Dense's set: train/SCENE/N.h5. Its val/ is the official test set, and stays unread."""
    paths = sorted(folder.glob("train/*/*.h5"))
    return _split(_hdf5_frame, paths, [_room(path.parent.name) for path in paths])


def read_nyu_labelled(path: Path) -> Corpus:
    """The official training frames of nyu_depth_v2_labeled.mat, which splits.mat beside it lists."""
    try:
        with h5py.File(path) as file:
            scenes = [str(index) for index in range(len(file["depths"]))]
            if "scenes" in file:
                scenes = [_room("".join(map(chr, file[each][()].ravel()))) for each in file["scenes"][0]]
    except (OSError, KeyError) as error:
        raise InputError(f"Cannot read {path} ({error}). Give NYU's nyu_depth_v2_labeled.mat.") from error
    numbers, _ = _read_split(path.with_name("splits.mat"), ("trainNdxs", "testNdxs"), _NYU_SPLIT)
    indices = [int(number) - 1 for number in numbers if number <= len(scenes)]
    return _split(partial(_labelled_frame, path), indices, [scenes[index] for index in indices])


def read_sun(folder: Path) -> Corpus:
    """The official training samples under the folder, which the toolbox's allsplit.mat lists."""
    folder = folder.resolve()
    found = [*folder.rglob("allsplit.mat"), *folder.parent.glob("SUNRGBDtoolbox/*/allsplit.mat")]
    lists = _read_split(found[0] if found else folder / "allsplit.mat", ("alltrain", "alltest"), _SUN_SPLIT)
    training, test = ({end for each in paths for end in _endings(Path(each.item()))} for paths in lists)
    # The lists have paths on their authors' machine, and two places may give their samples one name.
    samples = sorted(path.parent for path in folder.rglob("depth_bfx"))
    samples = [sample for sample in samples if any(end in training and end not in test for end in _endings(sample))]
    return _split(_sun_frame, samples, samples)


def _room(scene: str) -> str:
    """bookstore_0001a to bookstore_0001j are one room."""
    return re.sub(r"(?<=\d)[a-z]+$", "", scene)


def _endings(path: Path) -> list[tuple[str, ...]]:
    return [path.parts[start:] for start in range(len(path.parts))]


def _read_split(path: Path, names: tuple[str, str], remedy: str) -> list[np.ndarray]:
    """The lists for training and for the test."""
    if not path.exists():
        raise InputError(f"{path} is missing, and without it the test frames would enter training. {remedy}")
    try:
        lists = loadmat(str(path))
        return [lists[names[0]].ravel(), lists.get(names[1], np.empty(0)).ravel()]
    except Exception as error:  # SciPy raises a different type for each kind of damage
        raise InputError(shortage(error) or f"{path} is damaged, or is not the official split. {remedy}") from error


def _split(read: Callable[[Any], Frame], keys: Sequence[Any], scenes: Sequence[Any]) -> Corpus:
    """Whole scenes validate, so that none is on both sides."""
    names = list(dict.fromkeys(scenes))
    if len(names) < 2:
        raise InputError(f"The data holds {len(names)} training scenes. Give at least two, so that one can validate.")
    held_back = set(names[:: round(1 / _VALIDATION_SHARE)])
    training = [key for key, scene in zip(keys, scenes) if scene not in held_back]
    validation = [key for key, scene in zip(keys, scenes) if scene in held_back]
    return Corpus(LazyFrames(read, training), LazyFrames(read, validation))


def _hdf5_frame(path: Path) -> Frame:
    with h5py.File(path) as file:
        return _resized(file["rgb"][()].transpose(1, 2, 0), 1000 * file["depth"][()])


def _labelled_frame(path: Path, index: int) -> Frame:
    with h5py.File(path) as file:  # MATLAB's axes come in reverse
        return _resized(file["images"][index].T, 1000 * file["depths"][index].T)


def _sun_frame(sample: Path) -> Frame:
    rotated = read_depth(next(sample.glob("depth_bfx/*.png")).read_bytes())
    millimetres = np.minimum((rotated >> 3) | (rotated << 13), _SUN_RANGE)
    return _resized(read_colour(next(sample.glob("image/*.jpg")).read_bytes()), millimetres)


def _resized(rgb: np.ndarray, millimetres: np.ndarray) -> Frame:
    depth = cv2.resize(np.rint(millimetres.astype(np.float32)), (320, 240), interpolation=cv2.INTER_NEAREST)
    rgb = cv2.resize(np.ascontiguousarray(rgb), (320, 240), interpolation=cv2.INTER_AREA)
    return Frame(rgb, nearest_fill(depth.astype(np.uint16)))  # the sets' own fill leaves a few holes
