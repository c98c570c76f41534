"""The store's tracks, and how some of their windows are chosen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bittern.arrays import Doubles, Ints
from bittern.records import Recording, Space, aru_name
from bittern.timeline import offset_at, utc_at

ENDLESS = 2**62  # a sample past the end of every track


@dataclass(frozen=True)
class Track:
    """One channel of one recording in one space, with its deployment applied."""

    id: int
    space: Space
    recording: Recording
    channel: int
    hop: int
    windows: int
    site: str  # empty if it has no deployment
    zone: str  # likewise

    @property
    def aru(self) -> str:
        return aru_name(self.recording.aru, self.channel)

    def utc(self, starts: Ints | Doubles) -> Doubles:
        return utc_at(self.recording.anchors, self.recording.rate, starts / self.space.rate)

    def samples(self, since: float | None, until: float | None) -> tuple[int, int]:
        """The first and the stop."""
        first = 0 if since is None else self._at(since)
        return first, ENDLESS if until is None else self._at(until)

    def _at(self, utc: float) -> int:
        return round(offset_at(self.recording.anchors, self.recording.rate, utc) * self.space.rate)


def utc_on(tracks: Sequence[Track], owners: Ints, samples: Ints | Doubles) -> Doubles:
    """`Track.utc` for many at once. `owners` says which of the tracks each row of samples is on."""
    anchors = (track.recording.anchors or [(0, np.nan)] for track in tracks)
    starts = np.array(
        [a[0][1] - a[0][0] / t.recording.rate for t, a in zip(tracks, anchors, strict=True)]
    )
    times: Doubles = (starts[owners] + samples.T / tracks[0].space.rate).T
    for number, track in enumerate(tracks):
        if len(track.recording.anchors) > 1:  # a live capture, whose clock drifted
            times[owners == number] = track.utc(samples[owners == number])
    return times


@dataclass(frozen=True)
class Selection:
    """Which windows. Any bound on time leaves out those whose time is unknown."""

    space: Space
    arus: Sequence[str] = ()  # or sites
    since: float | None = None
    until: float | None = None

    @property
    def is_timed(self) -> bool:
        return self.since is not None or self.until is not None

    @property
    def is_narrowed(self) -> bool:
        return bool(self.arus) or self.is_timed

    @property
    def span(self) -> tuple[float, float]:
        return (
            -np.inf if self.since is None else self.since,
            np.inf if self.until is None else self.until,
        )
