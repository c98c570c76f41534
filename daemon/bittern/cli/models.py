"""`bittern models`"""

import argparse
import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from bittern.cli.flags import ENCODER, add_json
from bittern.errors import BitternError
from bittern.settings import Settings
from bittern.text import as_table

if TYPE_CHECKING:
    from bittern.encoders.prepare import Prepared

SETTINGS = (*(key for key in ENCODER if key != "encoder"), "hop", "species", "labels")
USABLE_SHARE = 0.7  # of the workers, so that a backlog can still be caught up


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("list", "prepare", "bundle"))
    parser.add_argument("name", nargs="?", metavar="NAME", help="an encoder, or a manifest file")
    parser.add_argument(
        "--audio", type=Path, metavar="DIR", help="prepare afresh, judging on this audio too"
    )
    parser.add_argument(
        "--default",
        action="store_true",
        help="from now on, use these weights when no --model is given",
    )
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="the bundle (default: NAME.bittern)"
    )
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    if args.action == "list":
        listed = _listed()
        print(
            json.dumps(listed)
            if args.json
            else as_table([list(listed[0]), *(m.values() for m in listed)])
        )
        return 0
    from bittern.audio.folders import find_audio
    from bittern.encoders.bundle import is_bundle, write_bundle
    from bittern.encoders.encoder import encoder_manifest
    from bittern.encoders.prepare import make_default, prepare
    from bittern.encoders.trials import choose
    from bittern.plans import make_plan, sample_windows

    settings = replace(args.settings, encoder=args.name or args.settings.encoder)
    manifest = encoder_manifest(settings.encoder, raw=settings.raw)
    if manifest.family == "logmel":
        raise BitternError("logmel is a baseline with no model, so there is nothing to prepare")
    audio = find_audio([args.audio]) if args.audio else []
    prepared = prepare(manifest, settings.model, partial(sample_windows, audio), afresh=bool(audio))
    choose(prepared.trials, settings.precision)  # at once, as failed trials would be run again
    make_plan(settings)  # prepares any species list
    if args.default or (settings.model and is_bundle(settings.model)):
        make_default(manifest, prepared.build.weights)
    if args.action == "bundle":
        out = args.out or Path(f"{manifest.name}.bittern")
        built = prepared.folder, prepared.build, prepared.trials
        write_bundle(*built, settings.precision, out, species=settings.species is not None)
        print(f"wrote {out} ({out.stat().st_size / 1e6:.0f} MB). On the gateway, run:")
        print(f"  bittern models prepare {manifest.name} --model {out.name}")
        return 0
    report = _report(prepared, settings)
    print(json.dumps(report) if args.json else _shown(report))
    return 0


def _listed() -> list[dict[str, Any]]:
    from bittern.encoders.manifest import encoder_names, load_manifest
    from bittern.encoders.prepare import installed_weights

    return [
        {
            "name": m.name,
            "title": m.title,
            "rate": m.rate,
            "window": m.window,
            "ready": m.family == "logmel" or bool(installed_weights(m)),
            "licence": m.licence,
        }
        for m in map(load_manifest, encoder_names())
    ]


def _report(prepared: "Prepared", settings: Settings) -> dict[str, Any]:
    from bittern.cores import thread_budget
    from bittern.encoders.trials import best_layout, choose, layouts

    variant, manifest = choose(prepared.trials, settings.precision).variant, prepared.build.manifest
    timed = layouts(prepared.folder, prepared.build, variant, thread_budget(), measure=True)
    if not timed:
        raise BitternError(f"{variant.name} passed the gate, but then failed to run")
    layout, hop = best_layout(timed), settings.hop or manifest.hop
    return {
        "weights": prepared.build.weights,
        "note": prepared.build.note,
        "trials": msgspec.to_builtins(prepared.trials),
        "variant": variant.name,
        "layouts": msgspec.to_builtins(timed),
        "layout": msgspec.to_builtins(layout),
        "cpu_seconds_per_audio_hour": round(layout.cpu_seconds * 3600 / hop, 1),
        "microphones": int(USABLE_SHARE * layout.windows_per_second * hop),
    }


def _shown(report: dict[str, Any]) -> str:
    variants: list[list[object]] = [
        ["variant", "ms/window", "memory MB", "file MB", "cosine mean", "min", "centred", ""]
    ]
    for trial in report["trials"]:
        name, cosines = (
            trial["variant"]["name"],
            (trial["fidelity"] or dict.fromkeys("abc")).values(),
        )
        verdict = "chosen" if name == report["variant"] else trial["rejection"]
        costs = (
            f"{trial['cpu_seconds'] * 1000:.1f}",
            round(trial["megabytes"]),
            round(trial["file_megabytes"]),
        )
        variants.append(
            [name, *costs, *(f"{c:.4f}" if c is not None else "" for c in cosines), verdict]
        )
    shapes: list[list[object]] = [
        ["workers", "threads each", "batch", "CPU ms/window", "windows/s", ""]
    ]
    for layout in report["layouts"]:
        speeds = f"{layout['cpu_seconds'] * 1000:.1f}", f"{layout['windows_per_second']:.1f}"
        verdict = "chosen" if layout == report["layout"] else ""
        shapes.append([layout["workers"], layout["threads"], layout["batch"], *speeds, verdict])
    summary = (
        f"The model takes {report['cpu_seconds_per_audio_hour']} CPU-seconds for an hour of audio. "
        f"This machine sustains {report['microphones']} live microphones, with 30% to spare."
    )
    return "\n\n".join(
        filter(None, [report["note"], as_table(variants), as_table(shapes), summary])
    )
