"""Labels on spans of recordings. They outlive every cluster and every encoder."""

import hashlib
import json
import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from bittern.base.store import Store
from bittern.errors import BitternError
from bittern.records import MAX_CHANNELS, Recording

MAX_LABEL = 255
MAX_SECONDS = 2**32


@dataclass(frozen=True)
class Label:
    recording: str
    start: int  # in frames at the recording's rate
    stop: int
    label: str
    present: bool = True  # false for a confirmed negative
    channel: int = 0  # every channel


@dataclass(frozen=True)
class Labelling:
    id: int
    made: float
    source: str
    heard: bool
    undone: bool
    labels: int


def label_span(
    recording: Recording,
    offset: float,
    seconds: float,
    label: str,
    *,
    present: bool = True,
    channel: int = 0,
) -> Label:
    """A label on so many seconds from `offset` seconds into a recording."""
    if not (offset >= 0 and seconds >= 0 and offset + seconds < MAX_SECONDS):
        raise BitternError("a label needs a start and a length in seconds, neither negative")
    text = " ".join(unicodedata.normalize("NFC", label).encode(errors="replace").decode().split())
    if len(text) > MAX_LABEL:
        raise BitternError(f"the label {text[:40]!r}... has more than {MAX_LABEL} characters")
    if not 0 <= channel <= MAX_CHANNELS:
        raise BitternError(f"there is no channel {channel}")
    start = math.floor(offset * recording.rate)
    stop = max(start + 1, round((offset + seconds) * recording.rate))
    return Label(recording.id, start, stop, text, present, channel)


def add_labels(
    store: Store,
    labels: Iterable[Label],
    now: float,
    *,
    heard: bool,
    source: str,
    annotated: Iterable[str] = (),
) -> int:
    """Gives the id that undoes them. `annotated` are recordings with every call marked."""
    rows = [(n.recording, n.start, n.stop, n.label, n.present, n.channel) for n in labels]
    whole = set(annotated)
    with store.transaction() as db:
        for recording in whole | {row[0] for row in rows}:
            if not store.row("SELECT 1 FROM recordings WHERE id = ?", recording):
                raise BitternError(f"the store has no recording {recording!r}")
        labelling: int = store.value(
            "INSERT INTO labellings VALUES (NULL, ?, ?, ?, 0) RETURNING id", now, source, heard
        )
        db.executemany(
            "INSERT INTO labels VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            ((labelling, *row) for row in rows),
        )
        db.executemany("INSERT INTO annotated VALUES (?, ?)", ((labelling, r) for r in whole))
    return labelling


def undo(store: Store, labelling: int | None = None) -> int:
    """Takes back one labelling, by default the latest that stands. Gives its id."""
    with store.transaction():
        undone: int | None = store.value(
            """UPDATE labellings SET undone = 1 WHERE NOT undone AND id = coalesce(
                CAST(? AS INTEGER), (SELECT max(id) FROM labellings WHERE NOT undone)
            ) RETURNING id""",
            None if labelling is None else str(labelling),
        )
    if undone is None:
        raise BitternError(f"there is no labelling {f'{labelling} ' if labelling else ''}to undo")
    return undone


def labellings(store: Store, limit: int = -1) -> list[Labelling]:
    """The latest first."""
    rows = store.rows(
        """SELECT *, (SELECT count(*) FROM labels WHERE labelling = labellings.id)
        FROM labellings ORDER BY id DESC LIMIT ?""",
        limit,
    )
    return [Labelling(r[0], r[1], r[2], bool(r[3]), bool(r[4]), r[5]) for r in rows]


def labels_on(store: Store, recordings: Sequence[str], *, heard: bool) -> list[Label]:
    """Those that stand, oldest first: where two disagree, the later one holds."""
    rows = store.rows(
        """SELECT recording, start, stop, label, present, channel
        FROM labels JOIN labellings ON labellings.id = labelling
        WHERE recording IN (SELECT value FROM json_each(?)) AND heard = ? AND NOT undone
        ORDER BY labels.id""",
        *(json.dumps(recordings), heard),
    )
    return [Label(r[0], r[1], r[2], r[3], bool(r[4]), r[5]) for r in rows]


def labelled_recordings(store: Store, *, heard: bool) -> list[str]:
    rows = store.rows(
        """SELECT DISTINCT recording FROM labellings JOIN labels ON labellings.id = labelling
        WHERE heard = ? AND NOT undone ORDER BY 1""",
        heard,
    )
    return [recording for (recording,) in rows]


def annotated_recordings(store: Store) -> list[str]:
    rows = store.rows(
        """SELECT DISTINCT recording FROM annotated JOIN labellings ON id = labelling
        WHERE heard AND NOT undone ORDER BY 1"""
    )
    return [recording for (recording,) in rows]


def label_counts(store: Store) -> dict[str, dict[str, int]]:
    """For each label, how many spans were heard, spread, and confirmed to be without it."""
    heard, spread = (_counts(store, kind, revision(store, heard=kind)) for kind in (True, False))
    counts = {
        label: {
            "heard": heard[label, True],
            "spread": spread[label, True],
            "negative": heard[label, False],
        }
        for label, _ in [*heard, *spread]
    }
    return dict(sorted(counts.items(), key=lambda each: (-each[1]["heard"], each[0])))


@lru_cache(maxsize=4)  # every page asks, and one cluster can spread a great many
def _counts(store: Store, heard: bool, _revision: str) -> Counter[tuple[str, bool]]:
    rows = store.rows(
        """SELECT label, present, count(*) FROM (
            SELECT label, present, max(labels.id)
            FROM labellings CROSS JOIN labels ON labellings.id = labelling
            WHERE heard = ? AND NOT undone GROUP BY recording, channel, start, stop, label
        ) GROUP BY 1, 2""",
        heard,
    )
    return Counter({(label, bool(present)): count for label, present, count in rows})


def revision(store: Store, *, heard: bool) -> str:
    """Changes whenever these labels do."""
    query = "SELECT id, made FROM labellings WHERE heard = ? AND NOT undone ORDER BY id"
    return hashlib.sha256(repr(store.rows(query, heard)).encode()).hexdigest()[:16]
