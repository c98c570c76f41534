"""Tables for spreadsheets: events, and events against effort for each site and night."""

import csv
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from bittern.base.effort import ANALYSED, EXPIRED, effort
from bittern.base.exports.choice import Choice
from bittern.base.nights import night_of
from bittern.errors import BitternError
from bittern.records import GapReason
from bittern.text import as_cell
from bittern.timeline import HOUR


def write_table(
    out: Path, header: Sequence[str], rows: Iterable[Sequence[object]], dialect: str = "excel"
) -> int:
    count = 0
    with out.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, dialect)
        writer.writerow(header)
        for row in rows:
            writer.writerow([as_cell(cell) if isinstance(cell, str) else cell for cell in row])
            count += 1
    return count


def iso_time(utc: float) -> str:
    if math.isnan(utc):
        return ""
    return datetime.fromtimestamp(utc, UTC).isoformat(timespec="milliseconds")


def write_events(choice: Choice, out: Path) -> int:
    header = ("event", "aru", "site", "time", "time_source", "path", "offset", "seconds")
    rows = (
        (
            *(one.event.id, track.aru, track.site, iso_time(one.utc), track.recording.time_source),
            *(track.recording.path, one.event.offset, one.event.seconds),
            *(round(one.event.activity, 1), one.event.cluster),
            *("; ".join(one.heard), "; ".join(one.spread)),
        )
        for track, events in choice.events()
        for one in events
    )
    return write_table(out, (*header, "activity", "cluster", "heard", "spread"), rows)


def write_nights(choice: Choice, out: Path) -> int:
    if choice.selection.space not in choice.results.spaces():
        raise BitternError("no events have been looked for yet; run `bittern analyse --once`")
    header = ("site", "night", "zone", "arus", "analysed_hours", "quiet_hours", "events")
    return write_table(out, (*header, "events_per_hour"), _nights(choice))


def _nights(choice: Choice) -> Iterator[tuple[object, ...]]:
    # Effort is known by the hour, so events are counted over the same whole hours.
    since, until = choice.selection.since, choice.selection.until
    since, until = since and since // HOUR * HOUR, until and -(-until // HOUR) * HOUR
    choice = replace(choice, selection=replace(choice.selection, since=since, until=until))
    zones = {(t.aru, t.site): t.zone for t in choice.store.each_track(choice.selection)}

    def key(aru: str, site: str, utc: float) -> tuple[str, str, str]:
        zone = zones.get((aru, site), "")
        return site or aru, night_of(utc // HOUR * HOUR, zone), zone or "UTC"

    events = Counter(
        key(track.aru, track.site, one.utc)
        for track, found in choice.events()
        if track.recording.anchors
        for one in found
    )
    hours, uncounted = defaultdict(list), {key(*hour) for hour in _uncounted_hours(choice)}
    for hour in effort(choice.store, choice.selection):
        hours[key(hour.aru, hour.site, hour.hour)].append(hour)
    for night, each in sorted(hours.items()):
        analysed, quiet = (
            sum(hour.seconds.get(state, 0) for hour in each) / HOUR
            for state in (ANALYSED, GapReason.QUIET)
        )
        is_known = night not in uncounted and not any(EXPIRED in hour.seconds for hour in each)
        count = events[night] if is_known else None
        rate = (
            round(count / (analysed + quiet), 3) if count is not None and analysed + quiet else None
        )
        arus = len({hour.aru for hour in each})
        yield *night, arus, round(analysed, 4), round(quiet, 4), count, rate


def _uncounted_hours(choice: Choice) -> Iterator[tuple[str, str, float]]:
    """ARU, site and UTC of those that the companion has yet to get to. A 0 would be an absence."""
    store, results, space = choice.store, choice.results, choice.selection.space
    spans = "SELECT track, min(start), max(start) FROM {} GROUP BY +track"
    read = results.value("SELECT window FROM progress")
    found = store.rows(spans.format("windows WHERE id > ?"), read)
    if choice.clusters:
        found += results.rows(
            spans.format("events WHERE space = ? AND cluster IS NULL AND usable"), space.id
        )
    for number, *starts in found:
        for track in (track for track in store.tracks(space, [number]) if track.recording.anchors):
            first, last = track.utc(np.array(starts)) // HOUR
            yield from ((track.aru, track.site, hour * HOUR) for hour in np.arange(first, last + 1))
