"""Sounds unlike any before: listing them, and asking for their audio before it expires."""

import numpy as np

from bittern.analysis.companion.placing import Map
from bittern.analysis.companion.results import Points, Results
from bittern.base.clips import request_clip
from bittern.base.store import Store
from bittern.link.messages import MAX_CLIP_SECONDS
from bittern.records import Space
from bittern.timeline import DAY

CLIP_BYTES_PER_SECOND = 5000  # of Opus, as the gateway encodes it
CLIPS_PER_KIND = 3  # so that an hour of one chainsaw does not use up the day's budget
REMEMBERED_KINDS = 1000


def list_new(results: Results, space: Space, known: Map, strange: Points, now: float) -> None:
    """Each joins an earlier new sound's kind if nearer that than the known ones, or founds one."""
    if not len(strange):
        return
    founders = results.points_where(
        "id IN (SELECT kind FROM new_sounds WHERE space = ?)",
        space.id,
        order="id DESC",
        limit=REMEMBERED_KINDS,
    )
    kinds = np.zeros(REMEMBERED_KINDS, np.int64)
    vectors = np.zeros((REMEMBERED_KINDS, space.dimensions), np.float32)
    count = len(founders)
    kinds[:count], vectors[:count] = founders["id"], known.features.of(founders)
    heard = known.features.of(strange)
    distances = known.atlas.place(strange["id"], heard).distances
    with results.transaction() as db:
        for point, vector, reach in zip(strange, heard, distances, strict=True):
            kind, likeness = int(point["id"]), vectors[:count] @ vector
            if count and 1 - likeness.max() <= reach:
                kind = int(kinds[likeness.argmax()])
            else:
                kinds[count % REMEMBERED_KINDS], vectors[count % REMEMBERED_KINDS] = kind, vector
                count += 1
            db.execute(
                "INSERT OR IGNORE INTO new_sounds VALUES (?, ?, ?, ?, ?, NULL)",
                (int(point["id"]), space.id, now, float(point["strangeness"]), kind),
            )


def request_new_clips(
    store: Store, results: Results, space: Space, daily_bytes: float, now: float
) -> None:
    """The strangest of the last day's first, until the UTC day's budget is spent."""
    day = int(now // DAY)
    spent = results.value("SELECT bytes FROM clip_spending WHERE day = ?", day) or 0
    if spent + space.seconds * CLIP_BYTES_PER_SECOND > daily_bytes:
        return
    wanted = results.rows(
        """SELECT event FROM new_sounds AS sound WHERE space = ? AND found > ? AND clip IS NULL
        AND NOT EXISTS (SELECT 1 FROM new_sounds WHERE kind = sound.kind AND event < sound.event
            LIMIT 1 OFFSET ?)
        ORDER BY kind != event, strangeness DESC""",
        *(space.id, now - DAY, CLIPS_PER_KIND - 1),
    )
    for event in results.events(space, ids=[event for (event,) in wanted]):
        seconds = min(event.seconds, MAX_CLIP_SECONDS)
        cost = round(seconds * CLIP_BYTES_PER_SECOND)
        if spent + cost <= daily_bytes and (recording := store.recording(event.recording)):
            spent += cost
            clip = request_clip(store, recording, event.offset, seconds)
            with results.transaction() as db:
                db.execute("UPDATE new_sounds SET clip = ? WHERE event = ?", (clip, event.id))
                db.execute("INSERT OR REPLACE INTO clip_spending VALUES (?, ?)", (day, spent))
