"""The 75% cap: how many cores are ours, and keeping to them."""

import math
import os
from collections.abc import Callable
from pathlib import Path

SHARE = 0.75
INHERITED = "BITTERN_THREADS"  # so that a child does not take 75% of its parent's 75%
LIBRARY_THREADS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")


_with_spare: set[int] = set()  # the cores before `confine`, if it left half of one under the cap


def usable_cores(root: Path = Path("/")) -> float:
    """The cores that affinity and cgroup quotas leave this process."""
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    return min([len(os.sched_getaffinity(0)), *_quotas(root)])


def _quotas(root: Path) -> list[float]:
    quotas = []
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        for ancestor in (Path(group), *Path(group).parents):
            folder = root / "sys/fs/cgroup" / controllers / ancestor.relative_to("/")
            if (folder / names[0]).exists():
                quota, period = " ".join((folder / name).read_text() for name in names).split()
                if quota not in ("max", "-1"):
                    quotas.append(int(quota) / int(period))
    return quotas


def thread_budget(root: Path = Path("/")) -> int:
    return int(os.environ.get(INHERITED, 0)) or max(1, math.floor(SHARE * usable_cores(root)))


def confine(threads: int | None = None) -> int:
    """Holds this process and all it starts to `threads` cores. Call it before importing NumPy.

    Counting threads is not enough, since decoding, the link and the companion add to inference.
    An affinity mask bounds them all.
    """
    threads = threads or thread_budget()
    os.environ[INHERITED] = os.environ["NUMBA_NUM_THREADS"] = str(threads)
    os.environ.update(dict.fromkeys(LIBRARY_THREADS, "1"))
    if hasattr(os, "sched_setaffinity"):
        if SHARE * usable_cores() - threads >= 0.5:
            _with_spare.update(os.sched_getaffinity(0))
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0), key=_preference())[:threads])
    return threads


def allow_spare_core(pid: int) -> None:
    """For a capture process, which is light and must not queue behind inference."""
    if _with_spare:
        os.sched_setaffinity(pid, _with_spare)


def _preference() -> Callable[[int], tuple[int, bool]]:
    """Fast cores first, then the one the kernel found idle for us, so that commands spread out."""
    current = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[36])

    def rank(core: int) -> tuple[int, bool]:
        capacity = Path(f"/sys/devices/system/cpu/cpu{core}/cpu_capacity")
        return -int(capacity.read_text()) if capacity.exists() else 0, core != current

    return rank
