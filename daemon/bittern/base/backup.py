"""A consistent copy of a base, taken while it runs. The copy is itself a data folder."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from bittern.base.store import store_path
from bittern.errors import BitternError


def back_up(data: Path, out: Path) -> None:
    store = store_path(data)
    if not store.exists():
        raise BitternError(f"there is no store in {data}; check --data")
    if out.exists():
        raise BitternError(f"{out} exists; a backup goes in a new folder")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}.") as scratch:
        copy = Path(scratch, "data")
        (copy / "base").mkdir(parents=True)
        # The store last, so that it holds every window that the others refer to.
        for path in sorted(store.parent.glob("*.sqlite"), key=lambda path: path == store):
            target = copy / "base" / path.name
            with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(target)) as kept:
                live.backup(kept)
        if (data / "keys").exists():
            shutil.copytree(data / "keys", copy / "keys")
        os.sync()
        copy.rename(out)
