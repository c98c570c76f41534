"""Exports, for a browser."""

import shutil
import tempfile
import threading
import zipfile
from pathlib import Path

from flask import Blueprint, Response, abort, request, send_file

from bittern.base.exports import FORMATS, export
from bittern.base.exports.choice import Choice
from bittern.errors import BitternError
from bittern.web.station import asked_selection, station

routes = Blueprint("downloads", __name__)

MAX_BYTES = 2_000_000_000
BYTES_PER_VALUE = {"csv": 12}  # the others take at most a float32's four
_one_at_a_time = threading.Lock()


@routes.get("/exports/<name>/check")
def check(name: str) -> dict[str, int]:
    """So that a page can show a refusal, which a browser's download cannot."""
    return {"bytes": _checked(name)[1]}


@routes.get("/exports/<name>")
def download(name: str) -> Response:
    choice, _ = _checked(name)
    if not _one_at_a_time.acquire(blocking=False):
        abort(429, "another export is being written; try again when it is done")
    try:
        (scratch := choice.store.path.with_name("downloads")).mkdir(exist_ok=True)
        for left in scratch.iterdir():  # by a process that was killed
            shutil.rmtree(left)
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            out = Path(folder, f"bittern-{name}{FORMATS[name].suffix}")
            export(choice, name, out)
            sent = out if name == "npz" else _zipped(out)
            # An open file outlives its folder, and its room is freed when the download ends.
            response = send_file(sent.open("rb"), as_attachment=True, download_name=sent.name)
            response.content_length = sent.stat().st_size
            return response
    finally:
        _one_at_a_time.release()


def _checked(name: str) -> tuple[Choice, int]:
    if name not in FORMATS:
        abort(404, f"the formats are {', '.join(FORMATS)}")
    here, clusters = station(), request.args.getlist("cluster")
    if not all(n.removeprefix("-").isdecimal() and len(n) < 16 for n in clusters):
        raise BitternError("a cluster is given by its number")
    filters = list(map(int, clusters)), request.args.getlist("label")
    choice, size = Choice(here.store, here.results, asked_selection(), *filters), 0
    if FORMATS[name].rows == "windows":
        size = (
            choice.most_windows() * choice.selection.space.dimensions * BYTES_PER_VALUE.get(name, 4)
        )
    if size > MAX_BYTES:
        limit = f"{size / 1e9:.1f} GB, and a download at most {MAX_BYTES / 1e9:.0f} GB"
        raise BitternError(f"this would be about {limit}; filter it, or use `bittern export`")
    if 2 * size > shutil.disk_usage(here.store.data).free - here.settings.reserve_mb * 1e6:
        raise BitternError("the base's disk has too little room to write this export")
    return choice, size


def _zipped(out: Path) -> Path:
    """With its provenance, which lies beside a file and inside a folder."""
    files, path = sorted(out.parent.rglob("*")), out.with_suffix(".zip")
    method = (
        zipfile.ZIP_DEFLATED if out.suffix in (".csv", ".txt", ".raven") else zipfile.ZIP_STORED
    )
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
        for file in files:
            archive.write(file, file.relative_to(out.parent))
    return path
