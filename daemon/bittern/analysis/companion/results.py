"""Reading what the companion found. Any number of processes may, and it imports nothing heavy."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittern.analysis.clustering import NOISE
from bittern.analysis.companion.wording import State, summary_lines
from bittern.arrays import Floats, Ints
from bittern.database import Database
from bittern.link.codecs import decode_vectors
from bittern.link.messages import unpack
from bittern.records import Space

__all__ = ["NOISE", "Results", "State", "results_path", "summary", "summary_lines"]

CHUNK = 4096
UNPLACED = -2
# Sorting by this shuffles events, and the first few stay much the same as more arrive.
MULTIPLIER, MODULUS = 2654435761, 2**32
SHUFFLED = f"(id * {MULTIPLIER} % {MODULUS})"
POINT = np.dtype(
    [(name, "i8") for name in ("id", "track", "start", "stop", "cluster")]
    + [(name, "f4") for name in ("x", "y", "z", "strangeness")]
)
POINT_COLUMNS = f"id, track, start, stop, coalesce(cluster, {UNPLACED}), x, y, z, strangeness"
Points = NDArray[np.void]  # of POINT; what is not known yet is NaN


def shuffled(ids: Ints) -> Ints:
    return ids * MULTIPLIER % MODULUS


def results_path(data: Path) -> Path:
    return data / "base" / "analysis.sqlite"


@dataclass(frozen=True)
class Event:
    """Its time, ARU and site are its track's, in the store: see `origins.origins_of`."""

    id: int
    track: int
    recording: str
    channel: int
    offset: float  # seconds into the recording
    seconds: float
    windows: int
    activity: float
    cluster: int | None  # NOISE if it is in none; None until it is placed
    strangeness: float | None  # above 1, few known events are like it
    position: tuple[float, float, float] | None


@dataclass(frozen=True)
class Cluster:
    id: int
    events: int
    born: int  # a run's id
    exemplars: list[int]  # events, the most typical first


@dataclass(frozen=True)
class NewSound:
    event: Event
    found: float
    strangeness: float  # when it was found
    kind: int  # the first new event that was like this one
    clip: str | None  # for `clips.clip_state`, if it was requested


@dataclass(frozen=True)
class Change:
    run: int
    time: float
    kind: str  # born, split, merged or ended
    parent: int | None
    child: int | None
    events: int


