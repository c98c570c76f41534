"""One unbroken capture: its last minutes in memory, and the rest in the archive."""

import threading
from bisect import bisect_right
from collections.abc import Callable
from operator import itemgetter

import numpy as np

from bittern.gateway.live.archive import Archive, Samples
from bittern.records import GapReason, Recording

PIECE_SECONDS, PIECE_SAMPLES = 60, 4_000_000
CLOSE_BEHIND_SECONDS = 10

Blocks = list[tuple[int, Samples]]  # each with its first frame


class Tape:
    """Written by a capture thread and read by a feed. With a `reason`, it is a span of no audio."""

    def __init__(
        self,
        recording: Recording,
        archive: Archive,
        has_room: Callable[[], bool],
        reason: GapReason | None = None,
        stagger: float = 0.0,
    ) -> None:
        self.recording, self.reason = recording, reason
        self.marks: tuple[tuple[int, float], ...] = ()  # (frame, uptime); none after a restart
        self.end, self.closed, self._awaited = 0, False, 0
        self._changed = threading.Event()
        self._archive, self._has_room, self._turn = archive, has_room, threading.Lock()
        self._older: Blocks = []
        self._newer: Blocks = []
        self._piece = min(
            PIECE_SECONDS * recording.rate, PIECE_SAMPLES // max(1, recording.channels)
        )
        # Sources that start together must not all stop to encode a piece in the same second.
        self._piece_ends = self._piece * (1 - stagger)
        self.need_from(0)

    def need_from(self, frame: int | None) -> None:
        """What the feed has yet to read; None once it has finished."""
        if frame is None:
            self._archive.needed.pop(self.recording.id, None)
        else:
            self._archive.needed[self.recording.id] = frame

    @property
    def behind(self) -> float:
        needed = self._archive.needed.get(self.recording.id, self.end)
        return 0 if self.reason else max(0, self.end - needed) / self.recording.rate

    def wait_for(self, frame: int, timeout: float) -> None:
        """Or for the end. A feed that woke for every block would waste the battery."""
        self._awaited = frame
        self._changed.clear()
        if self.end < frame and not self.closed:
            self._changed.wait(timeout)

    def append(self, samples: Samples) -> None:
        with self._turn:
            self._newer.append((self.end, samples))
            self.end += len(samples)
        if self.end >= self._awaited:
            self._changed.set()
        if self.end >= self._piece_ends:
            self._piece_ends = self.end + self._piece
            # With no archive wanted, audio touches the disk only if it would be lost unread.
            if self._archive.limit:
                self._save(self._newer)
            elif self.behind * self.recording.rate > self.end - self._newer[0][0]:
                self._save(self._older)
            with self._turn:
                self._older, self._newer = self._newer, []

    def close(self) -> None:
        far_behind = self.behind > CLOSE_BEHIND_SECONDS
        if self._archive.limit or far_behind:
            self._save(self._newer if self._archive.limit else self._older + self._newer)
        with self._turn:
            if far_behind:
                self._older, self._newer = [], []
            self.closed = True
        self._changed.set()

    def read(self, position: int, most: int) -> tuple[int, Samples] | None:
        """The first audio that is held from `position` on, and where it starts."""
        with self._turn:
            blocks = self._older + self._newer
        if not blocks or position < blocks[0][0]:
            spilled = self._archive.read(self.recording.id, position, most)
            if spilled and (not blocks or spilled[0] < blocks[0][0]):
                return spilled
        if not blocks or position >= blocks[-1][0] + len(blocks[-1][1]):
            return None
        position = max(position, blocks[0][0])
        first, stop = (
            bisect_right(blocks, at, key=itemgetter(0)) for at in (position, position + most)
        )
        joined = np.concatenate([samples for _, samples in blocks[first - 1 : stop]])
        return position, joined[position - blocks[first - 1][0] :][:most]

    def _save(self, blocks: Blocks) -> None:
        if blocks and self._has_room():
            samples = np.concatenate([samples for _, samples in blocks])
            self._archive.write(self.recording.id, blocks[0][0], samples, self.recording.rate)
