"""Which files in the watched folders are new or changed, and have stopped changing.

Scans are the only authority: inotify misses network mounts, and overflows.
"""

import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bittern.audio.folders import walk
from bittern.text import printable

SCAN_SECONDS = 2.0
SCAN_SHARE = 0.005  # of a core; a large tree is scanned less often
RETRY_SECONDS = 10.0


def signature(stat: os.stat_result) -> str:
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


@dataclass
class Sighting:
    path: str
    card: str  # the folder in a watched one that it came in, or else the watched one
    signature: str
    due: float


class Watcher:
    def __init__(self, roots: Sequence[Path], settle: float, besides: Path) -> None:
        self._roots, self._settle, self._besides = roots, settle, f"{besides}{os.sep}"
        self._finished: set[int] = set()
        self._waiting: dict[str, Sighting] = {}
        self._next_scan = 0.0
        self.problems: list[str] = []
        self.scanned: float | None = None  # UTC

    def remember(self, finished: Iterable[tuple[str, str]]) -> None:
        self._finished = set(map(hash, finished))  # 100,000 paths would take 20 MB

    def scan_if_due(self, now: float, *, force: bool = False) -> None:
        if force or now >= self._next_scan:
            began = time.thread_time()
            self._scan(now)
            self._next_scan = now + max(SCAN_SECONDS, (time.thread_time() - began) / SCAN_SHARE)

    def settled(self, now: float, *, scan: bool = False) -> list[Sighting]:
        self.scan_if_due(now, force=scan)
        due = [sighting for sighting in self._waiting.values() if sighting.due <= now]
        return sorted((s for s in due if self._is_unchanged(s, now)), key=lambda s: s.path)

    def next_look(self) -> float:
        return min([self._next_scan, *(sighting.due for sighting in self._waiting.values())])

    def finish(self, sighting: Sighting) -> None:
        self._finished.add(hash((sighting.path, sighting.signature)))
        self._waiting.pop(sighting.path, None)

    def postpone(self, sighting: Sighting, now: float) -> None:
        sighting.due = now + RETRY_SECONDS

    def waiting_by_card(self) -> Counter[str]:
        return Counter(sighting.card for sighting in list(self._waiting.values()))

    def _scan(self, now: float) -> None:
        waiting, errors = {}, list[OSError]()
        for root in self._roots:
            for path, stat in walk(root, errors.append):
                seen = signature(stat)
                if hash((path, seen)) not in self._finished and not path.startswith(self._besides):
                    before = self._waiting.get(path)
                    inside = Path(path).relative_to(root).parts
                    card = printable(root / inside[0] if inside[1:] else root)
                    same = before and before.signature == seen
                    waiting[path] = (
                        before
                        if before and same
                        else Sighting(path, card, seen, now + self._settle)
                    )
        self._waiting, self.scanned = waiting, time.time()
        self.problems = [
            f"cannot read {printable(Path(e.filename or ''))}: {e.strerror}" for e in errors[:8]
        ]

    def _is_unchanged(self, sighting: Sighting, now: float) -> bool:
        try:
            seen = signature(Path(sighting.path).stat())
        except OSError:
            self.postpone(sighting, now)
            return False
        unchanged = seen == sighting.signature
        if not unchanged:
            sighting.signature, sighting.due = seen, now + self._settle
        return unchanged
