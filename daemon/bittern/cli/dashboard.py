"""`bittern dashboard`"""

import argparse
import os
from importlib.util import find_spec
from urllib.parse import urlsplit

from bittern.cli.children import Child
from bittern.cli.flags import as_flags
from bittern.errors import BitternError
from bittern.serving import Door, open_door
from bittern.settings import Settings

HANDED_ON = (
    *("data", "http", "http_name", "password_file"),
    *("encoder", "model", "threads", "reserve_mb"),
)
SETTINGS = (*HANDED_ON, "webhook")
DEFAULT, OFF = "127.0.0.1:8577", "off"
WEBHOOK = "BITTERN_WEBHOOK"  # its URL is a secret, and any user can read a command line
NICENESS = 5


def door_of(settings: Settings) -> Door | None:
    if (address := settings.http or DEFAULT).lower() == OFF:
        return None
    return open_door(address, settings.password_file, settings.http_name)


def webhook_of(settings: Settings) -> str | None:
    url = settings.webhook or os.environ.get(WEBHOOK)
    try:
        parts = urlsplit(url or "")
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if url and (not sound or "@" in parts.netloc):
        raise BitternError("--webhook must be an http:// or https:// URL, with no name before an @")
    return url or None


def child_for(settings: Settings) -> Child | None:
    """What a base should run, if anything. Mistakes are refused here, before it starts."""
    unasked = settings.no_analyse and not settings.http
    door, webhook = None if unasked else door_of(settings), webhook_of(settings)
    if not door and not webhook:
        return None
    if find_spec("flask") is None:
        raise BitternError("the dashboard needs the [base] extra; install it, or pass --http off")
    os.environ[WEBHOOK] = webhook or ""
    return Child("dashboard", *as_flags(settings, HANDED_ON), *[f"--http={OFF}"] * (not door))


def run(args: argparse.Namespace) -> int:
    settings = args.settings
    door, webhook = door_of(settings), webhook_of(settings)
    os.nice(NICENESS)
    from bittern.web.server import run_dashboard

    run_dashboard(settings, door, webhook)
    return 0
