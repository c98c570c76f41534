"""Installs the committed code in each documented way, and runs it from outside the checkout.

    python -m tools.check_install [wheel] [git] [pythons] [service] [kit]

`service` needs root, debootstrap and systemd-nspawn. `kit` needs root, debootstrap,
qemu-user-static and Linux 6.7, and is slow, as it checks the stand-in model under emulation.
"""

import json
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from bittern.encoders.gate import GATE
from tools import harness, standins
from tools.arm import ROOT
from tools.roots import Root, run

PYTHONS = "3.11", "3.12", "3.13"
SETTINGS = "/etc/bittern/bittern.toml"
RELEASES = "opt/bittern-releases"
UNITS = "bittern@base bittern@gateway"
HOME = "/home/ranger"  # closed to the service's user, as a home usually is


def clone(folder):
    run("git", "clone", ROOT, folder)
    return folder


def make_kit(source, out, *options):
    run(sys.executable, source / "deploy/make_kit.py", out, *options)
    return out


def megabytes(*files):
    return f"{sum(file.stat().st_size for file in files) / 1e6:.0f} MB"


def check_pip(scratch, origin):
    programs, model = scratch / "venv/bin", ("--model", standins.model_file("perch"))
    harness.write_recording(scratch / "cards/a.wav", 300)
    run(sys.executable, "-m", "venv", programs.parent)
    run(programs / "pip", "install", origin)
    run(programs / "bittern", "embed", "cards", "--out", "a.npz", *model, cwd=scratch)
    run(programs / "pip", "install", f"bittern[base] @ {origin}")
    run(programs / "bittern", "run", "cards", "--once", "--data", "data", *model, cwd=scratch)
    windows = len(harness.npz_rows(scratch / "a.npz"))
    assert harness.stored_count(scratch / "data") == windows > 0
    assert (scratch / "data/base/analysis.sqlite").exists()
    print(f"from {origin}: `embed` and `run --once` each gave {windows} windows (stand-in)")


def check_wheel(scratch):
    source = clone(scratch / "source")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", scratch, source)
    shutil.rmtree(source)
    check_pip(scratch, next(scratch.glob("*.whl")).as_uri())


def check_git(scratch):
    check_pip(scratch, f"git+file://localhost{ROOT}")  # older pips want a host beside an extra


def check_pythons(scratch):
    source = clone(scratch / "source")
    for python in PYTHONS:
        kit = make_kit(source, scratch / python, "--python", python, "--encoder", "logmel")
        wheels = list(kit.glob("wheels/*"))
        print(f"aarch64 gateway, Python {python}: {len(wheels)} wheels, {megabytes(*wheels)}")


def check_kit(scratch):
    root = Root(scratch / "root", "arm64").bootstrap()
    model = "--model", standins.model_file("perch"), "--precision", "int8"
    kit = make_kit(clone(scratch / "source"), root.path / "root/kit", *model)
    said = root.sh(f"cd /root; {documented('kit/install.sh')}")
    assert "libportaudio2 is missing" in said and "ffmpeg is missing" in said, said
    harness.write_recording(root.path / "srv/a.wav", 10)
    root.sh("bittern-service embed /srv/a.wav --out /var/lib/bittern/a.npz")
    there = harness.npz_rows(root.path / "var/lib/bittern/a.npz")
    harness.bittern("embed", root.path / "srv/a.wav", "--out", scratch / "a.npz", *model)
    here = harness.npz_rows(scratch / "a.npz")
    least = min(harness.cosines(a.vectors, b.vectors)[0] for a, b in zip(here, there, strict=True))
    assert least >= GATE.least, least
    print(f"emulated, no network: {len(there)} windows, cosine to x86 {least:.4f} (stand-in)")
    wheels, bundle = megabytes(*kit.glob("wheels/*")), megabytes(kit / "model.bittern")
    print(f"download: wheels {wheels}, stand-in {bundle}")
    program, models = (
        root.megabytes(RELEASES),
        root.megabytes("var/lib/bittern/models"),
    )
    print(f"installed: program {program:.0f} MB, stand-in {models:.0f} MB")


