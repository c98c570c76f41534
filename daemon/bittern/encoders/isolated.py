"""Run a function in a child process, so that its crash and its memory end with it."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from bittern.cores import LIBRARY_THREADS
from bittern.process import die_with_parent

P = ParamSpec("P")
R = TypeVar("R")


class IsolatedError(Exception):
    """The function raised, or its process died."""


def isolated(function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    # Not multiprocessing, which would import the caller's script a second time.
    child = subprocess.run(
        [sys.executable, "-m", __name__],
        input=pickle.dumps((function, args, kwargs)),
        capture_output=True,
        env=os.environ | dict.fromkeys(LIBRARY_THREADS, "1") | {"PYTHONSAFEPATH": "1"},
    )
    if child.returncode == -signal.SIGKILL:
        raise IsolatedError("it was killed, probably for want of memory")
    if child.returncode < 0:
        raise IsolatedError(f"it crashed with {signal.Signals(-child.returncode).name}")
    if child.returncode:
        raise IsolatedError(child.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    result: R = pickle.loads(child.stdout)
    return result


def _serve() -> None:
    die_with_parent()
    with os.fdopen(os.dup(1), "wb") as results:
        os.dup2(2, 1)  # runtimes print
        function, args, kwargs = pickle.load(sys.stdin.buffer)
        try:
            pickle.dump(function(*args, **kwargs), results)
        except Exception as error:
            sys.exit("\n" + (" ".join(str(error).split()) or repr(error)))


if __name__ == "__main__":
    _serve()
