"""Audio on request: asked of the gateway that has it, or cut from a copy of the cards here."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePath

from bittern.base.store import IMPORTED, Store
from bittern.errors import BitternError, did_you_mean
from bittern.link.messages import MAX_CLIP_SECONDS, ClipRequest
from bittern.records import Recording
from bittern.timeline import offset_at

REQUESTS_AT_ONCE = 32


def request_clip(store: Store, recording: Recording, offset: float, seconds: float) -> str:
    """Gives the clip's id. Asking again costs nothing, and retries one that could not be had."""
    if not 0 < seconds <= MAX_CLIP_SECONDS:
        raise BitternError(f"a clip lasts more than 0 and at most {MAX_CLIP_SECONDS} seconds")
    start, stop = (max(0, round(at * recording.rate)) for at in (offset, offset + seconds))
    clip = hashlib.sha256(f"{recording.id} {start} {stop}".encode()).hexdigest()[:32]
    with store.transaction() as db:
        db.execute(
            """INSERT INTO clips VALUES (?1, ?2, ?3, ?4, ?5, 'pending', NULL) ON CONFLICT DO UPDATE
            SET state = 'pending', requested = ?5 WHERE state IN ('expired', 'withheld')""",
            (clip, recording.id, start, stop, time.time()),
        )
    source = store.value("SELECT outbox FROM recordings WHERE id = ?", recording.id)
    if source == IMPORTED and clip_state(store, clip)[0] == "pending":  # it has no gateway to ask
        _cut(store, ClipRequest(clip, recording.id, start, stop), recording, [Path(recording.path)])
        with store.transaction() as db:
            db.execute("UPDATE clips SET state = 'expired' WHERE id = ? AND audio IS NULL", (clip,))
    return clip


def clip_state(store: Store, clip: str) -> tuple[str, bytes | None]:
    """Pending, ready, expired, withheld or unknown; and the audio if it is ready."""
    state, audio = store.row("SELECT state, audio FROM clips WHERE id = ?", clip) or (
        "unknown",
        None,
    )
    return state, audio


def recording_at(store: Store, aru: str, utc: float) -> tuple[Recording, float]:
    """What an ARU was recording at a time, and how far into it that is."""
    arus = store.arus()
    recorder = aru if aru in arus else aru.rpartition(":")[0]  # less its channel
    if recorder not in arus:
        raise BitternError(f"the store has no ARU {aru!r}{did_you_mean(aru, arus)}")
    for (found,) in store.rows(
        """SELECT id FROM recordings WHERE aru = ?1 AND start_utc <= ?2
        AND coalesce(end_utc > ?2, 1) ORDER BY start_utc DESC""",
        *(recorder, utc),
    ):
        if (recording := store.recording(found)) and recording.channels:
            return recording, offset_at(recording.anchors, recording.rate, utc)
    raise BitternError(f"the store has no recording from {aru} at that time")


def pending_requests(store: Store) -> dict[str, list[tuple[ClipRequest, float]]]:
    """For each gateway, its newest requests with their times; someone may be waiting for those."""
    requests = defaultdict(list)
    for gateway, requested, *request in store.rows(
        """SELECT gateway, requested, clips.id, recording, start, stop FROM clips
        JOIN recordings ON recordings.id = recording WHERE state = 'pending'
        ORDER BY requested DESC"""
    ):
        requests[gateway].append((ClipRequest(*request), requested))
    return {gateway: each[:REQUESTS_AT_ONCE] for gateway, each in requests.items()}


def cut_from_cards(store: Store, cards: Iterable[Path]) -> None:
    """Answers every open request whose recording is under these folders."""
    from bittern.audio.folders import find_audio

    wanted = store.rows("SELECT id, recording, start, stop FROM clips WHERE state != 'ready'")
    by_name = defaultdict(list)
    for path in find_audio(cards) if wanted else ():
        by_name[path.name].append(path)
    for request in (ClipRequest(*row) for row in wanted):
        if (recording := store.recording(request.recording)) and not recording.live:
            _cut(store, request, recording, by_name[PurePath(recording.path).name])


def _cut(store: Store, request: ClipRequest, recording: Recording, copies: list[Path]) -> None:
    from bittern.audio.clips import encode_clip, excerpt

    if len(audio := excerpt(copies, recording.head, request.start, request.end)):
        ready = encode_clip(audio, recording.rate), request.id
        with store.transaction() as db:
            db.execute("UPDATE clips SET state = 'ready', audio = ? WHERE id = ?", ready)
