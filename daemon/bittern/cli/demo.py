"""`bittern demo`"""

import argparse
import logging
from pathlib import Path

from msgspec.structs import replace

from bittern.cli import run as run_command
from bittern.errors import MissingModelError
from bittern.settings import Settings

log = logging.getLogger(__name__)

SETTINGS = run_command.SETTINGS
DATA = Path("bittern-demo")  # never the usual folder, where made-up sounds would join real ones


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--audio", type=Path, metavar="DIR", help="use your own recordings instead")


def run(args: argparse.Namespace) -> int:
    from bittern.audio.generated import write_survey
    from bittern.plans import make_plan

    settings: Settings = args.settings
    if settings.data == Settings().data:
        settings = replace(settings, data=DATA.absolute())
    audio = args.audio or settings.data / "audio"
    if args.audio is None:
        log.info("generating four recorders' audio in %s", audio)
        write_survey(audio)
        settings = replace(settings, timezone="UTC")
    try:
        make_plan(settings, [audio])
    except MissingModelError as error:
        if settings.model:
            raise
        log.warning("%s", error)
        log.warning("the demo goes on with logmel, a baseline that is no learned model")
        settings = replace(settings, encoder="logmel", species=None, precision="auto")
    return run_command.run_all(settings, audio)
