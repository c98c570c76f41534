"""Find events, clusters and new sounds in the base's store."""

import os
import threading
import time
from argparse import Namespace
from pathlib import Path

from bittern.disk import locked

SETTINGS = (
    *("data", "once", "threads", "analyse_every"),
    *("subtract_background", "centre", "new_clips_mb"),
)
NICENESS = 10
ROUND_SECONDS = 5.0
GRACE_SECONDS = 1.0


def run(args: Namespace) -> int:
    from bittern.analysis.companion.results import Results
    from bittern.analysis.companion.rounds import Companion
    from bittern.base.store import Store
    from bittern.process import stop_event

    settings = args.settings
    lock = settings.data / "base" / "companion.lock"
    os.nice(NICENESS)
    # As a daemon it may start before its base has made the store.
    with Store(settings.data, create=not settings.once) as store, Results(settings.data) as results:
        companion = Companion(store, results, settings)
        if settings.once:
            with locked(lock):
                companion.round(time.time(), at_once=True)
                report(settings.data)
            return 0
        with stop_event() as stop:
            threading.Thread(target=_abandon_run, args=(stop,), daemon=True).start()
            while not stop.is_set():
                with locked(lock):  # for a round only, so that `--once` gets its turn
                    companion.round(time.time())
                stop.wait(min(ROUND_SECONDS, settings.analyse_every))
    return 0


def report(data: Path) -> None:
    from bittern.analysis.companion.overview import profiles, table_lines
    from bittern.analysis.companion.results import Results, summary, summary_lines
    from bittern.base.store import Store
    from bittern.text import as_line

    runs = {run["space"]: run for run in summary(data)}
    if not runs:
        print("The store holds no windows yet, so there is nothing to cluster.")
        return
    from bittern.analysis.companion.picture import draw

    with Store(data) as store, Results(data) as results:
        shown = {s: profiles(store, results, s) for s in results.spaces() if s.id in runs}
        for space, each in shown.items():
            table = table_lines(each, runs[space.id]["clusters"])
            print(*summary_lines([runs[space.id]]), *([""] * bool(table)), *table, "", sep="\n")
        draw(results, shown, path := data / "base" / "clusters.png")
    print(as_line(f"Picture: {path}"))


def _abandon_run(stop: threading.Event) -> None:
    """UMAP cannot be interrupted, and an unfinished run has stored nothing."""
    stop.wait()
    time.sleep(GRACE_SECONDS)
    os._exit(0)
