"""Real processes and generated recordings, for tests, benchmarks and fault runs."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import soundfile

from bittern.audio.generated import soundscape
from bittern.audio.resample import resample
from bittern.base.store import Store, store_path
from bittern.cores import LIBRARY_THREADS
from bittern.disk import locked
from bittern.encoders.gate import cosines
from bittern.encoders.trials import cpu_description
from bittern.rows import Rows
from tools.standins import CACHE

BITTERN = [sys.executable, "-m", "bittern"]
LEAST_COSINE = 0.9995  # after the wire


def bittern(*words, ok=True, **options):
    done = subprocess.run([*BITTERN, *map(str, words)], capture_output=True, text=True, **options)
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def status(data):
    return json.loads(bittern("status", "--data", data, "--json").stdout)


class Process(subprocess.Popen):
    """Killed on leaving its `with` block, and its output kept."""

    def __init__(self, command, **options):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        defaults = {"stdin": subprocess.DEVNULL, "stdout": self._log, "stderr": self._log}
        super().__init__(list(map(str, command)), **defaults | options)

    def __exit__(self, *_):
        self.kill()
        self.wait()

    @property
    def log(self):
        return os.pread(self._log.fileno(), 1 << 24, 0).decode(errors="replace")

    def said(self, words, timeout=120):
        wait_until(lambda: words in self.log or self.poll() is not None, timeout)
        assert words in self.log, self.log
        return self

    def stop(self):
        self.terminate()
        assert self.wait(timeout=60) == 0, self.log
        assert "Traceback" not in self.log, self.log


def daemon(*words, **options):
    return Process([*BITTERN, *words], **options)


def wait_until(condition, timeout=60.0, pause=0.05):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {condition}")
        time.sleep(pause)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def free_endpoint():
    return f"tcp://127.0.0.1:{free_port()}"


def get(port, path, **headers):
    """The status and the body; status 0 if nothing listens yet."""
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers)
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except (urllib.error.URLError, ConnectionError):
        return 0, ""


def sound(seconds, rate=16_000, seed=0):
    whole = soundscape(int(np.ceil(seconds)), 0.7, np.random.RandomState(seed))
    return resample(whole.astype(np.float32), 32_000, rate)[: round(seconds * rate)]


def write_recording(path, seconds, rate=16_000, seed=0):
    """A minute is made and then repeated at changing levels, so any length is cheap."""
    path.parent.mkdir(parents=True, exist_ok=True)
    minute, total = sound(min(seconds, 60), rate, seed), round(seconds * rate)
    with soundfile.SoundFile(path, "w", rate, 1) as file:
        for number, first in enumerate(range(0, total, len(minute))):
            file.write(np.roll(minute, 7919 * number)[: total - first] * (1 - number % 7 / 10))
    return path


def stored_count(data):
    if not store_path(Path(data)).exists():
        return 0
    with Store(data) as store:
        return sum(store.spaces().values())


def by_window(chunks):
    """Vectors and times by (file name, offset); it fails on a window that is there twice."""
    found = {}
    for rows in chunks:
        for offset, vector, utc in zip(rows.offset, rows.vectors, rows.time, strict=True):
            key = rows.aru.rpartition("/")[2], Path(rows.path).name, round(float(offset), 5)
            assert key not in found, f"{key} is there twice"
            found[key] = vector, utc
    return found


def assert_same_windows(got, expected):
    """Gives the least cosine."""
    got, expected = by_window(got), by_window(expected)
    assert expected
    assert sorted(got) == sorted(expected)
    vectors, times = (
        [np.array([each[key][column] for key in expected]) for each in (got, expected)]
        for column in (0, 1)
    )
    np.testing.assert_allclose(*times, atol=1e-3, rtol=0)
    least = cosines(*vectors).min()
    assert least >= LEAST_COSINE, least
    return least


def npz_rows(path):
    with np.load(path) as file:
        columns = [file[name] for name in ("aru", "path", "vectors", "time", "offset", "activity")]
    return [
        Rows(str(aru), str(name), *(np.array([x]) for x in rest))
        for aru, name, *rest in zip(*columns, strict=True)
    ]


def measured(command, core=None):
    """CPU-seconds and peak megabytes of a whole command, start-up included."""
    pinned = [] if core is None else ["taskset", "--cpu-list", core]
    single = os.environ | dict.fromkeys(LIBRARY_THREADS, "1")
    with tempfile.NamedTemporaryFile("r") as report:
        # GNU time is a small parent; a child of ours would inherit our own peak.
        timed = ["time", "--format", "%U %S %M", "--output", report.name]
        with Process([*timed, *pinned, *command], env=single) as process:
            assert process.wait() == 0, process.log
        user, system, kilobytes = map(float, report.read().split())
    return user + system, kilobytes * 1024 / 1e6


def cpu_name():
    described = cpu_description()
    return "{model name} (family {cpu family}, model {model})".format_map(described)


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def python_with(name, *installs):
    """The interpreter of an environment for a peer, whose pins would clash with ours."""
    folder = CACHE / "peers" / name
    with locked(folder.with_suffix(".lock")):
        if not (folder / "ready").exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            for packages in installs:
                pip = folder / "bin/pip", "install", "--quiet", "--no-warn-conflicts"
                subprocess.run([*pip, *packages], check=True)
            (folder / "ready").touch()
    return folder / "bin/python"
