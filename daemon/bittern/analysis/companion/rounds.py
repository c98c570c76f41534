"""The companion's routine: follow the store closely, and recluster now and then."""

import logging

from bittern.analysis.companion.events import drop_deleted, read_new_windows
from bittern.analysis.companion.features import Options
from bittern.analysis.companion.layout import SAMPLE
from bittern.analysis.companion.new_sounds import list_new, request_new_clips
from bittern.analysis.companion.placing import (
    FEWEST_EVENTS,
    Map,
    stored_map,
    unplaced,
    write_places,
)
from bittern.analysis.companion.results import Results
from bittern.analysis.companion.runs import inputs_digest, recluster
from bittern.analysis.companion.wording import headline
from bittern.base.store import Store
from bittern.process import return_spare_memory
from bittern.records import Space
from bittern.settings import Settings

log = logging.getLogger(__name__)

SOONEST_SECONDS = 30  # between runs that are brought forward because the events have doubled


class Companion:
    """Whoever calls `round` holds the data folder's lock meanwhile."""

    def __init__(
        self, store: Store, results: Results, settings: Settings, sample: int = SAMPLE
    ) -> None:
        self._store, self._results, self._settings, self._sample = store, results, settings, sample
        self._options = Options(settings.subtract_background, settings.centre)
        self._maps: dict[Space, tuple[int, Map | None]] = {}  # each with the run that made it
        self._checked: dict[Space, float] = {}

    def round(self, now: float, *, at_once: bool = False) -> None:
        """With `at_once`, it does not wait for the timer."""
        read_new_windows(self._store, self._results)
        due = [space for space in self._results.spaces() if at_once or self._is_due(space, now)]
        if due:
            drop_deleted(self._store, self._results)
        for space in self._results.spaces():
            self._place_arrivals(space, now)
        for space in due:
            self._checked[space] = now
            self._recluster_if_changed(space, now)

    def _is_due(self, space: Space, now: float) -> bool:
        runs = self._results.runs(space, limit=1)
        if not runs:
            return True
        waited = abs(now - self._checked.get(space, runs[0]["time"]))  # the clock can be set back
        events = self._results.value("SELECT events FROM spaces WHERE id = ?", space.id)
        doubled = events >= max(FEWEST_EVENTS, 2 * runs[0]["events"])
        return bool(
            waited >= self._settings.analyse_every or (doubled and waited >= SOONEST_SECONDS)
        )

    def _place_arrivals(self, space: Space, now: float) -> None:
        runs = self._results.runs(space, limit=1)
        if not runs or not runs[0]["sampled"] or not len(unplaced(self._results, space, limit=1)):
            return
        run, known = self._maps.get(space, (None, None))
        if run != runs[0]["run"]:
            known = stored_map(self._store, self._results, space)
            self._maps[space] = runs[0]["run"], known
        while known and len(points := unplaced(self._results, space)):
            known.place(points)
            with self._results.transaction() as db:
                write_places(db, points)
                list_new(self._results, space, known, points[points["strangeness"] > 1], now)
            self._request_clips(space, now)

    def _recluster_if_changed(self, space: Space, now: float) -> None:
        store, results = self._store, self._results
        last = results.value(
            "SELECT inputs FROM runs WHERE space = ? ORDER BY id DESC LIMIT 1", space.id
        )
        if last != inputs_digest(store, results, space, self._options):
            self._maps.pop(space, None)
            known = recluster(store, results, space, self._options, now, self._sample)
            (run,) = results.runs(space, limit=1)
            self._maps[space] = run["run"], known
            log.info("%s: %s", space.encoder, headline(run))
            return_spare_memory()
        self._request_clips(space, now)

    def _request_clips(self, space: Space, now: float) -> None:
        request_new_clips(self._store, self._results, space, self._settings.new_clips_mb * 1e6, now)
