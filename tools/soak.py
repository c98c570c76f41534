"""Long runs of a gateway, a base, its companion and its dashboard, through outages.

    python -m tools.soak [files] [live] [--days 7] [--hop 2.5] [--minutes 60]

`files` drops in four recorders' days of audio as fast as logmel takes them. `live` then runs four
streams through the Perch stand-in in real time. It fails if memory or file descriptors grow, or
a second goes missing. It needs root, for the loop device that counts what the gateway writes.
"""

import argparse
import math
import os
import signal
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

import numpy as np
import psutil
import soundfile

from bittern.analysis.companion.results import summary
from bittern.audio.generated import FIRST_NIGHT, RECORDERS
from bittern.base.effort import ANALYSED, effort
from bittern.base.store import Store
from bittern.base.tracks import Selection
from bittern.gateway.outbox import Outbox, outbox_path
from bittern.records import GapReason
from bittern.timeline import DAY, HOUR
from tools import harness, standins
from tools.live_rigs import Streams
from tools.proxy import Proxy

FILE_RATE, LIVE_RATE = 16_000, 48_000
ROLES = ("gateway", "base", "analyse", "dashboard")
PAGES = ("fleet", "coverage", "clusters", "map", "search?window=1")
LOOK_SECONDS = 5
MOST_GROWTH, MORE_MEGABYTES, MORE_DESCRIPTORS = 1.05, 5, 4
MOST_UNACCOUNTED = 1.0  # seconds of a live source's run; its clock is good to about 0.2 s
# Each from one share of the run to another. Kills come early, so that a leak has time to show.
OUTAGES = (
    ("base killed", 0.03, 0.06),
    ("gateway killed", 0.08, 0.08),
    ("link down", 0.15, 0.30),
    ("link half-open", 0.36, 0.36),
    ("source down", 0.40, 0.45),
    ("base frozen", 0.52, 0.57),
    ("link down", 0.65, 0.72),
    ("source down", 0.68, 0.76),
    ("link half-open", 0.84, 0.84),
)


class Card(ExitStack):
    """An ext4 disk for the gateway alone, so that the file system's own writes are counted."""

    def __init__(self, folder):
        super().__init__()
        self.folder, image = folder, folder.with_suffix(".img")
        folder.mkdir()
        at_once = "-E", "lazy_itable_init=0,lazy_journal_init=0"
        subprocess.run(["mkfs.ext4", "-q", *at_once, image, "4G"], check=True, capture_output=True)
        subprocess.run(["mount", "-o", "loop,noatime", image, folder], check=True)
        self.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
        self._before = 0
        self._before = self.written()

    def written(self):
        subprocess.run(["sync", "--file-system", self.folder], check=True)
        device = self.folder.stat().st_dev
        counters = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat").read_text()
        return 512 * int(counters.split()[6]) - self._before


