"""`bittern search`"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from bittern.cli.flags import add_json
from bittern.cli.selecting import add_selection, selection_from
from bittern.text import as_table, as_time

SETTINGS = ("data", "encoder", "model", "threads")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    like = parser.add_mutually_exclusive_group(required=True)
    like.add_argument("clip", nargs="?", type=Path, metavar="CLIP", help="an audio file")
    like.add_argument("--event", type=int, metavar="ID", help="an event in the store")
    like.add_argument("--window", type=int, metavar="ID", help="a window from an earlier search")
    parser.add_argument("--count", type=int, default=10, metavar="N", help="default: 10")
    parser.add_argument(
        "--overlapping", action="store_true", help="keep windows that overlap a better one"
    )
    add_selection(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    from bittern.analysis.companion.results import Results
    from bittern.base.search.queries import clip_query, event_query, search, window_query
    from bittern.base.store import Store

    with Store(args.settings.data) as store, Results(store.data) as results:
        selection = selection_from(args, store)
        if args.clip:
            query = clip_query(args.settings, selection.space, args.clip)
        elif args.event is not None:
            query = event_query(store, results, selection.space, args.event)
        else:
            query = window_query(store, selection.space, args.window)
        hits = search(store, query, selection, args.count, overlapping=args.overlapping)
    rows = [
        (
            f"{h.score:.3f}",
            h.window,
            h.aru,
            as_time(h.time) if h.time else "unknown",
            f"{h.offset:.1f}",
            h.path,
        )
        for h in hits
    ]
    table = as_table([("cosine", "window", "ARU", "time", "offset", "file"), *rows])
    print(json.dumps(list(map(asdict, hits))) if args.json else table)
    return 0
