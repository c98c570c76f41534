"""A build as one small file, for a gateway that can neither download nor prepare the model."""

import os
import shutil
import zipfile
import zlib
from pathlib import Path

import msgspec

from bittern.disk import locked, replacing, write_whole
from bittern.encoders.builds import INDEX, REFERENCE, VERSION, Build, build_folder, read_build
from bittern.encoders.manifest import Manifest, Precision
from bittern.encoders.trials import Trial, choose
from bittern.encoders.variants import MEL_FILE
from bittern.errors import BitternError

LARGE_MEGABYTES = 200  # more than a 1 GB gateway should load
MAX_UNPACKED_BYTES = 4 * 10**9


def write_bundle(
    folder: Path,
    build: Build,
    measured: list[Trial],
    precision: Precision,
    out: Path,
    *,
    species: bool,
) -> None:
    """Holds every variant that might win on another CPU, and none of the user's audio."""
    chosen = choose(measured, precision).variant
    variants = [
        variant
        for variant in build.variants
        if variant == chosen
        or (
            precision in ("auto", variant.precision)
            and not variant.fallback
            and (folder / variant.file).stat().st_size < LARGE_MEGABYTES * 1e6
        )
    ]
    names = {REFERENCE, MEL_FILE, *(variant.file for variant in variants)}
    names |= {path.name for path in folder.glob("species-*") if species}
    with replacing(out) as temporary, zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(INDEX, msgspec.json.encode(msgspec.structs.replace(build, variants=variants)))
        for name in sorted(names):
            if (folder / name).exists():
                file.write(folder / name, name)


def is_bundle(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as file:
        return INDEX in file.namelist()


def install_bundle(path: Path, manifest: Manifest) -> str:
    """Unpacks a bundle unless its variants are already here, and gives its weights' hash."""
    try:
        with zipfile.ZipFile(path) as file:
            build = _checked(file, manifest)
            folder = build_folder(manifest, build.weights)
            with locked(folder.with_suffix(".lock")):
                here = read_build(folder)
                if here is None or not set(build.variants) <= set(here.variants):
                    shutil.rmtree(folder, ignore_errors=True)
                if missing := [
                    n for n in file.namelist() if n != INDEX and not (folder / n).exists()
                ]:
                    file.extractall(folder, missing)
                    os.sync()
                if not (folder / INDEX).exists():
                    write_whole(folder / INDEX, file.read(INDEX))
    except (zipfile.BadZipFile, zlib.error, msgspec.MsgspecError) as error:
        raise BitternError(f"the bundle {path} is damaged ({error}); copy it again") from error
    return build.weights


def _checked(file: zipfile.ZipFile, manifest: Manifest) -> Build:
    if sum(member.file_size for member in file.infolist()) > MAX_UNPACKED_BYTES:
        raise zipfile.BadZipFile("it unpacks to more than 4 GB")
    if (found := msgspec.json.decode(file.read(INDEX), type=dict).get("version")) != VERSION:
        raise BitternError(
            f"{file.filename} is a bundle of format {found}, and this release reads format "
            f"{VERSION}; make it again with the release that the gateway runs"
        )
    build = msgspec.json.decode(file.read(INDEX), type=Build)
    if build_folder(build.manifest, "") != build_folder(manifest, ""):
        raise BitternError(
            f"{file.filename} is for --encoder {build.manifest.name} with "
            f"{build.manifest.preprocessing} preprocessing"
        )
    return build
