"""Keeps the programs that are not in use. A program has buffers, so it serves one thread at a time."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from dcnlar_ros.runtime.program import ArraySpec, Program, Signature

# A compiled program holds some 50 MB.
SIZES_KEPT = 4
CALLS_KEPT = 200  # a size that none of this many calls had is dropped


@dataclass
class _Size:
    last_call: int = 0
    programs: dict[Hashable, list[Program]] = field(default_factory=lambda: defaultdict(list))


class ProgramPool:
    """A size is the shape and type of the first input. While it is in use, its programs stay for every module."""

    def __init__(self) -> None:
        self._sizes: dict[ArraySpec, _Size] = {}  # the one used longest ago comes first
        self._calls = 0
        self._lock = threading.Lock()

    def take(self, signature: Signature, kind: Hashable) -> Program | None:
        with self._lock:
            programs = self._used(signature[0]).programs[kind, signature]
            return programs.pop() if programs else None

    def put(self, signature: Signature, kind: Hashable, program: Program) -> None:
        with self._lock:
            self._calls += 1
            self._used(signature[0]).programs[kind, signature].append(program)

    def clear(self) -> None:
        with self._lock:
            self._sizes.clear()

    def _used(self, spec: ArraySpec) -> _Size:
        size = self._sizes[spec] = self._sizes.pop(spec, _Size())
        size.last_call = self._calls
        oldest = next(iter(self._sizes))
        if len(self._sizes) > SIZES_KEPT or self._sizes[oldest].last_call < self._calls - CALLS_KEPT:
            del self._sizes[oldest]
        return size
