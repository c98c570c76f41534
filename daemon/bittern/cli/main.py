"""Parses the command line, and is the one place that turns errors into exit codes.

Each command is a module with `run(args)`, and perhaps `SETTINGS` and `add_arguments(parser)`.
It imports nothing heavy until it runs.
"""

import argparse
import importlib
import io
import os
import signal
import sqlite3
import sys
from collections.abc import Sequence
from keyword import iskeyword
from logging import ERROR

from bittern.cli.children import CHILD
from bittern.cli.flags import add_settings, settings_from
from bittern.cores import confine
from bittern.errors import BitternError
from bittern.logs import journal_prefix, start_logging
from bittern.process import die_with_parent, reuse_memory, share_spare_memory
from bittern.text import as_line

COMMANDS = {
    "demo": "try it all on generated audio",
    "run": "gateway, base and companion on one machine",
    "gateway": "embed live or dropped-in audio, and send the vectors",
    "base": "receive and store vectors",
    "analyse": "recluster and evaluate; `base` starts this by itself",
    "dashboard": "serve the web pages; `base` starts this by itself",
    "embed": "embed files, with no daemon and no network",
    "import": "store the Parquet that `embed` wrote",
    "export": "write out what the base holds",
    "search": "find the sounds most like a clip or an event",
    "bakeoff": "compare encoders on your own annotations",
    "models": "list, prepare or bundle encoders",
    "status": "show how a gateway or a base is doing",
    "doctor": "check a gateway before walking away",
    "backup": "copy a base, while it runs",
    "effort": "show how much of each hour was analysed, and why not the rest",
    "enrol": "give a gateway its key, or revoke it",
    "deployments": "say where each recorder was, and when",
    "labels": "import or list labels",
    "clip": "ask a gateway for some audio",
    "usb": "carry vectors on a stick",
}
DAEMONS = ("demo", "run", "gateway", "base", "analyse", "dashboard")


def build_parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bittern", description="Wildlife recorder audio to vectors and clusters."
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == chosen:
            module = importlib.import_module(f"bittern.cli.{name}{'_' * iskeyword(name)}")
            if hasattr(module, "add_arguments"):
                module.add_arguments(command)
            if hasattr(module, "SETTINGS"):
                add_settings(command, module.SETTINGS)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = build_parser(next(iter(words), None))
    args = parser.parse_args(words)
    if args.version:
        from importlib.metadata import version

        print(f"bittern {version('bittern')}")
        return 0
    if args.command is None:
        parser.print_help()
        return 2
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if os.environ.get(CHILD):
        die_with_parent()
    start_logging(limited=args.command in DAEMONS)
    # Until a daemon sets its own handler, leave as on Ctrl-C: with temporary files removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if "config" in args:
            args.settings = settings_from(args)
        threads = args.settings.threads if "settings" in args else getattr(args, "threads", None)
        confine(threads)
        reuse_memory()
        share_spare_memory()
        return int(args.run(args))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (BitternError, OSError, sqlite3.DatabaseError, ModuleNotFoundError) as error:
        print(f"{journal_prefix(ERROR)}bittern: {as_line(_explained(error))}", file=sys.stderr)
        return 1


def _explained(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        extra = {"distributed": "[dask]", "pyarrow": "[dask] or [base]"}.get(
            str(error.name), "[base]"
        )
        return f"{error.name} is missing: this command needs the {extra} extra installed"
    if isinstance(error, sqlite3.DatabaseError):
        return f"the database in --data cannot be used: {error}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
