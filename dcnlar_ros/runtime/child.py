"""Makes a slow call in another process.

Beside a busy Python thread, each torch operation waits milliseconds for the interpreter, and a frame takes seconds.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable

_NICENESS = 5  # the frames come first


def in_child_process(call: Callable[[], bytes]) -> bytes:
    """`call` must pickle. multiprocessing would import the caller's script again, and its child could outlive us."""
    with subprocess.Popen(
        [sys.executable, "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # a Ctrl-C is for us to handle
    ) as child:
        assert child.stdin and child.stdout
        child.stdin.write(pickle.dumps(pickle.dumps(call)))  # twice, so that it is all read before the slow imports
        child.stdin.flush()
        answer = child.stdout.read()
        if status := child.wait():
            raise RuntimeError(answer.decode(errors="replace")[:1000] or f"its process ended with status {status}")
    return answer


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def _serve() -> None:
    os.nice(_NICENESS)
    request = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with os.fdopen(os.dup(1), "wb") as reply:
        os.dup2(2, 1)  # what a library prints is no part of the answer
        try:
            answer, status = pickle.loads(request)(), 0
        except Exception as error:
            answer, status = repr(error).encode(), 1
        reply.write(answer)
    os._exit(status)


if __name__ == "__main__":
    _serve()
