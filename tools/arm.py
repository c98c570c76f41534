"""Runs the gateway's encoders and codecs on real aarch64 wheels under qemu, and checks them on x86.

Needs Debian or Ubuntu with qemu-user-static. Emulation proves correctness only: its timings mean
nothing.
"""

import json
import os
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import bittern
from bittern.encoders.gate import GATE, cosines
from tools import arm_side, harness, standins

ROOT = Path(__file__).resolve().parent.parent
RIG = standins.CACHE / "arm"
SYSTEM = "python3", "libstdc++6", "libgomp1"
A72 = "fp asimd evtstrm crc32 cpuid"
CPUS = {
    "cortex-a72": ("0xd08", A72),
    "cortex-a76": (
        "0xd0b",
        f"{A72} aes pmull sha1 sha2 atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp",
    ),
}
LEAST = {"fp32": 0.9999, "fp16": GATE.least, "int8": GATE.least}


def build_rig():
    """Unpacks arm64 packages with apt's state kept here, so the system is left alone."""
    for folder in ("lists/partial", "archives/partial", "root"):
        (RIG / folder).mkdir(parents=True, exist_ok=True)
    (RIG / "status").touch()
    options = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Dir::State::lists": RIG / "lists",
        "Dir::State::status": RIG / "status",
        "Dir::Cache": RIG,
    }
    apt = ["apt-get", "-qq", *(f"--option={key}={value}" for key, value in options.items())]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run(
        [*apt, "install", "--download-only", "--no-install-recommends", *SYSTEM], check=True
    )
    for package in (RIG / "archives").glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, RIG / "root"], check=True)
    python = (RIG / "root/usr/bin/python3").readlink().name.removeprefix("python")
    platforms = [f"--platform=manylinux_2_{minor}_aarch64" for minor in range(17, 37)]
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:", "--upgrade"]
    where = (
        "--target",
        RIG / "wheels",
        "--python-version",
        python,
        "--platform=manylinux2014_aarch64",
    )
    subprocess.run(
        [*pip, *where, *platforms, "--constraint", ROOT / "constraints.txt", *needed], check=True
    )
    (RIG / "ready").touch()


def cpuinfo(cpu):
    """Both runtimes read this to choose their kernels, and crash on an x86 one."""
    part, features = CPUS[cpu]
    core = f"Features\t: {features}\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
    core += f"CPU variant\t: 0x0\nCPU part\t: {part}\nCPU revision\t: 3\n\n"
    return "".join(f"processor\t: {n}\n{core}" for n in range(os.cpu_count()))


def emulated(cpu, scratch):
    root = scratch / cpu
    (root / "proc").mkdir(parents=True)
    for entry in (RIG / "root").iterdir():
        if not (root / entry.name).exists():
            (root / entry.name).symlink_to(entry)
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    (root / "proc/cpuinfo").write_text(cpuinfo(cpu))
    paths = {"PYTHONPATH": f"{ROOT}/daemon:{RIG}/wheels", "PYTHONHOME": str(root / "usr")}
    command = (
        "qemu-aarch64-static",
        "-cpu",
        cpu,
        "-L",
        root,
        root / "usr/bin/python3",
        "-P",
        arm_side.__file__,
    )
    subprocess.run(
        [*command, scratch, root / "out.npz"],
        check=True,
        env=os.environ | paths | {"OPENBLAS_NUM_THREADS": "1"},
    )
    return np.load(root / "out.npz")


def main(scratch):
    harness.write_recording(scratch / "a.flac", 15, 44_100)
    encoders = ("perch", "aves", "birdnet")
    folders = [
        str(bittern.load_encoder(e, model=standins.model_file(e)).prepared.folder) for e in encoders
    ]
    (scratch / "builds.json").write_text(json.dumps(folders))
    here, rows = arm_side.results(scratch), []
    with ThreadPoolExecutor(len(CPUS)) as pool:
        for cpu, there in zip(
            CPUS, pool.map(lambda cpu: emulated(cpu, scratch), CPUS), strict=True
        ):
            assert there["machine"] == "aarch64"
            for name in ("wire", "head"):
                assert there[name] == here[name], f"{name} differs on {cpu}"
            for name in (name for name in there if " " in name):
                encoder, variant, precision = name.split()
                exact = next(here[n] for n in here if n.startswith(encoder) and n.endswith("fp32"))
                cosine = cosines(there[name], exact).min()
                rows.append(
                    [
                        cpu,
                        encoder,
                        variant,
                        f"{cosine:.5f}",
                        "ok" if cosine >= LEAST[precision] else "FAILED",
                    ]
                )
    print(harness.markdown(["CPU", "Encoder", "Variant", "Cosine to fp32 on x86", ""], rows))
    return any(row[-1] != "ok" for row in rows)


if __name__ == "__main__":
    if not (RIG / "ready").exists():
        build_rig()
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder)))
