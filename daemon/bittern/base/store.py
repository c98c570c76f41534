"""The base's store, and reading from it. Any number of processes may open it at once."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bittern.arrays import Doubles, Floats, Ints
from bittern.database import Database
from bittern.errors import BitternError
from bittern.link.codecs import decode_vectors, row_type
from bittern.link.messages import Codec, unpack
from bittern.records import Recording, Space, aru_name
from bittern.rows import Rows
from bittern.timeline import offset_at, utc_at

CHUNK = 4096
IMPORTED = "imported"  # stands for the outbox of a recording that came from no gateway


def store_path(data: Path) -> Path:
    return data / "base" / "store.sqlite"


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

    def sample_at(self, utc: float | None, otherwise: int) -> int:
        if utc is None:
            return otherwise
        return round(offset_at(self.recording.anchors, self.recording.rate, utc) * self.space.rate)


@dataclass(frozen=True)
class Selection:
    """Which windows. Any bound on time leaves out those whose time is unknown."""

    space: Space
    arus: Sequence[str] = ()  # or sites
    since: float | None = None
    until: float | None = None


@dataclass(frozen=True)
class StoredWindows:
    """Consecutive windows of one track."""

    track: Track
    ids: Ints
    starts: Ints
    times: Doubles
    activity: Floats


class Store(Database):
    def __init__(self, data: Path | str, *, create: bool = False) -> None:
        self.data = Path(data)
        if not create and not store_path(self.data).exists():
            raise BitternError(f"there is no store in {data}; check --data")
        super().__init__(store_path(self.data), Path(__file__).with_name("schema"))
        self._db.create_function("casefold", 1, str.casefold, deterministic=True)

    def spaces(self) -> dict[Space, int]:
        """Each space with its number of windows."""
        counts = dict(self.rows("SELECT space, sum(windows) FROM tracks GROUP BY space"))
        described = self.rows("SELECT id, description FROM spaces ORDER BY rowid")
        return {unpack(packed, Space): counts.get(key, 0) for key, packed in described}

    def space(self, wanted: str | None = None) -> Space:
        """The space with this encoder or id; with neither, the only one."""
        counts = self.spaces()
        held = [space for space, count in counts.items() if count] or list(counts)
        found = [s for s in held if wanted is None or wanted.lower() in (s.encoder.lower(), s.id)]
        if len(found) == 1:
            return found[0]
        if not held:
            raise BitternError(f"the store in {self.data} holds no windows yet")
        choices = ", ".join(f"{s.id} ({s.encoder}, {s.preprocessing})" for s in held)
        raise BitternError(f"spaces never mix, so choose one with --space: {choices}")

    def newest_window(self) -> int:
        return self.value("SELECT seq FROM sqlite_sequence WHERE name = 'windows'") or 0

    def recording(self, recording_id: str) -> Recording | None:
        placed = self.value("SELECT placed FROM recordings WHERE id = ?", recording_id)
        return None if placed is None else unpack(placed, Recording)

    def tracks(self, selection: Selection, ids: Sequence[int] | None = None) -> list[Track]:
        """In order of ARU and time."""
        among = "?4 = 'null'" if ids is None else "tracks.id IN (SELECT value FROM json_each(?4))"
        rows = self.rows(
            f"""SELECT tracks.id, placed, channel, hop, windows, site, zone
            FROM tracks JOIN recordings ON recordings.id = recording
            WHERE space = ?1
            AND (?2 IS NULL OR start_utc IS NOT NULL AND coalesce(end_utc > ?2, 1))
            AND (?3 IS NULL OR start_utc < ?3)
            AND {among}
            AND (?5 = '[]' OR casefold(site) IN (SELECT value FROM json_each(?5))
                OR casefold(iif(channel, aru || ':' || channel, aru))
                IN (SELECT value FROM json_each(?5)))
            ORDER BY aru, channel, start_utc, recordings.rowid""",
            selection.space.id,
            selection.since,
            selection.until,
            json.dumps(ids),
            json.dumps([name.casefold() for name in selection.arus]),
        )
        return [Track(row[0], selection.space, unpack(row[1], Recording), *row[2:]) for row in rows]

    def places(self, space: Space) -> set[str]:
        """Every name that a selection may ask for: ARUs and sites."""
        rows = self.rows(
            """SELECT DISTINCT aru, channel, site FROM tracks
            JOIN recordings ON recordings.id = recording WHERE space = ?""",
            space.id,
        )
        return {
            name for aru, channel, site in rows for name in (aru_name(aru, channel), site) if name
        }

    def windows(self, selection: Selection) -> Iterator[StoredWindows]:
        for track in self.tracks(selection):
            yield from self.track_windows(track, selection.since, selection.until)

    def track_windows(
        self, track: Track, since: float | None = None, until: float | None = None
    ) -> Iterator[StoredWindows]:
        """A chunk at a time, so that memory stays flat and no read holds up a checkpoint."""
        first, stop = track.sample_at(since, 0), track.sample_at(until, 2**62)
        while rows := self.rows(
            """SELECT id, start, activity FROM windows
            WHERE track = ? AND start >= ? AND start < ? ORDER BY start LIMIT ?""",
            *(track.id, first, stop, CHUNK),
        ):
            ids, starts, activity = map(np.array, zip(*rows, strict=True))
            yield StoredWindows(track, ids, starts, track.utc(starts), activity.astype(np.float32))
            first = rows[-1][1] + 1 if len(rows) == CHUNK else stop

    def read(self, selection: Selection | None = None) -> Iterator[Rows]:
        """Windows with their vectors; all of them, if the store has only one space."""
        selection = selection or Selection(self.space())
        for chunk in self.windows(selection):
            track, vectors = chunk.track, self.vectors(selection.space, chunk.ids)
            kept = ~np.isnan(vectors[:, 0])
            yield Rows(
                track.aru,
                track.recording.path,
                vectors[kept],
                chunk.times[kept],
                chunk.starts[kept] / selection.space.rate,
                chunk.activity[kept],
                track.site,
                self.species(chunk.ids[kept]),
            )

    def vectors(self, space: Space, ids: Ints) -> Floats:
        """In the order asked for. A window that was superseded meanwhile gives NaN."""
        vectors = np.full((len(ids), space.dimensions), np.nan, np.float32)
        codecs: tuple[Codec, ...] = ("int8", "float32")
        for first in range(0, len(ids), CHUNK):
            rows = self.rows(
                "SELECT key, packed FROM json_each(?) JOIN vectors ON vectors.id = value",
                json.dumps(ids[first : first + CHUNK].tolist()),
            )
            for codec in codecs:
                size = row_type(codec, space.dimensions).itemsize
                alike = {first + at: packed for at, packed in rows if len(packed) == size}
                joined = b"".join(alike.values())
                vectors[list(alike)] = decode_vectors(joined, codec, space.dimensions)
        return vectors

    def species(self, ids: Ints) -> list[list[tuple[str, float]]]:
        rows = self.rows(
            "SELECT species FROM json_each(?) LEFT JOIN windows ON windows.id = value ORDER BY key",
            json.dumps(ids.tolist()),
        )
        return [json.loads(scores) if scores else [] for (scores,) in rows]
