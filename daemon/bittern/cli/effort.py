"""`bittern effort`"""

import argparse
import csv
import json
import sys
from dataclasses import asdict

from bittern.cli.flags import add_json
from bittern.cli.selecting import add_selection, selection_from
from bittern.text import as_cell, as_line, as_time

SETTINGS = ("data",)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    from bittern.base.effort import NO_AUDIO, STATES, effort
    from bittern.base.store import Store

    with Store(args.settings.data) as store:
        hours = list(effort(store, selection_from(args, store)))
    if args.json:
        print(json.dumps([asdict(hour) for hour in hours]))
        return 0
    writer, states = csv.writer(sys.stdout, lineterminator="\n"), (*STATES, NO_AUDIO)
    writer.writerow(["aru", "site", "hour", *states])
    for hour in hours:
        names = (as_line(as_cell(name)) for name in (hour.aru, hour.site))
        writer.writerow(
            [*names, as_time(hour.hour), *(hour.seconds.get(state, 0) for state in states)]
        )
    return 0
