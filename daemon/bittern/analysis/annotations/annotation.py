"""One labelled sound, whatever form it came in."""

from dataclasses import dataclass
from pathlib import Path

from bittern.errors import BitternError

Band = tuple[float, float]


@dataclass(frozen=True)
class Annotation:
    source: Path  # the table, or the folder named by the label
    where: str  # its file and line, for messages
    audio: str  # as written; empty where only the table's name says which recording it is about
    label: str  # empty if the sound was marked but not named
    start: float = 0.0  # seconds into the recording
    end: float | None = None  # None for a whole file
    band: Band | None = None  # Hz
    aru: str = ""
    group: str = ""
    dataset: str = ""
    unheard: bool = False  # one of our own exports says that nobody listened to it

    def __post_init__(self) -> None:
        if self.start < 0:
            raise BitternError(f"{self.where}: the start, {self.start:g} s, is negative")
        if self.end is not None and self.end < self.start:
            raise BitternError(
                f"{self.where}: the end, {self.end:g} s, is before the start, {self.start:g} s"
            )


def band_between(low: float | None, high: float | None, where: str) -> Band | None:
    """Audacity writes -1 for an edge that was not drawn."""
    if low is None or high is None or high <= 0 or low == high:
        return None
    if high < low:
        raise BitternError(f"{where}: the high frequency, {high:g}, is below the low, {low:g}")
    return max(low, 0.0), high
