"""RVL, the run-length and variable-length code for depth (Wilson, 2017)."""

from __future__ import annotations

import numpy as np

from dcnlar_ros.errors import InputError


def decode_rvl(data: bytes, pixels: int) -> np.ndarray:
    """The stream repeats: a count of zeros, a count of readings, then the readings as differences."""
    numbers = _numbers(data)
    counts, run_starts, position, decoded = [], [], 0, 0
    view = numbers.data
    while decoded < pixels and position + 2 <= len(view):
        zeros, readings = view[position], view[position + 1]
        counts += [zeros, readings]
        run_starts.append(position)
        position += 2 + readings
        decoded += zeros + readings
    if decoded != pixels or position > len(view):
        raise InputError("An RVL depth image is damaged or truncated. Check the driver that sent it.")

    starts = np.array(run_starts)
    zigzag = np.delete(numbers[:position], np.concatenate([starts, starts + 1]))
    depth = np.zeros(pixels, np.uint16)
    depth[np.repeat(np.tile([False, True], len(starts)), counts)] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1))
    return depth


def _numbers(data: bytes) -> np.ndarray:
    """Each nibble, from the top of a 32-bit word, has a "more" bit and the next three bits of a number."""
    octets = np.frombuffer(data, "<u4", len(data) // 4).astype(">u4").view(np.uint8)
    nibbles = np.stack([octets >> 4, octets & 15], 1).ravel()
    ends = np.flatnonzero(nibbles < 8)
    lengths = np.diff(ends, prepend=-1)
    numbers = nibbles[ends].astype(np.int64)
    longer = np.flatnonzero(lengths > 1)
    for back in range(1, 11):  # eleven nibbles hold any 32-bit number
        numbers[longer] = numbers[longer] << 3 | nibbles[ends[longer] - back] & 7
        longer = longer[lengths[longer] > back + 1]
    return numbers
