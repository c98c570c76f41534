"""What an output folder holds already. The parts themselves are the only record of that."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from bittern.audio.fingerprint import head_of
from bittern.bulk.parts import drop_files, parts_in, read_contents, signature
from bittern.disk import locked, write_whole
from bittern.errors import BitternError
from bittern.pipeline import Plan
from bittern.provenance import IN_FOLDER, provenance
from bittern.settings import Settings
from bittern.text import printable

LOCK = "_lock"


@contextmanager
def claimed(out: Path, plan: Plan, settings: Settings) -> Iterator[None]:
    """Holds a new folder, or one that was begun with the same settings."""
    space, record = plan.encoder.space, out / IN_FOLDER
    recipe = {
        "space": space.id,
        "hop": plan.hop / space.rate,
        "timezone": str(settings.zone) if settings.zone else None,
        "species": plan.species and {"top": plan.top, "of": plan.species.names},
    } | {key: getattr(settings, key) for key in ("channels", "name_pattern", "skip_quiet")}
    begun = json.loads(record.read_bytes()).get("settings") if record.exists() else None
    if begun is None and out.exists() and (out.is_file() or any(out.glob("[!_.]*"))):
        raise BitternError(f"{out} holds something else; give --out a new folder")
    if changed := [key for key in recipe if begun and begun.get(key) != recipe[key]]:
        differing = ", ".join(changed).replace("space", "encoder or model")
        raise BitternError(
            f"{out} was begun with another {differing}; use what {record} gives, or a new --out"
        )
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(out / LOCK, wait=False))
        except BlockingIOError:
            raise BitternError(f"another `bittern embed` is writing to {out}") from None
        if begun is None:
            write_whole(record, provenance(space, settings=recipe).encode())
        yield


def finished_files(out: Path, files: Iterable[Path]) -> set[Path]:
    """Those that need no embedding. What the folder has of the others is dropped from it."""
    for path in parts_in(out, unfinished=True):
        path.unlink()
    given, signed, head = (
        {printable(path): path for path in files},
        cache(signature),
        cache(head_of),
    )
    holders, lacking = defaultdict(set), dict[str, int]()
    for part in parts_in(out):
        for entry in read_contents(part).entries:
            if (name := entry.recording.path) not in given:
                continue
            unchanged = entry.signature == signed(given[name])
            # Otherwise it is from another card that was mounted here, and its vectors must stay.
            if unchanged or entry.recording.head == head(given[name]):
                lacking[name] = lacking.get(name, entry.of) - (entry.whole and unchanged)
                holders[part].add(name)
    for part, names in holders.items():
        if stale := {name for name in names if lacking[name]}:
            drop_files(part, read_contents(part), stale)
    return {given[name] for name, channels in lacking.items() if not channels}
