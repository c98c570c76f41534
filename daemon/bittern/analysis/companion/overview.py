"""What each cluster is made of, for the terminal and the picture."""

from collections import Counter
from dataclasses import dataclass
from pathlib import PurePath

from bittern.analysis.companion.labelled import event_labels
from bittern.analysis.companion.origins import origins_of
from bittern.analysis.companion.results import Cluster, Results
from bittern.analysis.companion.wording import counted
from bittern.base.store import Store
from bittern.records import Space
from bittern.text import as_line

SHOWN = 12
LOOKED_AT = 2000  # events of each cluster


@dataclass(frozen=True)
class Profile:
    cluster: Cluster
    arus: Counter[str]
    hours: Counter[int]
    labels: Counter[str]  # as people heard them
    example: str

    @property
    def where(self) -> str:
        if not self.arus:
            return ""
        aru, events = self.arus.most_common(1)[0]
        if len(self.arus) == 1:
            return shortened(aru)
        return f"{len(self.arus)} ARUs, {events / self.arus.total():.0%} {shortened(aru)}"

    @property
    def label(self) -> str:
        if not self.labels:
            return ""
        ((name, events),) = self.labels.most_common(1)
        return f"“{shortened(name, 20)}” in {events:,}"


def shortened(text: str, length: int = 24) -> str:
    text = as_line(text).replace("\n", " ")
    return text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-length // 2 :]}"


def profiles(store: Store, results: Results, space: Space) -> list[Profile]:
    """Of the largest clusters."""
    heard, found = event_labels(store, results, space, heard=True), []
    for cluster in results.clusters(space)[:SHOWN]:
        points = results.points(space, cluster=cluster.id, limit=LOOKED_AT)
        origins = origins_of(store, space, points)
        labels = (heard.get(event, {}) for event in points["id"].tolist())
        example = ""
        for event in results.exemplars(space, cluster.id)[:1]:
            if recording := store.recording(event.recording):
                name = PurePath(recording.path).name or recording.aru
                example = f"{shortened(name, 44)} at {event.offset:.1f} s"
        arus = Counter(origin.track.aru for origin in origins)
        hours = Counter(time.hour for origin in origins if (time := origin.local))
        names = Counter(name for each in labels for name in each if each[name])
        found.append(Profile(cluster, arus, hours, names, example))
    return found


def table_lines(shown: list[Profile], clusters: int) -> list[str]:
    if not shown:
        return []
    rows = [
        ("cluster", "events", "recorded by", "most heard" * any(p.label for p in shown), "typical")
    ]
    rows += [
        (str(p.cluster.id), f"{p.cluster.events:,}", p.where, p.label, p.example) for p in shown
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligns = str.rjust, str.rjust, str.ljust, str.ljust, str.ljust
    lines = [
        "".join(f"  {align(c, w)}" for c, w, align in zip(row, widths, aligns, strict=True) if w)
        for row in rows
    ]
    if clusters > len(shown):
        lines.append(f"  and {counted(clusters - len(shown), 'smaller cluster')}")
    return [line.rstrip() for line in lines]
