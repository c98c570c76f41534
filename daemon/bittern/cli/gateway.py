"""`bittern gateway`"""

import argparse

from bittern.cli.flags import EMBEDDING
from bittern.settings import Settings

SOURCES = ("watch", "mic", "stream", "stdin", "settle", "schedule", "latitude", "longitude")
LINK = ("base", "key", "name", "codec", "daily_mb", "link_timeout", "withhold_audio")
DISK = ("data", "outbox_mb", "archive_mb", "spill_minutes", "reserve_mb")
SETTINGS = (*SOURCES, "once", *LINK, "publish", *EMBEDDING, *DISK)


def run(args: argparse.Namespace) -> int:
    serve(args.settings)
    return 0


def serve(settings: Settings) -> bool:
    from bittern.gateway.daemon import run_gateway
    from bittern.plans import make_plan

    return run_gateway(settings, lambda: make_plan(settings, settings.watch))
