"""Depth completion for ROS 2. `Completer` works on arrays and imports no ROS."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dcnlar_ros.errors import InputError

if TYPE_CHECKING:
    from dcnlar_ros.completer import Completer, Result

__all__ = ["Completer", "InputError", "Result"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which the launch file, `play` and `--help` need not spend.
    if name in __all__:
        return getattr(import_module("dcnlar_ros.completer"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
