"""A short name for a value, which changes when the value does."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np

_SAMPLED_FROM_DISK = 100


def digest_of(*values: object) -> str:
    """Of arrays, plain values and sequences of them. Frames that stay on disk give their number and a sample."""
    digest = hashlib.sha256()
    for part in _parts(values):
        digest.update(part)
    return digest.hexdigest()[:16]


def _parts(value: object) -> Iterator[bytes]:
    if isinstance(value, np.ndarray):
        yield from (f"{value.dtype}{value.shape}".encode(), value.tobytes())
    elif isinstance(value, Sequence) and not isinstance(value, str):
        yield f"[{len(value)}]".encode()
        for each in value if isinstance(value, (list, tuple)) else value[:: 1 + len(value) // _SAMPLED_FROM_DISK]:
            yield from _parts(each)
    else:
        yield repr(value).encode()
