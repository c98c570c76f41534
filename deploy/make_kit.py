#!/usr/bin/env python3
"""Makes a folder from which install.sh needs no network, for a machine of any architecture."""

import argparse
import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

DEPLOY = Path(__file__).resolve().parent
PINNED = "--constraint", DEPLOY.parent / "constraints.txt"
CARRIED = "install.sh", "bittern-service", "bittern@.service", "bittern.toml"
GLIBC_MINORS = range(17, 37)  # up to that of Debian 12, the oldest system supported


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("out", type=Path, metavar="DIR", help="a new folder")
    add("--arch", choices=("aarch64", "x86_64"), default="aarch64", help="default: %(default)s")
    add("--python", default="3.11", metavar="3.N", help="the target's (default: %(default)s)")
    add("--role", choices=("gateway", "base"), default="gateway", help="a base's kit serves both")
    add("--encoder", default="perch", metavar="NAME", help="logmel makes a kit with no model")
    add("--model", type=Path, metavar="FILE", help="a local copy, a bundle or your own weights")
    add("--precision", default="auto", help="int8 makes the kit smaller")
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f"{args.out} exists already")
    if not all(map(str.isdecimal, args.python.partition(".")[::2])):
        parser.error("--python takes two numbers, such as 3.12")
    if (args.role, args.arch) == ("base", "aarch64"):
        parser.error("hdbscan has no aarch64 wheel, so install such a base with the internet")
    return args


def run(purpose, *command):
    print(f"{purpose}...", flush=True)
    if subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
        sys.exit(f"make_kit.py: {purpose} failed")


def fill(kit, venv, args):
    run("making an environment", sys.executable, "-m", "venv", venv)
    pip, wheels = (venv / "bin/pip", "--quiet"), kit / "wheels"
    run("building Bittern", *pip, "wheel", "--no-deps", "--wheel-dir", wheels, DEPLOY.parent)
    (wheel,) = wheels.iterdir()

    platforms = "manylinux2014", *(f"manylinux_2_{minor}" for minor in GLIBC_MINORS)
    target = f"--python-version={args.python}", *(f"--platform={p}_{args.arch}" for p in platforms)
    wanted = f"{wheel}[base]" if args.role == "base" else wheel, "pip"
    download = "download", "--only-binary=:all:", "--dest", wheels, *target, *PINNED, *wanted
    run(f"fetching wheels for {args.arch} and Python {args.python}", *pip, *download)

    if args.encoder != "logmel":
        # The kit's own release makes the bundle, so that their formats agree.
        run("installing Bittern to prepare the model", *pip, "install", *PINNED, wheel)
        options = ["--precision", args.precision, "--out", kit / "model.bittern"]
        options += ["--model", args.model] if args.model else []
        bundle = venv / "bin/bittern", "models", "bundle", args.encoder, *options
        run(f"preparing {args.encoder}", *bundle)

    for name in CARRIED:
        shutil.copy(DEPLOY / name, kit)
    (kit / "target").write_text(f"{args.arch} {args.python} {args.role} {args.encoder}\n")


def files_in(kit):
    return sorted(path for path in kit.rglob("*") if path.is_file())


def write_checksums(kit):
    lines = [
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(kit)}\n"
        for path in files_in(kit)
    ]
    (kit / "SHA256SUMS").write_text("".join(lines))


def main():
    args = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        kit = Path(scratch, "kit")
        fill(kit, Path(scratch, "venv"), args)
        write_checksums(kit)
        shutil.move(kit, args.out, shutil.copyfile)  # a stick's file system may refuse modes
    megabytes = sum(path.stat().st_size for path in files_in(args.out)) / 1e6
    print(f"wrote {args.out} ({megabytes:.0f} MB). Copy it to the {args.role}, and there run:")
    print(f"  sudo sh {args.out.name}/install.sh {args.role}")


if __name__ == "__main__":
    main()
