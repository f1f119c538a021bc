"""Runs the node: python -m dcnlar_ros.node [--ros-args -p NAME:=VALUE ...]"""

from __future__ import annotations

import ctypes
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from dcnlar_ros.errors import InputError

_M_ARENA_MAX = -8
_TIME_TO_LEAVE_DDS = 1.0  # seconds


def main() -> NoReturn:
    """Exits with status 0 when it is told to stop, and 1 if it cannot run."""
    _on_stop_signal(lambda: os._exit(0))  # there is nothing to tidy up during the slow imports
    with suppress(OSError, AttributeError):  # glibc only. A heap for each thread would cost 40 MB more.
        ctypes.CDLL("libc.so.6").mallopt(_M_ARENA_MAX, 1)
    status = 1
    try:
        _run()
        status = 0
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    finally:
        # Python's own exit would abort under a worker that is still compiling or inferring in native code.
        os._exit(status)


def _run() -> None:
    try:
        from dcnlar_ros.node.session import ros_session, spin_until  # noqa: I001  # first: it explains a missing ROS
        from dcnlar_ros.node.completion import CompletionNode
    except (ImportError, OSError) as error:  # OSError: torch without one of its libraries
        raise InputError(
            f"The node runs under {sys.executable}, which cannot load a dependency ({error}). "
            "In a ROS workspace, run `make -C src/dcnlar_ros venv`, activate that venv, delete build/dcnlar_ros and "
            "install/dcnlar_ros, and run `python -m colcon build`: the node keeps the Python that built it. "
            f"Elsewhere, run `{sys.executable} -m pip install '.[ros]'` in a checkout."
        ) from error

    stopping = threading.Event()
    threading.Thread(target=_exit_if_stopping_is_slow, args=(stopping,), name="exit", daemon=True).start()
    _on_stop_signal(stopping.set)
    with ros_session(sys.argv):
        node = CompletionNode(stopping)
        try:
            node.start()
            spin_until(node, stopping.is_set)
        finally:
            node.stop()
            node.destroy_node()


def _on_stop_signal(act: Callable[[], object]) -> None:
    first = threading.Lock()  # `ros2 launch` repeats the terminal's Ctrl-C, which may interrupt `act` itself
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda *_: first.acquire(blocking=False) and act())


def _exit_if_stopping_is_slow(stopping: threading.Event) -> None:
    stopping.wait()
    time.sleep(_TIME_TO_LEAVE_DDS)
    os._exit(0)


if __name__ == "__main__":
    main()
