"""`bittern export`"""

import argparse
from pathlib import Path

from bittern.cli.selecting import add_selection, selection_from

SETTINGS = ("data",)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="an .npz to write")
    add_selection(parser)


def run(args: argparse.Namespace) -> int:
    from bittern.base.export import export
    from bittern.base.store import Store

    with Store(args.settings.data) as store:
        print(f"{args.out}: {export(store, selection_from(args, store), args.out)} windows")
    return 0
