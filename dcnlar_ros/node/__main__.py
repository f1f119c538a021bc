"""Runs the node: python -m dcnlar_ros.node [--ros-args -p NAME:=VALUE ...]"""

from __future__ import annotations

import ctypes
import signal
import sys
import threading
from contextlib import suppress

from dcnlar_ros.errors import InputError

_M_ARENA_MAX = -8


def main() -> int:
    # Our own handlers, set before the slow imports: Ctrl-C is clean at any moment, also when repeated.
    stop = threading.Event()
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda *_: stop.set())
    with suppress(OSError, AttributeError):  # glibc only. A heap for each thread would cost 40 MB more.
        ctypes.CDLL("libc.so.6").mallopt(_M_ARENA_MAX, 1)
    try:
        from dcnlar_ros.node.session import ros_session, spin_until

        with ros_session(sys.argv):
            from dcnlar_ros.node.completion import CompletionNode

            node = CompletionNode()
            try:
                node.start()
                spin_until(node, stop.is_set)
            finally:
                node.stop()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # or Python restores the default while it exits
    return 0


if __name__ == "__main__":
    sys.exit(main())
