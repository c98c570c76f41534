"""`bittern embed`"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from bittern.cli.flags import EMBEDDING
from bittern.errors import BitternError

if TYPE_CHECKING:
    from bittern.pipeline import Plan

SETTINGS = EMBEDDING
NOTHING = "no file could be embedded"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="files or folders")
    add(
        "--out",
        required=True,
        type=Path,
        metavar="FILE",
        help="an .npz, or a .parquet folder, which resumes",
    )
    add("--scheduler", metavar="ADDRESS", help="spread the files over this Dask cluster")


def run(args: argparse.Namespace) -> int:
    from tqdm.contrib.logging import logging_redirect_tqdm

    from bittern.audio.folders import find_audio
    from bittern.plans import make_plan

    if args.scheduler == "":
        raise BitternError("--scheduler is empty; give it an address, or remove it")
    writers = {".parquet": _to_parquet} | ({} if args.scheduler else {".npz": _to_npz})
    if not (write := writers.get(args.out.suffix.lower())):
        raise BitternError(f"--out {args.out} must end in {' or '.join(sorted(writers))}")
    if not (files := find_audio(args.paths)):
        raise BitternError("found no WAV, FLAC, Ogg, MP3 or AIFF file there")
    plan = make_plan(args.settings, files)
    with logging_redirect_tqdm():
        windows, skipped, earlier = write(args, plan, files)
    notes = f"; {earlier} were done before" * bool(earlier) + f"; skipped {skipped}" * bool(skipped)
    print(f"{args.out}: {windows} windows from {len(files) - skipped - earlier} files{notes}")
    variant = "" if args.scheduler else f", {plan.encoder.variant}"  # each worker has its own best
    print(f"encoder: {plan.encoder.manifest.title}{variant}")
    return 0


def _to_npz(args: argparse.Namespace, plan: "Plan", files: list[Path]) -> tuple[int, int, int]:
    from tqdm import tqdm

    from bittern.embedding import log_skipped, rows_of_files
    from bittern.npz import write_npz
    from bittern.provenance import provenance
    from bittern.rows import Rows

    space, skipped = plan.encoder.space, []

    def skip(path: Path, problem: str) -> None:
        log_skipped(path, problem)
        skipped.append(path)

    def counted() -> Iterator[Rows]:
        with tqdm(files, unit="file", disable=None) as bar:
            for rows in rows_of_files(plan, args.settings, bar, skip):
                place = f"{rows.offset[-1] / 60:.0f} min into {Path(rows.path).name}"
                bar.set_postfix_str(place, refresh=False)
                bar.update(0)
                yield rows
        if len(skipped) == len(files):
            raise BitternError(NOTHING)

    made = provenance(space, variant=plan.encoder.variant, hop=plan.hop / space.rate)
    return write_npz(args.out, counted(), space.dimensions, made), len(skipped), 0


def _to_parquet(args: argparse.Namespace, plan: "Plan", files: list[Path]) -> tuple[int, int, int]:
    from tqdm import tqdm

    from bittern.audio.origins import Origins
    from bittern.bulk.resuming import claimed, finished_files
    from bittern.bulk.shares import embed_share, shares_of
    from bittern.embedding import log_skipped

    settings = args.settings
    origins, windows, skipped = Origins(settings, plan.noise_floor), 0, 0
    with claimed(args.out, plan, settings):
        done = finished_files(args.out, files)
        shares = shares_of(files, [path.stat().st_size for path in files], done)
        if args.scheduler:
            from bittern.bulk.cluster import embed_on_cluster

            outcomes = embed_on_cluster(args.scheduler, plan, settings, shares, args.out)
        else:
            outcomes = (embed_share(plan, origins, share, args.out) for share in shares)
        with tqdm(total=len(files), initial=len(done), unit="file", disable=None) as bar:
            for outcome in outcomes:
                for each in outcome.skipped:
                    log_skipped(*each)
                windows, skipped = windows + outcome.windows, skipped + len(outcome.skipped)
                bar.update(outcome.files)
    if skipped == len(files):
        raise BitternError(
            NOTHING + "; workers must see them at the same paths" * bool(args.scheduler)
        )
    return windows, skipped, len(done)
