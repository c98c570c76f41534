"""What every Bittern process needs from the operating system."""

import ctypes
import os
import re
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bittern.disk import locked
from bittern.errors import BitternError

PR_SET_PDEATHSIG = 1
M_ARENA_MAX = -8
RUNNING = "running.lock"


@contextmanager
def stop_event() -> Iterator[threading.Event]:
    """Set by the first SIGTERM or SIGINT. A second one ends the process at once."""
    stop = threading.Event()

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # From a thread, as this handler may have interrupted a wait that holds the event's lock.
        threading.Thread(target=stop.set).start()

    before = {number: signal.signal(number, handle) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def die_with_parent() -> None:
    """So that a child does not work on for a daemon that was killed."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def reuse_memory() -> None:
    """Or glibc gives each window's arrays back to the kernel, and faults them in for the next.

    Once it has freed a block, it keeps blocks of that size for use again.
    """
    bytes(16 << 20)


def share_spare_memory() -> None:
    """Or each thread would keep tens of megabytes of its own."""
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def return_spare_memory() -> None:
    """Freed blocks amid the heap are otherwise kept, and over months they add up."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def only_instance(folder: Path, role: str) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(10):  # `status` takes the lock for an instant
            with suppress(BlockingIOError):
                stack.enter_context(locked(folder / RUNNING, wait=False))
                break
            time.sleep(0.05)
        else:
            raise BitternError(
                f"another {role} is using {folder.parent}; give this one its own --data"
            )
        yield


def is_running(folder: Path) -> bool:
    with suppress(BlockingIOError), locked(folder / RUNNING, wait=False):
        return False
    return True


def notify(state: str) -> None:
    """Tells systemd, if it is listening."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(state.encode(), socket.MSG_DONTWAIT, re.sub("^@", "\0", address))


def peak_megabytes() -> float:
    """This process's highest resident memory."""
    if sys.platform == "linux":
        # getrusage would report the parent's peak, which a child inherits.
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
