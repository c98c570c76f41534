"""`bittern gateway`"""

import argparse
from contextlib import ExitStack

from bittern.cli.flags import EMBEDDING
from bittern.settings import Settings

SOURCES = ("watch", "mic", "stream", "stdin", "settle", "schedule", "latitude", "longitude")
LINK = ("base", "key", "name", "codec", "daily_mb", "link_timeout", "withhold_audio")
DISK = ("data", "outbox_mb", "archive_mb", "spill_minutes", "reserve_mb")
METRICS = ("metrics", "http_name", "password_file")
SETTINGS = (*SOURCES, "once", *LINK, "publish", *EMBEDDING, *DISK, *METRICS)


def run(args: argparse.Namespace) -> int:
    serve(args.settings)
    return 0


def serve(settings: Settings) -> bool:
    from bittern.gateway.daemon import run_gateway
    from bittern.plans import make_plan

    with ExitStack() as stack:
        if settings.metrics:
            from bittern.gateway.metrics import serving_metrics
            from bittern.serving import open_door

            door = open_door(settings.metrics, settings.password_file, settings.http_name)
            stack.enter_context(serving_metrics(door, settings.data))
        return run_gateway(settings, lambda: make_plan(settings, settings.watch))
