"""What carries over from one file to the next: the naming rules, and each ARU's noise floor."""

import logging
from collections.abc import Callable
from pathlib import Path

from bittern.audio.activity import NoiseFloor
from bittern.audio.recorders import Origin, compile_pattern, describe
from bittern.records import TimeSource
from bittern.settings import Settings
from bittern.text import printable

log = logging.getLogger(__name__)

CONTINUOUS_SECONDS = 300  # after a longer pause, the last file's background says little
MOST_FLOORS = 256


class Origins:
    def __init__(self, settings: Settings, new_floor: Callable[[], NoiseFloor]) -> None:
        self._zone, self._new_floor = settings.zone, new_floor
        self._pattern = compile_pattern(settings.name_pattern) if settings.name_pattern else None
        self._floors: dict[tuple[str, int], tuple[float, NoiseFloor]] = {}
        self._warned: set[TimeSource] = set()

    def describe(self, path: Path) -> Origin:
        origin = describe(path, zone=self._zone, pattern=self._pattern)
        warning = {
            TimeSource.ASSUMED_ZONE: "names no time zone, so UTC is assumed; set --timezone",
            TimeSource.IMPLAUSIBLE: "has an implausible date; was the recorder's clock set?",
        }.get(origin.time_source)
        if warning and origin.time_source not in self._warned:
            self._warned.add(origin.time_source)
            log.warning("%s (and perhaps others) %s", printable(path), warning)
        return origin

    def forget_floors(self) -> None:
        self._floors.clear()

    def floor(self, origin: Origin, channel: int, seconds: float) -> NoiseFloor:
        """The ARU's running floor, if this file follows on from its last."""
        if origin.start is None:
            return self._new_floor()
        start, key = origin.start.timestamp(), (origin.aru, channel)
        ended, floor = self._floors.pop(key, (0.0, None))
        if floor is None or abs(start - ended) > CONTINUOUS_SECONDS:
            floor = self._new_floor()
        if len(self._floors) >= MOST_FLOORS:
            del self._floors[next(iter(self._floors))]
        self._floors[key] = start + seconds, floor
        return floor