def documented(words):
    """The manual's block of commands that has these words, for a base on loopback."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/deploying.md").read_text(), re.DOTALL)
    (block,) = (block for block in blocks if words in block)
    return block.replace("base.example.org", "127.0.0.1")


def typed(root, script, **options):
    return root.sh(f"cd {HOME}\n{script}", **options)


def stored(root):
    return json.loads(root.sh("bittern-service status --json"))["base"]["windows"]


def add_recording(root, name, seconds):
    before = stored(root)
    harness.write_recording(root.path / f"media/cards/{name}.wav", seconds, seed=len(name))
    harness.wait_until(lambda: stored(root) >= before + seconds / 2.5 - 1, 120, pause=1)


def unit_values(root, name):
    return root.sh(f"systemctl show --value --property {name} {UNITS}").split()


def dashboard(root, route, *options):
    return root.sh(shlex.join(["curl", "-sSf", *options, f"127.0.0.1:8577/api/v1/{route}"]))


def check_dashboard(root):
    harness.wait_until(lambda: json.loads(dashboard(root, "runs"))["runs"], 600, pause=5)
    (sound,) = json.loads(dashboard(root, "events?id=1"))["sounds"]
    span = json.dumps({key: sound[key] for key in ("recording", "channel", "offset", "seconds")})
    clip = f"clips/{json.loads(dashboard(root, 'clips', '--json', span))['id']}"
    harness.wait_until(lambda: json.loads(dashboard(root, clip))["state"] == "ready", pause=1)
    for route in (f"{clip}/spectrogram.png", "search?event=1", "exports/parquet"):
        dashboard(root, route, "--output", "/dev/null")


def follow_checklist(root):
    root.sh("systemctl start bittern@gateway", ok=False)  # it has no source yet
    lines = 'encoder = "logmel"', 'listen = "tcp://*:5577"', 'key = "/var/lib/bittern/gateway.key"'
    lines += 'watch = ["/media/cards"]', 'timezone = "UTC"', "analyse_every = 5"
    with (root.path / SETTINGS[1:]).open("a") as file:
        print(*lines, sep="\n", file=file)
    typed(root, documented("enrol ridge") + "mkdir /media/cards; mv /var/lib/bittern/ridge.key .")
    shutil.copy(standins.model_file("perch"), root.path / "srv/perch.onnx")  # for the download
    typed(root, "sudo bittern-service models prepare perch --model /srv/perch.onnx --default")
    typed(root, "".join(map(documented, ("gateway.key", "models prepare", "doctor"))))
    add_recording(root, "first", 900)
    for words in ("--help", "--version", "bakeoff --help", "models list"):
        typed(root, f"sudo bittern-service {words}")
    assert "unrecognized" not in typed(root, "sudo bittern-service bakeoff a b", ok=False)


def check_running(root):
    processes, fed = unit_values(root, "MainPID"), unit_values(root, "WatchdogTimestampMonotonic")
    check_dashboard(root)
    assert set(fed).isdisjoint(unit_values(root, "WatchdogTimestampMonotonic"))
    (root.path / "media/cards/broken.wav").write_text("not audio")
    harness.wait_until(lambda: "broken.wav" in typed(root, documented("journalctl")), pause=2)
    assert "nothing to listen to" in typed(root, documented("journalctl"))
    assert "ready:" not in root.sh("journalctl -u 'bittern@*' -p warning")
    log = root.sh("journalctl -u 'bittern@*'")
    assert not re.search("Read-only|Permission denied|ended with code", log), log
    assert unit_values(root, "MainPID") == processes

    typed(root, documented("bittern-service backup"))
    add_recording(root, "second", 30)
    whole = stored(root)
    typed(root, documented("restored"))
    harness.wait_until(lambda: stored(root) == whole, 180, pause=1)


def check_upgrades(root, source):
    def kept():
        return root.sh(f"cd /var/lib/bittern; cat {SETTINGS} *.key keys/*.json"), stored(root)

    def upgrade(name, module, addition, *options, ok):
        with (source / f"daemon/bittern/{module}.py").open("a") as file:
            file.write(addition)
        base = "--arch", "x86_64", "--role", "base", "--encoder", "logmel"
        make_kit(source, root.path / HOME[1:] / name, *base, *options)
        said = typed(root, f"sudo sh {name}/install.sh gateway", ok=ok)
        assert unit_values(root, "ActiveState") == ["active", "active"]
        assert len(list((root.path / RELEASES).iterdir())) == 1
        root.sh("/opt/bittern/bin/python -c 'from bittern import UPGRADED'")
        assert kept() == before
        return said

    before, processes = kept(), unit_values(root, "MainPID")
    upgrade("newer", "__init__", "UPGRADED = True\n", ok=True)
    assert set(processes).isdisjoint(unit_values(root, "MainPID"))
    assert "--python 3.11" in upgrade("foreign", "__init__", "", "--python", "3.12", ok=False)
    assert "did not start" in upgrade("unstartable", "gateway/daemon", "exit(3)\n", ok=False)
    add_recording(root, "the third", 30)


def check_service(scratch):
    root = Root(scratch / "root").bootstrap()
    root.sh(f"install -d -m 700 {HOME}")
    source = clone(root.path / HOME[1:] / "source")
    typed(root, f"cd source; {documented('deploy/install.sh').replace('sudo ', '')}", online=True)
    assert not root.sh(f"systemd-analyze verify {UNITS.replace(' ', '.service ')}.service")
    size = root.megabytes(RELEASES)
    print(f"installed as a base, then as a gateway: {size:.0f} MB; the units verify")
    with root.booted():
        follow_checklist(root)
        check_running(root)
        print(
            "under systemd: the checklist, watchdog, companion, dashboard, journal and restore work"
        )
        check_upgrades(root, source)
        print("upgrades keep data, keys and settings; failed ones leave the services running")
        root.sh(f"systemctl stop {UNITS}")
        assert unit_values(root, "Result") == ["success", "success"]


PARTS = {
    "wheel": check_wheel,
    "git": check_git,
    "pythons": check_pythons,
    "service": check_service,
    "kit": check_kit,
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(__doc__)
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](Path(folder))
