"""Runs the node: python -m dcnlar_ros.node [--ros-args -p NAME:=VALUE ...]"""

from __future__ import annotations

import signal
import sys
import threading

from dcnlar_ros.errors import InputError


def main() -> int:
    # Our own handlers, set before the slow imports: Ctrl-C is clean at any moment, also when repeated.
    stop = threading.Event()
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda *_: stop.set())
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
