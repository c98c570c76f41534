"""Logging that suits journald, and that no fault can flood."""

import logging
import os
import sys
import time
from collections import Counter
from collections.abc import Callable

from bittern.text import as_line

PERIOD_SECONDS = 300
LINES_PER_PERIOD = 30  # of one kind
SYSLOG_LEVELS = {logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}


class RateLimit(logging.Filter):
    """In each period, a line passes once, and lines of one kind pass only so often."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._began = clock, clock()
        self._lines: set[str] = set()
        self._kinds: Counter[object] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        if self._clock() - self._began >= PERIOD_SECONDS:
            self._began, self._lines, self._kinds = self._clock(), set(), Counter()
        line, kind = record.getMessage(), record.msg
        if line in self._lines or self._kinds[kind] >= LINES_PER_PERIOD:
            return False
        self._lines.add(line)
        self._kinds[kind] += 1
        if self._kinds[kind] == LINES_PER_PERIOD:
            record.msg, record.args = f"{line} (more like this will be left out for a while)", ()
        return True


def journal_prefix(level: int) -> str:
    return f"<{SYSLOG_LEVELS.get(level, 3)}>" if "JOURNAL_STREAM" in os.environ else ""


class _Format(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        text = as_line(super().format(record))
        if prefix := journal_prefix(record.levelno):
            return prefix + text
        level = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        return f"{self.formatTime(record, '%H:%M:%S')} {level}{text}"


def start_logging(*, limited: bool) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Format())
    if limited:
        handler.addFilter(RateLimit())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("bittern").setLevel(logging.INFO)
