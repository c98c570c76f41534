"""From annotations to clips: the audio found, and whatever cannot be used set aside."""

import logging
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from msgspec import Struct

from bittern.analysis.annotations import Annotation, AudioFinder, gather
from bittern.analysis.bakeoff import peaks
from bittern.analysis.bakeoff.settings import Settings
from bittern.analysis.bakeoff.spans import Span, merged
from bittern.analysis.bakeoff.tape import Tapes, measure
from bittern.audio.recorders import describe
from bittern.errors import BadAudioError, BitternError
from bittern.records import TimeSource
from bittern.text import printable

log = logging.getLogger(__name__)

SHORTEST_SECONDS = 0.001
LONGEST_SECONDS = 600
SEARCHED_FROM_SECONDS, SEARCHED_UP_TO_SECONDS = 10, 3600  # whole files, for their peaks
MOST_CLIPS = 50_000


@dataclass(frozen=True, eq=False)
class Source:
    """One audio file."""

    path: Path
    rate: int
    seconds: float
    aru: str | None
    start: datetime | None
    marked: list[Span]  # all that is annotated, whether or not it became a clip


@dataclass(frozen=True, eq=False)
class Clip:
    annotation: Annotation
    source: Source
    label: str
    start: float
    end: float
    spans: list[Span]  # what is embedded: all of it, or a long file's peaks
    aru: str | None
    time: datetime | None


class Dropped(Struct, frozen=True):
    where: str
    label: str
    reason: str

    @property
    def kind(self) -> str:
        """The reason without its particulars."""
        return self.reason.partition(":")[0]


def dropped(annotation: Annotation, reason: str) -> Dropped:
    return Dropped(printable(annotation.where), annotation.label, reason)


def load_clips(settings: Settings, tapes: Tapes) -> tuple[list[Clip], list[Dropped]]:
    """Clips are in order of file and time, so the order of a table's rows changes nothing."""
    annotations = gather(settings.annotations, settings.label_column)
    finder, spellings = AudioFinder(settings.audio), _spellings(annotations)
    by_file, lost, clips = defaultdict(list), [], []
    for one in annotations:
        if path := finder.find(one):
            by_file[path].append(one)
        else:
            name = one.audio or f"a recording named like {one.source.name}"
            lost.append(dropped(one, f"audio not found (see --audio): {printable(name)}"))
    if len(annotations) - len(lost) > MOST_CLIPS:
        raise BitternError(f"the limit is {MOST_CLIPS:,} annotations; compare on a sample of them")
    for path, marked in sorted(by_file.items()):
        try:
            source = _source(path, marked, settings)
        except (BadAudioError, OSError) as error:
            lost += [dropped(one, f"unreadable audio: {error}") for one in marked]
            continue
        seen = set()
        for one in sorted(marked, key=lambda one: (one.start, one.end or 0, one.label)):
            key = round(one.start, 6), round(one.end or 0, 6), one.band, spellings[one.label]
            if reason := "a duplicate" if key in seen else _fault(one, source, settings):
                lost.append(dropped(one, reason))
            else:
                clips.append(_clip(one, spellings[one.label], source, settings, tapes))
            seen.add(key)
    if not clips:
        example = f": {lost[0].where}: {lost[0].reason}" if lost else ", as the tables are empty"
        raise BitternError(f"no annotation can be used{example}")
    return clips, lost


def label_key(label: str) -> str:
    """`Howl` and `howl` are one class. Syllables `A` and `a` are two."""
    plain = " ".join(unicodedata.normalize("NFKC", label).split()).rstrip(".") or label
    return plain.lower() if len(plain) > 2 else plain


def _spellings(annotations: list[Annotation]) -> dict[str, str]:
    commonest: dict[str, str] = {}
    spellings = {}
    for label, _ in Counter(sorted(one.label for one in annotations)).most_common():
        spellings[label] = commonest.setdefault(label_key(label), label)
        if spellings[label] != label:
            log.warning("the label %r is counted as %r", label, spellings[label])
    return spellings


def _source(path: Path, marked: list[Annotation], settings: Settings) -> Source:
    rate, frames = measure(path)
    origin, seconds = describe(path, zone=settings.zone), frames / rate
    # Without a recorder's id the ARU is the folder's name, which may only be the label.
    named_by_label = origin.aru != origin.recorder_id and origin.aru == marked[0].label
    aru = marked[0].aru or (None if named_by_label else origin.aru)
    start = None if origin.time_source == TimeSource.IMPLAUSIBLE else origin.start
    if start and settings.zone:
        start = start.astimezone(settings.zone)
    spans = merged((one.start, seconds if one.end is None else one.end) for one in marked)
    return Source(path, rate, seconds, aru, start, spans)


def _fault(one: Annotation, source: Source, settings: Settings) -> str:
    length = min(source.seconds, source.seconds if one.end is None else one.end) - one.start
    limit = SEARCHED_UP_TO_SECONDS if _is_searched(one, source, settings) else LONGEST_SECONDS
    if not one.label:
        return "no label"
    if one.start >= source.seconds:
        return f"starts after its audio ends: {source.seconds:.1f} s"
    if length < SHORTEST_SECONDS:
        return "a point in time, with no length"
    return f"longer than the limit of {limit} s" if length > limit else ""


def _is_searched(one: Annotation, source: Source, settings: Settings) -> bool:
    return one.end is None and source.seconds > SEARCHED_FROM_SECONDS and not settings.as_report


def _clip(one: Annotation, label: str, source: Source, settings: Settings, tapes: Tapes) -> Clip:
    end = source.seconds if one.end is None else min(one.end, source.seconds)
    spans = [(one.start, end)]
    if _is_searched(one, source, settings):
        found = peaks.peak_spans(lambda a, b: tapes.read(source.path, a, b, peaks.RATE), end)
        spans = merged(found)
    time = source.start
    if time and not settings.as_report:  # the report takes the time of the file
        time += timedelta(seconds=one.start)
    return Clip(one, source, label, one.start, end, spans, one.aru or source.aru, time)