class Results(Database):
    """Empty until the companion has worked."""

    def __init__(self, data: Path | str) -> None:
        super().__init__(
            results_path(Path(data)), Path(__file__).with_name("schema"), durable=False
        )

    def spaces(self) -> list[Space]:
        rows = self.rows("SELECT description FROM spaces ORDER BY rowid")
        return [unpack(packed, Space) for (packed,) in rows]

    def events(
        self,
        space: Space,
        *,
        ids: Sequence[int] | None = None,
        cluster: int | None = None,
        tracks: Sequence[int] | None = None,
        after: int = 0,
        limit: int = -1,
    ) -> list[Event]:
        """By id, so `after` turns the page. Given `ids`, in their order, less any that are gone."""
        tests: dict[str, object] = {"id > ?": after, "+space = ?": space.id}
        if ids is not None:
            tests["id IN (SELECT value FROM json_each(?))"] = json.dumps([int(n) for n in ids])
        if cluster is not None:
            tests |= {"space = ?": space.id, "cluster = ?": cluster}
        if tracks is not None:
            tests["track IN (SELECT value FROM json_each(?))"] = json.dumps(tracks)
        rows = self.rows(
            f"""SELECT id, track, recording, channel, start / ?, (stop - start) / ?, windows,
                activity, cluster, strangeness, x, y, z
            FROM events WHERE {" AND ".join(tests)} ORDER BY id LIMIT ?""",
            *(float(space.rate), float(space.rate), *tests.values(), limit),
        )
        fields: list[Any] = [(*row[:-3], None if row[-1] is None else row[-3:]) for row in rows]
        found = {each[0]: Event(*each) for each in fields}
        return [found[n] for n in (found if ids is None else ids) if n in found]

    def points(self, space: Space, *, cluster: int | None = None, limit: int = -1) -> Points:
        """Events as columns, for maps and counts. With a limit, a steady random sample."""
        if cluster is None:
            return self.points_where("space = ?", space.id, order=SHUFFLED, limit=limit)
        where = "space = ? AND cluster = ?"
        return self.points_where(where, space.id, cluster, order=SHUFFLED, limit=limit)

    def points_where(self, sql: str, *values: object, order: str = "id", limit: int = -1) -> Points:
        """`sql` and `order` are trusted text about the events table; `values` need not be."""
        chosen = f"SELECT id FROM events WHERE {sql} ORDER BY {order} LIMIT ?"
        query = f"SELECT {POINT_COLUMNS} FROM events WHERE id IN ({chosen}) ORDER BY id"
        return self.array(POINT, query, *values, limit)

    def vectors(self, space: Space, ids: Ints | Sequence[int]) -> Floats:
        """Each event's mean window, as `Store.vectors` would give it; NaN if it is gone."""
        vectors = np.full((len(ids), space.dimensions), np.nan, np.float32)
        for first in range(0, len(ids), CHUNK):
            rows = self.rows(
                "SELECT key, packed FROM json_each(?) JOIN vectors ON vectors.id = value",
                json.dumps(np.asarray(ids[first : first + CHUNK]).tolist()),
            )
            packed = b"".join(row[1] for row in rows)
            vectors[[first + row[0] for row in rows]] = decode_vectors(
                packed, "int8", space.dimensions
            )
        return vectors

    def clusters(self, space: Space) -> list[Cluster]:
        """Those that exist now, the largest first."""
        rows = self.rows(
            """SELECT id, (SELECT count(*) FROM events WHERE space = ?1 AND cluster = clusters.id),
                born, (SELECT json_group_array(value) FROM json_each(exemplars)
                    WHERE EXISTS (SELECT 1 FROM events WHERE events.id = value))
            FROM clusters WHERE space = ?1 AND ended IS NULL ORDER BY 2 DESC, 1""",
            space.id,
        )
        return [Cluster(row[0], row[1], row[2], json.loads(row[3])) for row in rows]

    def exemplars(self, space: Space, cluster: int) -> list[Event]:
        ids = self.value("SELECT exemplars FROM clusters WHERE id = ?", cluster) or "[]"
        return self.events(space, ids=json.loads(ids))

    def new_sounds(self, space: Space, limit: int = 200) -> list[NewSound]:
        """The latest first."""
        rows = self.rows(
            """SELECT event, found, strangeness, kind, clip FROM new_sounds WHERE space = ?
            ORDER BY found DESC, strangeness DESC LIMIT ?""",
            *(space.id, limit),
        )
        events = {event.id: event for event in self.events(space, ids=[row[0] for row in rows])}
        return [NewSound(events[row[0]], *row[1:]) for row in rows if row[0] in events]

    def lineage(self, space: Space, cluster: int | None = None, limit: int = 1000) -> list[Change]:
        """What became of all clusters, or of one. The latest first."""
        rows = self.rows(
            """SELECT run, time, kind, parent, child, events FROM lineage JOIN runs ON id = run
            WHERE space = ?1 AND (?2 IS NULL OR ?2 IN (parent, child))
            ORDER BY run DESC, events DESC LIMIT ?3""",
            *(space.id, cluster, limit),
        )
        return [Change(*row) for row in rows]

    def runs(self, space: Space, limit: int = 1000) -> list[dict[str, Any]]:
        """The latest first, ready for JSON. docs/analysis.md lists the keys."""
        rows = self.rows(
            "SELECT id, time, state, report FROM runs WHERE space = ? ORDER BY id DESC LIMIT ?",
            *(space.id, limit),
        )
        return [{"run": r[0], "time": r[1], "state": r[2], **json.loads(r[3])} for r in rows]


def summary(data: Path) -> list[dict[str, Any]]:
    """For each space, its last run and what has come since."""
    if not results_path(data).exists():
        return []
    with Results(data) as results:
        return [
            {"space": space.id, "encoder": space.encoder, **run, "now": _counts(results, space)}
            for space in results.spaces()
            for run in results.runs(space, limit=1)
        ]


def _counts(results: Results, space: Space) -> dict[str, int]:
    row = results.row(
        """SELECT windows, events, (SELECT count(*) FROM new_sounds WHERE space = ?1)
        FROM spaces WHERE id = ?1""",
        space.id,
    )
    return dict(zip(("windows", "events", "new_sounds"), row, strict=True))
