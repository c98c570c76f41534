"""`bittern base`"""

import argparse
from importlib.util import find_spec

from bittern.cli import analyse
from bittern.cli.children import Child
from bittern.cli.flags import as_flags
from bittern.errors import BitternError
from bittern.process import stop_event

COMPANION = tuple(key for key in analyse.SETTINGS if key != "once")
SETTINGS = ("listen", "data", "publish", "no_analyse", "reserve_mb", *COMPANION)


def require_companion() -> None:
    if find_spec("umap") is None:
        raise BitternError("clustering needs the [base] extra; install it, or pass --no-analyse")


def run(args: argparse.Namespace) -> int:
    from bittern.base.daemon import run_base

    settings = args.settings
    if not settings.no_analyse:
        require_companion()
    with stop_event() as stop, Child("analyse", *as_flags(settings, COMPANION)) as companion:
        run_base(settings, stop, tuple if settings.no_analyse else companion.keep_running)
    return 0
