"""Fetch a published file once: resumable, and checked against its hash."""

import hashlib
import http.client
import logging
import os
import shutil
import urllib.error
import urllib.request
import zipfile
from http import HTTPStatus
from pathlib import Path

from platformdirs import user_cache_path
from tqdm import tqdm

from bittern.disk import locked, replacing, write_whole
from bittern.encoders.manifest import Source
from bittern.errors import MissingModelError

log = logging.getLogger(__name__)


def model_folder() -> Path:
    return Path(os.environ.get("BITTERN_MODELS") or user_cache_path("bittern"))


def sha256(path: Path) -> str:
    """Remembered until the file changes, because hashing Perch takes a Pi several seconds."""
    stat = path.stat()
    identity = repr((path.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    memo = model_folder() / "hashes" / hashlib.sha256(identity.encode()).hexdigest()
    if not memo.exists():
        with path.open("rb") as file:
            write_whole(memo, hashlib.file_digest(file, "sha256").hexdigest().encode())
    return memo.read_text()


def download_path(source: Source) -> Path:
    name = source.member or source.url.rpartition("/")[2]
    address = hashlib.sha256(source.url.encode()).hexdigest()[:8]
    return model_folder() / "downloads" / f"{address}-{name}"


def download(source: Source, option: str = "--model") -> Path:
    """The local copy of `source`. `option` is the flag that takes a copy made by hand."""
    path = download_path(source)
    partial = path.with_name(path.name + ".part")
    with locked(path.with_name(path.name + ".lock")):
        if path.exists():
            return path
        try:
            _resume(source.url, partial)
        except (OSError, http.client.HTTPException) as error:
            raise MissingModelError(
                f"cannot download {source.url} ({error}). Run the command again to resume, or "
                f"fetch the file on another machine and pass it with {option} FILE."
            ) from error
        try:
            if source.member:
                _unpack(partial, source.member)
            if source.sha256 and sha256(partial) != source.sha256:
                raise ValueError(f"its sha256 is not {source.sha256}")
        except (ValueError, zipfile.BadZipFile) as error:
            partial.unlink()
            raise MissingModelError(
                f"discarded the download of {source.url}: {error}. Try again, or fetch the file "
                f"by hand and pass it with {option} FILE."
            ) from error
        return partial.rename(path)


def _resume(url: str, partial: Path) -> None:
    have = partial.stat().st_size if partial.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    try:
        response = urllib.request.urlopen(request, timeout=60)
    except urllib.error.HTTPError as error:
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # all of it had arrived
        raise
    log.info("downloading %s", url)
    have = have if response.status == HTTPStatus.PARTIAL_CONTENT else 0
    total = response.length and have + response.length
    with (
        response,
        partial.open("ab" if have else "wb") as file,
        tqdm(total=total, initial=have, unit="B", unit_scale=True, disable=None) as bar,
    ):
        while chunk := response.read1(1 << 20):
            bar.update(file.write(chunk))
        if total and file.tell() < total:
            raise OSError(f"the connection ended after {file.tell():,} of {total:,} bytes")


def _unpack(archive: Path, member: str) -> None:
    with replacing(archive) as unpacked, zipfile.ZipFile(archive) as files:
        found = [name for name in files.namelist() if Path(name).name == member]
        if not found:
            raise ValueError(f"it holds no {member}")
        with files.open(found[0]) as packed, unpacked.open("wb") as file:
            shutil.copyfileobj(packed, file)
