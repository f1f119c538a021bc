"""Depth completion for ROS 2. `Completer` and `Stream` work on arrays and import no ROS."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dcnlar_ros.errors import InputError

if TYPE_CHECKING:
    from dcnlar_ros.completer import Completer, Result
    from dcnlar_ros.stream import Stream

__all__ = ["Completer", "InputError", "Result", "Stream"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which the launch file, `play` and `--help` need not spend.
    if name in __all__:
        return getattr(import_module("dcnlar_ros.stream" if name == "Stream" else "dcnlar_ros.completer"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
