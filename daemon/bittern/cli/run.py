"""`bittern run`"""

import argparse
import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from bittern.cli import base, dashboard, gateway
from bittern.cli.children import Child
from bittern.cli.flags import EMBEDDING, as_flags
from bittern.disk import absolute
from bittern.errors import BitternError
from bittern.settings import Settings

BASE = tuple(key for key in base.SETTINGS if key != "listen")
SETTINGS = ("once", *BASE, "codec", "settle", *EMBEDDING)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", type=Path, metavar="AUDIO_DIR", help="a folder tree of recordings")


def run(args: argparse.Namespace) -> int:
    return run_all(args.settings, args.audio)


def run_all(settings: Settings, audio: Path) -> int:
    """This process is the gateway, and the base and the companion are its children."""
    if not audio.is_dir():
        raise BitternError(f"{audio} is not a folder")
    if not settings.no_analyse:
        base.require_companion()
    with tempfile.TemporaryDirectory(prefix="bittern-", dir="/tmp") as private:  # a short path
        endpoint = f"ipc://{private}/base"
        receiving = replace(
            settings, listen=endpoint, no_analyse=settings.no_analyse or settings.once
        )
        if settings.once:
            receiving = replace(receiving, http=dashboard.OFF, webhook=None)
            os.environ.pop(dashboard.WEBHOOK, None)
        dashboard.child_for(receiving)  # refuses mistakes, and hands the webhook on in secret
        receiving = replace(receiving, webhook=None)
        sending = replace(
            settings,
            watch=(absolute(audio),),
            base=endpoint,
            key=None,
            publish=None,
            daily_mb=None,
        )
        with Child("base", *as_flags(receiving, base.SETTINGS)) as receiver, _needing(receiver):
            finished = gateway.serve(sending)
    if not finished or settings.no_analyse:
        return 0
    with Child("analyse", "--once", *as_flags(settings, base.COMPANION)) as companion:
        return companion.start().wait()


@contextmanager
def _needing(child: Child) -> Iterator[None]:
    """Stops this process if the child ends first."""
    process, done = child.start(), threading.Event()

    def watch() -> None:
        while not done.wait(0.5):
            if process.poll() is not None:
                os.kill(os.getpid(), signal.SIGTERM)
                break

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        if process.poll() is not None:
            raise BitternError("the base has stopped")
