"""`bittern base`"""

import argparse
from contextlib import ExitStack
from importlib.util import find_spec

from bittern.cli import analyse, dashboard
from bittern.cli.children import Child
from bittern.cli.flags import as_flags
from bittern.errors import BitternError
from bittern.process import stop_event

COMPANION = tuple(key for key in analyse.SETTINGS if key != "once")
SETTINGS = (
    "listen",
    "data",
    "publish",
    "no_analyse",
    "reserve_mb",
    "keep_days",
    *COMPANION,
    *dashboard.SETTINGS,
)


def require_companion() -> None:
    if find_spec("umap") is None:
        raise BitternError("clustering needs the [base] extra; install it, or pass --no-analyse")


def run(args: argparse.Namespace) -> int:
    from bittern.base.daemon import run_base

    settings = args.settings
    if not settings.no_analyse:
        require_companion()
    companion = None if settings.no_analyse else Child("analyse", *as_flags(settings, COMPANION))
    wanted = filter(None, [companion, dashboard.child_for(settings)])
    with stop_event() as stop, ExitStack() as stack:
        children = [stack.enter_context(child) for child in wanted]
        run_base(settings, stop, lambda: list(map(Child.keep_running, children)))
    return 0
