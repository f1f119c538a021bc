"""The depth unit and the intrinsics that data sets keep beside their images. Each file is known by what it holds."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from dcnlar_ros.depth import MILLIMETRE
from dcnlar_ros.recordings.names import Key, key_of
from dcnlar_ros.recordings.tum_index import find_index

_CALIBRATION_NAME = re.compile(r"intrinsic|camera|calib|^cam_(k|params)|^config\.|^_?info\.txt")
_SURELY_CALIBRATION = re.compile(r"intrinsic|scene_camera")
_OTHER_MATRIX = re.compile(r"extrinsic|pose|traj|colou?r|rgb")
_MOST_BYTES = 50_000_000
_TUM_SCALE = 1 / 5000


class Intrinsics(NamedTuple):
    fx: float
    fy: float
    cx: float
    cy: float


class Unit(NamedTuple):
    metres: float  # per step of integer depth
    source: str  # completes "The unit is ..."


@dataclass
class FolderCalibration:
    """What one folder says. Under the key None is what holds for all its frames."""

    units: dict[Key | None, Unit] = field(default_factory=dict)
    intrinsics: dict[Key | None, Intrinsics] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    ignored: list[Path] = field(default_factory=list)


def read_calibration(folder: Path) -> FolderCalibration:
    """A file that we do not understand belongs to another tool, and is left alone."""
    calibration, children = FolderCalibration(), _children(folder)
    nested = [file for child in children if child.stem.casefold() == "intrinsic" for file in _children(child)]
    for path in children + nested:
        name = path.name.casefold()
        is_text = name.endswith((".json", ".yml", ".yaml", ".txt")) and not name.startswith(".")
        if not is_text or not _CALIBRATION_NAME.search(name) or _OTHER_MATRIX.search(name):
            continue
        entries = {}
        with suppress(ArithmeticError, OSError, RecursionError, TypeError, ValueError, yaml.YAMLError):
            entries = _entries(path) if path.is_file() and path.stat().st_size < _MOST_BYTES else {}
        for key, (scale, intrinsics) in entries.items():
            if scale:
                calibration.units.setdefault(key, Unit(scale, f"stated in {path.name}"))
            if intrinsics:
                calibration.intrinsics.setdefault(key, intrinsics)
        if any(map(any, entries.values())):
            calibration.files.append(path)
        elif _SURELY_CALIBRATION.search(name):
            calibration.ignored.append(path)
    _add_conventions(calibration, children)
    return calibration


def snapshot_table(image: Path) -> Path:
    """Where the RealSense Viewer describes an image that it saved."""
    return image.with_name(f"{image.stem}_metadata.csv")


def read_snapshot_table(image: Path) -> dict[str, float]:
    """Its numbers, by their names in lower case."""
    path = snapshot_table(image)
    rows = re.findall(r'(?m)^\W*([a-z][a-z ]*?)[ "]*[,;\t][ "]*(\d+(?:[.,]\d+)?)\W*$', _text(path).casefold())
    return {name: float(number.replace(",", ".")) for name, number in rows}


def snapshot_intrinsics(image: Path) -> Intrinsics | None:
    return _describe(read_snapshot_table(image))[1]


def _add_conventions(calibration: FolderCalibration, children: list[Path]) -> None:
    """TUM's data set, and ICL-NUIM's in the same format, state nothing in their files."""
    names = {child.name.casefold() for child in children}
    if any(name.endswith(".gt.freiburg") for name in names):
        calibration.units.setdefault(None, Unit(_TUM_SCALE, "assumed, as in ICL-NUIM"))
        calibration.intrinsics.setdefault(None, Intrinsics(481.2, 480.0, 319.5, 239.5))
    elif "associations.txt" in names or find_index(children, "depth.txt"):
        calibration.units.setdefault(None, Unit(_TUM_SCALE, "assumed, as in TUM's layout"))
        calibration.intrinsics.setdefault(None, Intrinsics(525.0, 525.0, 319.5, 239.5))


def _entries(path: Path) -> dict[Key | None, tuple[float | None, Intrinsics | None]]:
    """The metres per unit and the intrinsics, of all frames or of each."""
    text = _text(path)
    content: Any
    if path.suffix.lower() != ".txt":
        content = json.loads(text) if path.suffix.lower() == ".json" else yaml.safe_load(text)
    elif "=" in text:  # ScanNet's
        content = dict(re.findall(r"(?m)^\s*(\w+)\s*=\s*(.*?)\s*$", text))
    else:
        content = {"k": re.sub("#.*", "", text)}
    if not isinstance(content, dict):
        return {None: (None, _from_matrix(content))}
    if any(whole := _describe(content)):
        return {None: whole}
    return {key_of(str(name)): _describe(entry, is_bop=True) for name, entry in content.items()}


def _describe(entry: object, is_bop: bool = False) -> tuple[float | None, Intrinsics | None]:
    if not isinstance(entry, dict):
        numbers = _numbers(entry)
        return None, _checked(numbers) if len(numbers) == 4 else _from_matrix(entry)
    values = {str(name).casefold(): value for name, value in entry.items()}

    def first(*names: str) -> object:
        return next((values[name] for name in names if name in values), None)

    matrix = first("cam_k", "intrinsic_matrix", "m_calibrationdepthintrinsic", "k")
    separate = _numbers([first("fx"), first("fy"), first("cx", "ppx"), first("cy", "ppy")])
    scale = _numbers(first("depth_scale", "m_depthshift"))
    has_scale = len(scale) == 1 and 1e-6 <= scale[0] <= 1e6
    metres = _metres_per_unit(scale[0], is_bop and "cam_k" in values) if has_scale else None
    return metres, _from_matrix(matrix) or _checked(separate)


def _metres_per_unit(depth_scale: float, is_bop: bool) -> float:
    """Tools mean three things by it, and no camera's unit fits two of them."""
    if is_bop or 0.02 <= depth_scale < 50:
        return float(f"{depth_scale * MILLIMETRE:.6g}")  # BOP: millimetres per unit
    # Open3D and ScanNet: units per metre. RealSense: metres per unit.
    return float(f"{1 / depth_scale if depth_scale > 1 else depth_scale:.6g}")


def _from_matrix(matrix: object) -> Intrinsics | None:
    """3x3 or 4x4, by rows or, as Open3D has it, by columns. Zeros stand across from cx and cy."""
    k = _numbers(matrix)
    if len(k) not in (9, 16):
        return None
    side = math.isqrt(len(k))
    if k[2 * side + 2] != 1:
        return None
    return _checked([k[0], k[side + 1], k[2] + k[2 * side], k[side + 2] + k[2 * side + 1]])


def _checked(numbers: Sequence[float]) -> Intrinsics | None:
    if len(numbers) != 4 or not all(map(math.isfinite, numbers)) or numbers[0] <= 1 or abs(numbers[1]) <= 1:
        return None
    fx, fy, cx, cy = numbers
    return Intrinsics(fx, abs(fy), cx, cy)  # ICL-NUIM gives a negative fy, for a y axis that points up


def _numbers(value: object) -> list[float]:
    """Of a number, of nested lists or of text. Empty if anything else is among them."""
    with suppress(ValueError):
        return [float(each) for each in re.findall(r"[^\s,;\[\]']+", str(value))]
    return []


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""


def _children(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(folder.iterdir())
    return []
