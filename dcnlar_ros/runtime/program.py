"""What the runtimes have in common. A module takes tensors by name, and returns a dict of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

Arrays = Mapping[str, np.ndarray]
Program = Callable[[Arrays], Arrays]  # a module, made ready for inputs of one signature


class ArraySpec(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype


Signature = tuple[ArraySpec, ...]


def signature_of(arrays: Arrays) -> Signature:
    return tuple(ArraySpec(name, array.shape, array.dtype) for name, array in arrays.items())


def example_of(signature: Signature) -> Arrays:
    return {name: np.ones(shape, dtype) for name, shape, dtype in signature}
