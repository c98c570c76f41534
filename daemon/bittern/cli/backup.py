"""`bittern backup`"""

import argparse
from pathlib import Path

SETTINGS = ("data",)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", type=Path, metavar="DIR", help="a new folder")


def run(args: argparse.Namespace) -> int:
    from bittern.base.backup import back_up

    back_up(args.settings.data, args.out)
    print(f"wrote {args.out}, which holds the base's secret key. To restore, use it as --data")
    return 0
