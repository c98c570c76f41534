"""The base's store, and reading from it. Any number of processes may open it at once."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bittern.arrays import Doubles, Floats, Ints
from bittern.base.tracks import ENDLESS, Selection, Track
from bittern.database import Database
from bittern.errors import BitternError
from bittern.link.codecs import decode_vectors, row_type
from bittern.link.messages import Codec, unpack
from bittern.records import Recording, Space, aru_name
from bittern.rows import Rows

CHUNK, TRACKS_AT_ONCE = 4096, 1024
ITEM = [f"json_extract(value, '$[{n}]')" for n in range(3)]  # of each list in a JSON list
# The rowids of recordings that overlap the time from ?2 to ?3, worded as their indexes are.
OVERLAPPING = """
    SELECT rowid FROM recordings WHERE start_utc >= ?2 - 86400 AND start_utc < ?3 AND end_utc > ?2
    UNION ALL SELECT rowid FROM recordings INDEXED BY recordings_long
    WHERE start_utc NOT NULL AND coalesce(end_utc - start_utc > 86400, 1)
    AND start_utc < ?3 AND coalesce(end_utc > ?2, 1)"""
IMPORTED = "imported"  # stands for the outbox of a recording that came from no gateway


def store_path(data: Path) -> Path:
    return data / "base" / "store.sqlite"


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

    def spaces(self) -> dict[Space, int]:
        """Each space with its number of windows."""
        counts = dict(self.rows("SELECT space, sum(windows) FROM places GROUP BY space"))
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

    def arus(self) -> list[str]:
        return [aru for (aru,) in self.rows("SELECT DISTINCT aru FROM recordings")]

    def recording(self, recording_id: str) -> Recording | None:
        placed = self.value("SELECT placed FROM recordings WHERE id = ?", recording_id)
        return None if placed is None else unpack(placed, Recording)

    def tracks(self, space: Space, ids: Iterable[int]) -> list[Track]:
        """In the order asked for, less any that are in another space."""
        rows = self.rows(
            """SELECT tracks.id, placed, channel, hop, windows, site, zone
            FROM json_each(?) CROSS JOIN tracks ON tracks.id = value
            CROSS JOIN recordings ON recordings.id = recording WHERE space = ?""",
            *(json.dumps(list(ids)), space.id),
        )
        return [Track(row[0], space, unpack(row[1], Recording), *row[2:]) for row in rows]

    def tracks_of(self, space: Space, recordings: Sequence[str]) -> list[Track]:
        query = "SELECT id FROM tracks WHERE recording IN (SELECT value FROM json_each(?))"
        return self.tracks(space, (n for (n,) in self.rows(query, json.dumps(recordings))))

    def selected(self, selection: Selection, among: Ints | None = None) -> Iterator[list[Track]]:
        """In order of ARU and time, some at a time. `among` are the ids worth reading."""
        ids = self._select(selection, "ORDER BY aru, channel, start_utc, recordings.rowid")["id"]
        ids = ids if among is None else ids[np.isin(ids, among)]
        for first in range(0, len(ids), TRACKS_AT_ONCE):
            yield self.tracks(selection.space, ids[first : first + TRACKS_AT_ONCE].tolist())

    def each_track(self, selection: Selection) -> Iterator[Track]:
        return itertools.chain.from_iterable(self.selected(selection))

    def bounds(self, selection: Selection) -> Ints:
        """By track id, the first sample and the stop of what is selected of each."""
        found = self._select(selection)
        bounds = np.zeros(((self.value("SELECT max(id) FROM tracks") or 0) + 1, 2), np.int64)
        bounds[found["id"], 1] = ENDLESS
        for track in self.tracks(selection.space, found["id"][found["partly"]].tolist()):
            bounds[track.id] = track.samples(selection.since, selection.until)
        return bounds

    def _select(self, selection: Selection, order: str = "") -> NDArray[np.void]:
        wanted = {name.casefold() for name in selection.arus}
        places = [
            place
            for place in self._places(selection.space)
            if wanted & {aru_name(*place[:2]).casefold(), place[2].casefold()}
        ]
        tests = ["space = ?1", *[f"recordings.rowid IN ({OVERLAPPING})"] * selection.is_timed]
        if wanted:
            tests.append(f"{'+' * selection.is_timed}aru IN (SELECT {ITEM[0]} FROM json_each(?4))")
            tests.append(
                f"(+aru, +channel, +site) IN (SELECT {', '.join(ITEM)} FROM json_each(?4))"
            )
        return self.array(
            [("id", "i8"), ("partly", "?")],
            f"""SELECT tracks.id, {selection.is_timed:d}
                AND coalesce(start_utc < ?2 OR end_utc > ?3, 1)
            FROM recordings CROSS JOIN tracks ON recordings.id = recording
            WHERE {" AND ".join(tests)} {order}""",
            selection.space.id,
            *selection.span,
            *[json.dumps(places)] * bool(wanted),
        )

    def _places(self, space: Space) -> list[tuple[str, int, str]]:
        return self.rows(
            "SELECT aru, channel, site FROM places WHERE space = ? AND tracks", space.id
        )

    def places(self, space: Space) -> set[str]:
        """Every name that a selection may ask for: ARUs and sites."""
        names = ((aru_name(aru, channel), site) for aru, channel, site in self._places(space))
        return set(filter(None, itertools.chain(*names)))

    def windows(self, selection: Selection) -> Iterator[StoredWindows]:
        for track in self.each_track(selection):
            yield from self.track_windows(track, selection.since, selection.until)

    def track_windows(
        self, track: Track, since: float | None = None, until: float | None = None
    ) -> Iterator[StoredWindows]:
        """A chunk at a time, so that memory stays flat and no read holds up a checkpoint."""
        first, stop = track.samples(since, until)
        while rows := self.rows(
            """SELECT id, start, activity FROM windows
            WHERE track = ? AND start >= ? AND start < ? ORDER BY start LIMIT ?""",
            *(track.id, first, stop, CHUNK),
        ):
            ids, starts, activity = map(np.array, zip(*rows, strict=True))
            yield StoredWindows(track, ids, starts, track.utc(starts), activity.astype(np.float32))
            first = rows[-1][1] + 1 if len(rows) == CHUNK else stop

    def starts(
        self, tracks: list[Track], since: float | None, until: float | None, least: float = -np.inf
    ) -> Ints:
        """Two rows, for the windows with the `least` activity: which of the tracks, and where."""
        active = "AND activity >= ?" if least > -np.inf else ""  # or the index alone will do
        return self.array(
            np.dtype((np.int64, 2)),
            f"""SELECT key, start FROM json_each(?) CROSS JOIN windows
            ON track = {ITEM[0]} AND start >= {ITEM[1]} AND start < {ITEM[2]} {active}""",
            *(_ranges(tracks, since, until), *[least] * bool(active)),
        ).T

    def gaps(
        self, tracks: list[Track], since: float | None, until: float | None
    ) -> list[tuple[str, int, int, int]]:
        """Each one's reason, which of the tracks it is on, its start and its stop."""
        return self.rows(
            f"""SELECT reason, key, start, stop FROM json_each(?) CROSS JOIN gaps
            ON track = {ITEM[0]} AND stop > {ITEM[1]} AND start < {ITEM[2]}""",
            _ranges(tracks, since, until),
        )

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


def _ranges(tracks: list[Track], since: float | None, until: float | None) -> str:
    return json.dumps([(track.id, *track.samples(since, until)) for track in tracks])