class Site(ExitStack):
    """The daemons, the link between them, and what has been seen of them."""

    def __init__(self, root, sources, model=(), streams=None):
        super().__init__()
        self.base_data, self._streams = root / "base", streams
        self.card = self.enter_context(Card(root / "gateway"))
        port, self._http = harness.free_port(), harness.free_port()
        self._proxy = self.enter_context(Proxy(port, bytes_per_second=10_000_000))
        harness.bittern("enrol", "ridge", "--data", self.base_data, "--out", root / "key")
        self._sending = (
            *("--data", self.card.folder, "--base", self._proxy.endpoint, "--key", root / "key"),
            *("--link-timeout", 10, "--timezone", "UTC", *model),
        )
        self._commands = {
            # The outbox and the archive are small, so that both are evicted from all the while.
            "gateway": (*self._sending, *sources, "--outbox-mb", 50, "--archive-mb", 200),
            "base": (
                *("--data", self.base_data, "--listen", f"tcp://127.0.0.1:{port}"),
                *("--http", self._http, "--analyse-every", 120),
            ),
        }
        self._daemons, self._outages, self._next_look = {}, {}, 0
        self._seen, self._logs = defaultdict(list), []
        self._start("base", "the dashboard is at")
        self._start("gateway", "ready")

    def _start(self, role, ready):
        process = self.enter_context(harness.daemon(role, *self._commands[role]))
        self._daemons[role] = process.said(ready)
        self._logs.append(process)

    def advance(self, progress):
        """Begins and ends the outages that are due, and looks at the daemons now and then."""
        for outage in OUTAGES:
            kind, begins, ends = outage
            if progress >= begins and outage not in self._outages:
                self._outages[outage] = self.enter_context(ExitStack())
                self._outages[outage].enter_context(self._failing(kind))
            if progress >= ends:
                self._outages[outage].close()
        away = any(a <= progress < b for kind, a, b in OUTAGES if kind.startswith("base"))
        if time.monotonic() >= self._next_look and not away:
            self._next_look = time.monotonic() + LOOK_SECONDS
            self._look(progress)

    @contextmanager
    def _failing(self, kind):
        match kind:
            case "base killed":
                self._daemons["base"].kill()
                yield
                self._start("base", "the dashboard is at")
            case "gateway killed" if not self._streams:  # nothing can account for a time unseen
                self._daemons["gateway"].kill()
                yield
                self._start("gateway", "ready")
            case "base frozen":
                self._daemons["base"].send_signal(signal.SIGSTOP)
                yield
                self._daemons["base"].send_signal(signal.SIGCONT)
            case "link down":
                self._proxy.down, self._proxy.order = True, "cut"
                yield
                self._proxy.down = False
            case "link half-open":
                self._proxy.order = "half-open"
                yield
            case "source down" if self._streams:
                self._streams.down.update(list(RECORDERS)[:2])
                yield
                self._streams.down.clear()
            case _:
                yield

    def _look(self, progress):
        for daemon in self._daemons.values():
            assert daemon.poll() is None, daemon.log
        gateway, base = (psutil.Process(self._daemons[role].pid) for role in ROLES[:2])
        for process in gateway, base, *base.children():
            memory, role = process.memory_info(), process.cmdline()
            own = (memory.rss - memory.shared) / 1e6  # mapped files are the kernel's to drop
            self._seen[next(r for r in ROLES if r in role)].append(
                (progress, own, process.num_fds())
            )
        page = PAGES[len(self._seen["base"]) % len(PAGES)]
        answer = harness.get(self._http, f"/api/v1/{page}")
        assert answer[0] == 200 or progress < 0.1, answer  # at first there are no windows

    def finish(self, empty):
        """Delivers the rest, and gives each ARU's seconds by state."""
        self._daemons["gateway"].stop()
        harness.bittern("gateway", *self._sending, "--watch", empty, "--once", timeout=1800)
        stored = harness.stored_count(self.base_data)
        harness.wait_until(lambda: summary(self.base_data)[0]["now"]["windows"] == stored, 600, 1)
        self._daemons["base"].stop()
        for process in self._logs:
            assert "Traceback" not in process.log and "restarting" not in process.log, process.log
        seconds = defaultdict(Counter)
        with Store(self.base_data) as store:
            for hour in effort(store, Selection(store.space())):
                seconds[hour.aru].update(hour.seconds)
        (run,) = summary(self.base_data)
        print(f"{stored:,} windows; run {run['run']} of the companion had {run['events']:,} events")
        return seconds

    def check_flat(self):
        """The last quarter against the second, since the first is spent warming up."""
        rows, grown = [], []
        for role in ROLES:
            progress, megabytes, descriptors = np.array(self._seen[role]).T
            quarters = [np.minimum(progress * 4 // 1, 3) == n for n in range(4)]
            memory = [round(np.median(megabytes[quarter])) for quarter in quarters]
            files = [int(np.median(descriptors[quarter])) for quarter in quarters]
            rows.append([role, ", ".join(map(str, memory)), ", ".join(map(str, files))])
            leaks_memory = memory[3] > memory[1] * MOST_GROWTH + MORE_MEGABYTES
            grown += [role] * (leaks_memory or files[3] > files[1] + MORE_DESCRIPTORS)
        print(harness.markdown(["Process", "Median MB in each quarter", "Descriptors"], rows))
        assert not grown, f"grew: {grown}"


def files(root, args):
    cards, hours = root / "cards", round(args.days * 24)
    cards.mkdir()
    sounds = {aru: harness.sound(900, FILE_RATE, seed) for seed, aru in enumerate(RECORDERS)}
    random, began = np.random.default_rng(0), time.monotonic()

    def drop_in(aru, hour):
        sound = np.roll(sounds[aru], random.integers(len(sounds[aru])))
        samples = (sound * random.uniform(10_000, 30_000)).astype(np.int16)
        soundfile.write(root / "next.wav", np.tile(samples, 4), FILE_RATE)
        start = FIRST_NIGHT + timedelta(hours=hour)
        (root / "next.wav").rename(cards / f"{aru}_{start:%Y%m%d_%H%M%S}.wav")

    def is_down_to(count, progress):
        """A file is taken away once it is embedded, as a card would be."""
        site.advance(progress)
        with Outbox(outbox_path(site.card.folder)) as outbox:
            for path in cards.iterdir():
                if outbox.value("SELECT settings FROM files WHERE path = ?", bytes(path)):
                    path.unlink()
        return len(list(cards.iterdir())) <= count

    with Site(
        root, ("--watch", cards, "--settle", 0), ("--encoder", "logmel", "--hop", args.hop)
    ) as site:
        for hour in range(hours):
            for aru in RECORDERS:
                drop_in(aru, hour)
            harness.wait_until(lambda at=hour / hours: is_down_to(4, at), 600, 1)
        harness.wait_until(lambda: is_down_to(0, 1), 600, 1)
        minutes = (time.monotonic() - began) / 60
        print(f"{args.days:g} days of files from 4 ARUs, with logmel, in {minutes:.0f} minutes")
        seconds = site.finish(cards)
        print(f"{site.card.written() / 1e6 / args.days:,.0f} MB written for each day of audio")
        assert list(seconds.values()) == [{ANALYSED: hours * HOUR}] * len(RECORDERS), seconds
        assert harness.stored_count(site.base_data) == hours * len(RECORDERS) * (
            (HOUR - 5) / args.hop + 1
        )
        print("every second was analysed")
        site.check_flat()


def live(root, args):
    (empty := root / "empty").mkdir()
    model, length = ("--model", standins.perch_file()), args.minutes * 60
    harness.bittern("models", "prepare", "perch", *model)
    with (
        Streams(harness.sound(901, LIVE_RATE), LIVE_RATE) as streams,
        Site(root, list(map(streams.flag, RECORDERS)), model, streams) as site,
    ):
        began = time.time()
        while (ended := time.time()) < began + length:
            site.advance((ended - began) / length)
            time.sleep(0.5)
        print(f"{args.minutes:g} minutes of 4 live streams, with the Perch stand-in")
        seconds = site.finish(empty)
        archived = sum(path.stat().st_size for path in site.card.folder.rglob("*.flac"))
        daily = site.card.written() / 1e6 * DAY / length
        print(f"{daily:,.0f} MB written in a day at this rate; {archived / 1e6:.0f} MB archived")
        with Store(site.base_data) as store:
            spans = store.rows(
                "SELECT aru, min(start_utc), max(end_utc) FROM recordings GROUP BY 1"
            )
        assert len(spans) == len(RECORDERS)
        for aru, first, last in spans:
            known = {s: round(n, 1) for s, n in seconds[aru].items() if s in (ANALYSED, *GapReason)}
            missing = max(last, ended) - first - math.fsum(known.values())
            late = first - began
            print(f"{aru}: {known}; {missing:.1f} s unaccounted, from {late:.1f} s after the start")
            assert missing < MOST_UNACCOUNTED
        site.check_flat()


if __name__ == "__main__":
    soaks = {"files": files, "live": live}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("soaks", nargs="*", metavar="files|live")
    parser.add_argument("--days", type=float, default=7)
    parser.add_argument("--hop", type=float, default=2.5, choices=(2.5, 5), help="of the files")
    parser.add_argument("--minutes", type=float, default=60)
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the disk is unmounted
    for name in args.soaks or soaks:
        with tempfile.TemporaryDirectory(prefix="bittern-soak-") as scratch:
            soaks[name](Path(scratch), args)
