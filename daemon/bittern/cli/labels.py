"""Import, list or undo labels on the base's recordings."""

import json
import time
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from bittern.errors import BitternError
from bittern.text import as_line, as_time

if TYPE_CHECKING:
    from bittern.base.store import Store

SETTINGS = ("data",)
LISTED = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=("import", "list", "undo"))
    parser.add_argument(
        "what",
        nargs="*",
        metavar="TABLE|ID",
        help="annotations to import, or the labellings to undo (default: the latest)",
    )
    parser.add_argument("--label-column", metavar="NAME", help="the column that holds the labels")
    parser.add_argument(
        "--partial", action="store_true", help="the tables do not mark every call in their audio"
    )
    parser.add_argument("--json", action="store_true", help="list as JSON")


def run(args: Namespace) -> int:
    from bittern.base.store import Store

    with Store(args.settings.data) as store:
        lines = {"import": _import, "list": _list, "undo": _undo}[args.action](store, args)
    print(as_line("\n".join(lines)))
    return 0


def _import(store: "Store", args: Namespace) -> list[str]:
    from bittern.analysis.annotations import gather
    from bittern.analysis.companion.importing import import_annotations
    from bittern.analysis.companion.wording import counted

    if not args.what:
        raise BitternError("name the annotations to import: bittern labels import TABLE...")
    paths = [Path(path) for path in args.what]
    if absent := [path for path in paths if not path.exists()]:
        raise BitternError(f"{absent[0]} does not exist")
    annotations = gather(paths, args.label_column)
    done = import_annotations(store, annotations, time.time(), partial=args.partial)
    left = []
    if done.unknown:
        names = ", ".join(name for name, _ in done.unknown.most_common(3))
        more = f" and {len(done.unknown) - 3:,} more" * (len(done.unknown) > 3)
        rows = counted(done.unknown.total(), "row")
        left.append(f"{rows} about audio that is not in the store ({names}{more})")
    if done.beyond_the_end:
        left.append(f"{counted(done.beyond_the_end, 'row')} past the end of the audio")
    if done.unheard:
        left.append(f"{counted(done.unheard, 'row')} whose Label Source is not 'heard'")
    if not done.labels:
        raise BitternError(f"nothing was imported: found {' and '.join(left) or 'no rows'}")
    taken = f"{counted(done.labels, 'label')} on {counted(len(done.recordings), 'recording')}"
    return [f"Imported {taken}.", *(f"Left out {reason}." for reason in left)]


def _list(store: "Store", args: Namespace) -> list[str]:
    from bittern.analysis.companion.wording import counted
    from bittern.base.labels import label_counts, labellings

    counts = label_counts(store)
    if args.json:
        return [json.dumps({"labels": counts, "labellings": list(map(asdict, labellings(store)))})]
    lines = [f"{'heard':>8} {'spread':>8} {'negative':>8}  label" if counts else "No labels yet."]
    for label, n in counts.items():
        lines.append(f"{n['heard']:8,} {n['spread']:8,} {n['negative']:8,}  {label or '(unnamed)'}")
    if latest := labellings(store, LISTED):
        lines += ["", "Latest labellings:"]
    for one in latest:
        how = f"{counted(one.labels, 'label')} {'heard' if one.heard else 'spread'}"
        lines.append(
            f"{one.id:8}  {as_time(one.made)}  {how}{', undone' * one.undone}: {one.source}"
        )
    return lines


def _undo(store: "Store", args: Namespace) -> list[str]:
    from bittern.base.labels import undo

    if wrong := [word for word in args.what if not word.isdecimal()]:
        raise BitternError(f"{wrong[0]!r} is not a labelling's id; `bittern labels list` has them")
    ids: list[int | None] = [int(word) for word in args.what]
    with store.transaction():
        return [f"Undid labelling {undo(store, each)}." for each in ids or [None]]
