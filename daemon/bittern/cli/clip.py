"""`bittern clip`"""

import argparse
import time
from pathlib import Path

from bittern.disk import write_whole
from bittern.errors import BitternError

SETTINGS = ("data",)
EXPLANATIONS = {
    "pending": "the gateway has not answered yet; the request stands, so run this again later",
    "expired": "that audio is no longer where it was embedded; --cards can cut it from a copy",
    "withheld": "the gateway is set to withhold audio",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("aru", metavar="ARU")
    parser.add_argument("time", metavar="TIME", help="such as '2026-05-01 04:30:10'; UTC")
    parser.add_argument("--seconds", type=float, default=10, help="default: 10")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="an .ogg to write")
    parser.add_argument(
        "--cards",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="a copy of the recordings on this machine",
    )
    parser.add_argument("--wait", type=float, default=30, metavar="SECONDS", help="default: 30")


def run(args: argparse.Namespace) -> int:
    from bittern.base import clips
    from bittern.base.store import Store
    from bittern.timeline import parse_time

    if args.out.suffix.lower() not in (".ogg", ".opus"):
        raise BitternError(f"--out {args.out} must end in .ogg or .opus")
    with Store(args.settings.data) as store:
        recording, offset = clips.recording_at(store, args.aru, parse_time(args.time))
        clip = clips.request_clip(store, recording, offset, args.seconds)
        clips.cut_from_cards(store, args.cards)
        deadline = time.monotonic() + args.wait
        while clips.clip_state(store, clip)[0] == "pending" and time.monotonic() < deadline:
            time.sleep(0.2)
        state, audio = clips.clip_state(store, clip)
    if state != "ready" or audio is None:
        raise BitternError(EXPLANATIONS.get(state, "the gateway sent no audio"))
    write_whole(args.out, audio)
    print(f"wrote {args.out}")
    return 0
