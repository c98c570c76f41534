"""`bittern import`"""

import argparse
from pathlib import Path

from bittern.errors import BitternError

SETTINGS = ("data", "codec", "reserve_mb")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="from `embed --out DIR.parquet`")


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from bittern.base.importing import import_part
    from bittern.base.store import Store
    from bittern.bulk.parts import parts_in

    if not (parts := parts_in(args.folder)):
        raise BitternError(f"{args.folder} is not a folder from `bittern embed --out DIR.parquet`")
    with Store(args.settings.data, create=True) as store:
        before = sum(store.spaces().values())
        for part in tqdm(parts, unit="part", disable=None):
            import_part(store, part, args.settings)
        print(f"stored {sum(store.spaces().values()) - before} new windows")
    return 0
