"""NYU Depth v2 and SUN RGB-D as their authors publish them. A frame is read only when it is asked for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import h5py
import numpy as np
from scipy.io import loadmat

from dcnlar_ros.depth import nearest_fill
from dcnlar_ros.errors import InputError
from dcnlar_ros.messages.compressed import read_colour, read_depth
from training.data import Corpus, Frame

_VALIDATION_SHARE = 0.02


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
    # bedroom_0004a and bedroom_0004b are one room.
    return _split(_hdf5_frame, paths, [path.parent.name.rstrip("abcdefgh") for path in paths])


def read_nyu_labelled(path: Path) -> Corpus:
    """nyu_depth_v2_labeled.mat. With splits.mat beside it, only the official training frames."""
    try:
        with h5py.File(path) as file:
            indices: Sequence[int] = range(len(file["depths"]))
            scenes = [file[each][()].tobytes() for each in file["scenes"][0]] if "scenes" in file else indices
    except (OSError, KeyError) as error:
        raise InputError(f"Cannot read {path} ({error}). Give NYU's nyu_depth_v2_labeled.mat.") from error
    if (splits := path.with_name("splits.mat")).exists():
        indices = (loadmat(splits)["trainNdxs"].ravel().astype(int) - 1).tolist()
    return _split(partial(_labelled_frame, path), indices, [scenes[index] for index in indices])


def read_sun(folder: Path) -> Corpus:
    """Every sample under the folder. With the toolbox's allsplit.mat there too, only the official training ones."""
    samples = sorted(path.parent for path in folder.rglob("depth_bfx"))
    for splits in folder.rglob("allsplit.mat"):
        listed = [Path(each.item()).parts for each in loadmat(splits)["alltrain"].ravel()]
        training = {parts[-2:] for parts in listed}
        samples = [sample for sample in samples if sample.parts[-2:] in training]
    return _split(_sun_frame, samples, samples)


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
    return _resized(read_colour(next(sample.glob("image/*.jpg")).read_bytes()), (rotated >> 3) | (rotated << 13))


def _resized(rgb: np.ndarray, millimetres: np.ndarray) -> Frame:
    depth = cv2.resize(np.rint(millimetres.astype(np.float32)), (320, 240), interpolation=cv2.INTER_NEAREST)
    rgb = cv2.resize(np.ascontiguousarray(rgb), (320, 240), interpolation=cv2.INTER_AREA)
    return Frame(rgb, nearest_fill(depth.astype(np.uint16)))  # the sets' own fill leaves a few holes
