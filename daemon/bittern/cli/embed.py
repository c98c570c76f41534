"""`bittern embed`"""

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path

from bittern.cli.flags import EMBEDDING
from bittern.errors import BitternError

log = logging.getLogger(__name__)

SETTINGS = EMBEDDING


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="files or folders")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="an .npz to write")


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    from bittern.audio.folders import find_audio
    from bittern.embedding import rows_of_files
    from bittern.npz import write_npz
    from bittern.plans import make_plan
    from bittern.provenance import provenance
    from bittern.rows import Rows

    if args.out.suffix.lower() != ".npz":
        raise BitternError(f"--out {args.out} must end in .npz")
    files, skipped = find_audio(args.paths), []
    if not files:
        raise BitternError("found no WAV, FLAC, Ogg, MP3 or AIFF file there")
    plan = make_plan(args.settings, files)
    space = plan.encoder.space

    def skip(path: Path, problem: str) -> None:
        log.warning("skipped %s: %s", path, problem)
        skipped.append(path)

    def counted() -> Iterator[Rows]:
        with logging_redirect_tqdm(), tqdm(files, unit="file", disable=None) as bar:
            for rows in rows_of_files(plan, args.settings, bar, skip):
                bar.set_postfix_str(
                    f"{rows.offset[-1] / 60:.0f} min into {Path(rows.path).name}", False
                )
                bar.update(0)
                yield rows
        if len(skipped) == len(files):
            raise BitternError("no file could be embedded")

    made = provenance(space, variant=plan.encoder.variant, hop=plan.hop / space.rate)
    count = write_npz(args.out, counted(), space.dimensions, made)
    left_out = f"; skipped {len(skipped)}" if skipped else ""
    print(f"{args.out}: {count} windows from {len(files) - len(skipped)} files{left_out}")
    print(f"encoder: {plan.encoder.manifest.title}, {plan.encoder.variant}")
    return 0
