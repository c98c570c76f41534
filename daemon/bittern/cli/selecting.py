"""The flags that choose windows from the store."""

import argparse
from datetime import UTC
from typing import TYPE_CHECKING

from bittern.errors import BitternError, did_you_mean

if TYPE_CHECKING:
    from bittern.base.store import Store
    from bittern.base.tracks import Selection


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--space", metavar="NAME", help="an encoder or id, if the store has several"
    )
    parser.add_argument(
        "--aru", action="append", default=[], metavar="NAME", help="an ARU or a site"
    )
    parser.add_argument(
        "--since", metavar="TIME", help="such as 2026-05-01 or '2026-05-01 18:00'; UTC"
    )
    parser.add_argument("--until", metavar="TIME", help="a date alone includes that day")


def selection_from(args: argparse.Namespace, store: "Store") -> "Selection":
    from bittern.base.tracks import Selection
    from bittern.timeline import parse_time

    space = store.space(args.space)
    known = store.places(space) if args.aru else set()
    for name in args.aru:
        if name.casefold() not in map(str.casefold, known):
            raise BitternError(f"the store has no ARU or site {name!r}{did_you_mean(name, known)}")
    since = parse_time(args.since, UTC) if args.since else None
    until = parse_time(args.until, UTC, whole_day=True) if args.until else None
    return Selection(space, args.aru, since, until)
