"""Another of our commands, as a child process that never outlives us."""

import logging
import os
import subprocess
import sys
import time
from typing import Self

log = logging.getLogger(__name__)

CHILD = "BITTERN_CHILD"
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 600.0


class Child:
    def __init__(self, *words: str) -> None:
        self._words = words
        self.process: subprocess.Popen[bytes] | None = None
        self._started, self._pause = -LONGEST_PAUSE, 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(timeout=5)
            except subprocess.TimeoutExpired:  # a recluster cannot be interrupted, but can be lost
                self.process.kill()
                self.process.wait()

    def start(self) -> "subprocess.Popen[bytes]":
        environment = {k: v for k, v in os.environ.items() if k != "NOTIFY_SOCKET"} | {CHILD: "1"}
        command = [sys.executable, "-P", "-m", "bittern", *self._words]
        # In its own group, so that Ctrl-C reaches us alone and we choose the order of stopping.
        self.process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, process_group=0
        )
        self._started = time.monotonic()
        return self.process

    def keep_running(self) -> None:
        """Starts it, or starts it again: less eagerly each time that it ends early."""
        age = time.monotonic() - self._started
        if (self.process is None or self.process.poll() is not None) and age >= self._pause:
            if self.process:
                log.error(
                    "`%s` ended with code %d; restarting it",
                    self._words[0],
                    self.process.returncode,
                )
            self._pause = (
                FIRST_PAUSE if age > 2 * self._pause else min(2 * self._pause, LONGEST_PAUSE)
            )
            self.start()
