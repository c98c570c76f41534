"""Compare encoders on your own annotations."""

import argparse
from pathlib import Path

from bittern.errors import BitternError
from bittern.zones import parse_zone

POOLS = ["mean+std", "band-energy"]
SWEEPS = {"off": (False,), "on": (True,), "both": (False, True)}
LEAST_HOP, MOST_HOP = 0.05, 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "annotations",
        nargs="+",
        type=Path,
        metavar="ANNOTATIONS",
        help="Raven, Audacity or CSV tables, folders of them, or folders of audio named by label",
    )
    add("--audio", type=Path, metavar="DIR", help="where the audio is (default: by the tables)")
    add("--out", type=Path, metavar="DIR", required=True, help="folder for the report")
    add("--encoder", action="append", metavar="NAME", help="repeat to compare (default: perch)")
    add("--model", action="append", default=[], metavar="[NAME=]FILE", help="an encoder's weights")
    add("--label-column", metavar="NAME", help="the column that holds the labels")
    add(
        "--protocol",
        choices=["default", "report"],
        default="default",
        help="'report' follows the published bake-off, even where it misleads",
    )
    add("--pool", action="append", choices=POOLS, help="only this pool (default: both)")
    add("--dbs", choices=SWEEPS, default="both", help="background subtraction (default: both)")
    add("--centre", choices=SWEEPS, default="off", help="centring on each ARU (default: off)")
    add("--species", action="store_true", help="score Perch's own species predictions too")
    add("--species-table", type=Path, metavar="FILE", help="label,species: their scientific names")
    add("--labels", type=Path, metavar="FILE", help="a local copy of Perch's class list")
    add("--cache", type=Path, metavar="DIR", help="where embeddings are kept (default: OUT/cache)")
    add("--precision", choices=["auto", "fp32", "fp16", "int8"], default="auto")
    add("--threads", type=_count, metavar="N", help="cores to use (default: 75%% of them)")
    add("--hop", type=float, metavar="SECONDS", help="between windows (default: the encoder's)")
    add("--timezone", metavar="ZONE", help="of the recorders' clocks, such as America/Denver")
    add("--json", action="store_true", help="print results.json")


def run(args: argparse.Namespace) -> int:
    from bittern.analysis.bakeoff.settings import Settings

    if args.hop is not None and not LEAST_HOP <= args.hop <= MOST_HOP:
        raise BitternError(f"--hop must be from {LEAST_HOP} to {MOST_HOP} seconds")
    settings = Settings(
        annotations=args.annotations,
        encoders=_models(args.encoder or ["perch"], args.model),
        out=args.out,
        audio=args.audio,
        cache=args.cache,
        label_column=args.label_column,
        protocol=args.protocol,
        pools=list(dict.fromkeys(args.pool or POOLS)),
        dbs=SWEEPS[args.dbs],
        centre=SWEEPS[args.centre],
        species=args.species or bool(args.species_table),
        species_table=args.species_table,
        species_labels=args.labels,
        precision=args.precision,
        threads=args.threads,
        hop=args.hop,
        zone=parse_zone(args.timezone) if args.timezone else None,
    )
    from bittern.analysis.bakeoff.findings import findings
    from bittern.analysis.bakeoff.run import bake_off

    results = bake_off(settings)
    if args.json:
        print((settings.out / "results.json").read_text("utf-8"))
    else:
        for finding in findings(results):
            print(f"{finding.lead}: {finding.text}")
        print(f"The report is {settings.out / 'report.html'}")
    return 0


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _models(encoders: list[str], given: list[str]) -> dict[str, Path | None]:
    models: dict[str, Path | None] = dict.fromkeys(encoders)
    by_name = {alias.lower(): one for one in encoders for alias in (one, Path(one).stem)}
    for text in given:
        name, equals, file = text.partition("=")
        if equals and name.lower() in by_name:
            models[by_name[name.lower()]] = Path(file).expanduser()
        elif len(models) == 1:
            models[encoders[0]] = Path(text)
        else:
            names = ", ".join(models)
            raise BitternError(f"write --model NAME=FILE, where NAME is one of {names}: {text}")
    return models
