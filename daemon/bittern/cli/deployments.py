"""`bittern deployments`"""

import argparse
import io
import json
import logging
import sys
from dataclasses import asdict
from pathlib import Path

from bittern.cli.flags import add_json
from bittern.errors import did_you_mean

log = logging.getLogger(__name__)

SETTINGS = ("data",)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table",
        nargs="?",
        type=Path,
        metavar="CSV",
        help="replaces the table; without it, the table is printed",
    )
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    from bittern.base import deployments
    from bittern.base.store import Store

    table = deployments.read_deployments(args.table) if args.table else None
    with Store(args.settings.data, create=table is not None) as store:
        if table is not None:
            deployments.set_deployments(store, table)
            arus = store.arus()
            known = {name for aru in arus for name in deployments.recorder_names(aru)}
            for name in sorted({d.recorder for d in table if d.recorder.casefold() not in known}):
                log.warning("no recording has come from %r yet%s", name, did_you_mean(name, arus))
        table = deployments.deployments(store)
    if args.json:
        print(json.dumps([asdict(deployment) for deployment in table]))
    else:
        deployments.write_deployments(table, text := io.StringIO())
        sys.stdout.buffer.write(text.getvalue().encode())
    return 0
