"""Measuring variants on this CPU: fidelity, speed and memory, each in a process of its own."""

import hashlib
import logging
import platform
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from bittern.disk import write_whole
from bittern.encoders.builds import Build, gate_sets
from bittern.encoders.gate import GATE, Fidelity, fidelity
from bittern.encoders.isolated import IsolatedError, isolated
from bittern.encoders.manifest import Precision
from bittern.encoders.variants import Variant, open_variant, run_in_batches
from bittern.errors import BitternError
from bittern.process import peak_megabytes

log = logging.getLogger(__name__)

NEAR_TIE = 1.05
BATCHES = (1, 4, 8)
WINDOWS_TIMED = 8


class Trial(Struct, frozen=True):
    variant: Variant
    file_megabytes: float
    fidelity: Fidelity | None = None  # the worse of the probes and the user's audio
    cpu_seconds: float = 0.0  # for one window
    megabytes: float = 0.0
    rejection: str = ""


class Layout(Struct, frozen=True):
    """One way to spend the thread budget."""

    workers: int
    threads: int  # inside each worker
    batch: int
    cpu_seconds: float  # for one window
    windows_per_second: float


def cpu_description() -> dict[str, str]:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    fields = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    wanted = ("model name", "cpu family", "model", "flags", "CPU part", "Features")
    return {"machine": platform.machine()} | {key: fields.get(key, "") for key in wanted}


def _machine_key() -> str:
    versions = [version(name) for name in ("onnxruntime", "ai-edge-litert", "numpy", "scipy")]
    return hashlib.sha256(repr((cpu_description(), versions)).encode()).hexdigest()[:16]


def usable_variants(build: Build) -> list[Variant]:
    has_fp16 = "asimdhp" in cpu_description()["Features"].split()
    return [v for v in build.variants if has_fp16 or v.runtime != "litert-fp16"]


def trials(folder: Path, build: Build) -> list[Trial]:
    """Measured once for each CPU and set of library versions."""
    path = folder / f"trials-{_machine_key()}.json"
    if not path.exists():
        measured = [trial(folder, build, variant) for variant in usable_variants(build)]
        if all(each.rejection for each in measured):
            return measured  # perhaps memory was short, so the next start tries again
        write_whole(path, msgspec.json.encode(measured))
    return msgspec.json.decode(path.read_bytes(), type=list[Trial])


def trial(folder: Path, build: Build, variant: Variant) -> Trial:
    log.info("checking and timing %s", variant.name)
    size = (folder / variant.file).stat().st_size / 1e6
    try:
        measured, seconds, megabytes = isolated(_measure, folder, build, variant)
    except IsolatedError as error:
        return Trial(variant, size, rejection=str(error))
    rejection = f"cosine {measured} is below the gate ({GATE})" if measured.shortfall > 1 else ""
    return Trial(variant, size, measured, seconds, megabytes, rejection)


def _measure(folder: Path, build: Build, variant: Variant) -> tuple[Fidelity, float, float]:
    run = open_variant(folder, variant)
    run(np.zeros((1, build.manifest.samples), np.float32))
    megabytes, seconds, results = peak_megabytes(), [], []
    for windows, reference in gate_sets(folder, build.manifest):
        vectors = np.empty_like(reference)
        for row, window in enumerate(windows):
            began = time.process_time()
            vectors[row] = run(window[None])[0][0]
            seconds.append(time.process_time() - began)
        if not np.isfinite(vectors).all():
            raise BitternError("it gives NaN or infinite values")
        results.append((vectors, reference))
    # A few windows from one site lie close together, so all are centred on the probes' mean.
    centre = results[0][1].mean(axis=0)
    worst = max((fidelity(*pair, centre) for pair in results), key=lambda each: each.shortfall)
    return worst, float(np.median(seconds)), megabytes


def choose(measured: list[Trial], precision: Precision) -> Trial:
    """The fastest that passes the gate; of near ties, the smallest."""
    offered = [t for t in measured if precision in ("auto", t.variant.precision)]
    if not offered:
        others = " or ".join(sorted({t.variant.precision for t in measured}))
        raise BitternError(
            f"there is no {precision} variant for this CPU; set --precision to auto or {others}"
        )
    passed = [t for t in offered if not t.rejection]
    if not passed:
        reasons = "; ".join(f"{t.variant.name}: {t.rejection}" for t in offered)
        verdict = (
            "no variant works" if precision == "auto" else f"--precision {precision} is refused"
        )
        raise BitternError(f"{verdict}. {reasons}")
    fastest = min(t.cpu_seconds for t in passed)
    tied = [t for t in passed if t.cpu_seconds <= fastest * NEAR_TIE]
    return min(tied, key=lambda t: t.file_megabytes)


def layouts(
    folder: Path, build: Build, variant: Variant, budget: int, *, measure: bool
) -> list[Layout]:
    """Batch sizes and splits of `budget` threads as `models prepare` timed them, if it has."""
    path = folder / f"layouts-{_machine_key()}-{variant.name}-{budget}.json"
    if measure and not path.exists():
        shapes = [(budget, 1, batch) for batch in (BATCHES if variant.batches else (1,))]
        splits = sorted({n for n in (2, 4, budget) if n > 1 and budget % n == 0})
        shapes += [(budget // threads, threads, 1) for threads in splits]
        timed = []
        for shape in shapes:
            try:
                timed.append(isolated(_time_layout, folder, build, variant, *shape))
            except IsolatedError as error:
                log.warning("%d workers of %d threads fail on batches of %d: %s", *shape, error)
        write_whole(path, msgspec.json.encode(timed))
    return msgspec.json.decode(path.read_bytes(), type=list[Layout]) if path.exists() else []


def best_layout(timed: list[Layout]) -> Layout:
    """The least CPU for a window, as that is the battery; of near ties, the simplest."""
    least = min(layout.cpu_seconds for layout in timed)
    return next(layout for layout in timed if layout.cpu_seconds <= least * NEAR_TIE)


def _time_layout(
    folder: Path, build: Build, variant: Variant, workers: int, threads: int, batch: int
) -> Layout:
    run = open_variant(folder, variant, threads, batch)
    windows = gate_sets(folder, build.manifest)[0][0][-WINDOWS_TIMED:]
    with ThreadPoolExecutor(workers) as pool:
        for _ in ("warm", "timed"):
            cpu, wall = time.process_time(), time.perf_counter()
            list(pool.map(lambda _: run_in_batches(run, windows, batch), range(workers)))
    count = workers * len(windows)
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    return Layout(workers, threads, batch, cpu / count, count / wall)
