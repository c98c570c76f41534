"""`bittern export`"""

import argparse
from pathlib import Path

from bittern.base.exports import FORMATS, export, format_of
from bittern.cli.selecting import add_selection, selection_from

SETTINGS = ("data",)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", required=True, type=Path, metavar="FILE", help="the file or new folder to write"
    )
    parser.add_argument("--format", choices=FORMATS, help="default: by the ending of --out")
    add_selection(parser)
    parser.add_argument(
        "--cluster", action="append", default=[], type=int, metavar="ID", help="only its events"
    )
    parser.add_argument(
        "--label", action="append", default=[], metavar="NAME", help="only events that have it"
    )


def run(args: argparse.Namespace) -> int:
    from bittern.analysis.companion.results import Results
    from bittern.base.exports.choice import Choice
    from bittern.base.store import Store

    name = args.format or format_of(args.out)
    with Store(args.settings.data) as store, Results(store.data) as results:
        choice = Choice(store, results, selection_from(args, store), args.cluster, args.label)
        print(f"{args.out}: {export(choice, name, args.out)} {FORMATS[name].rows}")
    return 0
