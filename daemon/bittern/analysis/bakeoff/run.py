"""The bake-off from end to end."""

import itertools
import logging
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import numpy as np
from tqdm import tqdm

from bittern.analysis.bakeoff.background import Context, find_contexts
from bittern.analysis.bakeoff.cache import Cache
from bittern.analysis.bakeoff.cells import NotApplicableError, new_cell, pool_cell
from bittern.analysis.bakeoff.cutting import Cutting
from bittern.analysis.bakeoff.dataset import Clip, load_clips
from bittern.analysis.bakeoff.embedding import Embedded, Embedder
from bittern.analysis.bakeoff.ranking import rank
from bittern.analysis.bakeoff.report import render
from bittern.analysis.bakeoff.results import Cell, ClipRow, EncoderRun, Results
from bittern.analysis.bakeoff.scoring import held_out_groups, score_cell
from bittern.analysis.bakeoff.settings import Settings
from bittern.analysis.bakeoff.species import SpeciesTask
from bittern.analysis.bakeoff.tape import Tapes
from bittern.analysis.bakeoff.tasks import run_tasks
from bittern.arrays import Floats
from bittern.disk import replacing, write_whole
from bittern.encoders.encoder import load_encoder
from bittern.encoders.manifest import load_manifest
from bittern.errors import BitternError
from bittern.text import printable

log = logging.getLogger(__name__)


def bake_off(settings: Settings) -> Results:
    """Writes `report.html`, `results.json` and `vectors.npz` into `settings.out`."""
    _refuse_early(settings)
    with Tapes() as tapes:
        clips, dropped = load_clips(settings, tapes)
        for reason, count in Counter(one.kind for one in dropped).items():
            log.warning("%d annotations dropped: %s", count, reason)
        sweep = _Sweep(settings, clips, tapes)
        encoders = [sweep.add(name, model) for name, model in settings.encoders.items()]
    rank(sweep.cells, settings.protocol)
    results = Results(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        protocol=settings.protocol,
        held_out_by=sweep.held_out_by,
        cells=sweep.cells,
        encoders=encoders,
        dropped=dropped,
        clips=[_row(clip, sweep.contexts[clip], sweep.groups.get(clip)) for clip in clips],
    )
    with replacing(settings.out / "vectors.npz") as temporary:
        np.savez(temporary, allow_pickle=False, **sweep.vectors)
    write_whole(settings.out / "results.json", msgspec.json.format(msgspec.json.encode(results)))
    write_whole(settings.out / "report.html", render(results).encode())
    return results


def _refuse_early(settings: Settings) -> None:
    """Mistakes that would otherwise show only after the first encoder's work."""
    manifests = [load_manifest(name) for name in settings.encoders]
    if len({manifest.name for manifest in manifests}) < len(manifests):
        raise BitternError("two encoders have one name; give each manifest a name of its own")
    if settings.species and all(manifest.family != "perch" for manifest in manifests):
        raise BitternError("species scores need --encoder perch")
    for path in (*settings.encoders.values(), settings.species_table, settings.species_labels):
        if path and not path.exists():
            raise BitternError(f"{path} does not exist")
    for folder in (settings.out, settings.cache or settings.out):
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BitternError(f"cannot make the folder {folder}: {error.strerror}") from error


class _Sweep:
    def __init__(self, settings: Settings, clips: list[Clip], tapes: Tapes) -> None:
        self._settings, self._clips, self._tapes = settings, clips, tapes
        self._cache = Cache(settings.cache or settings.out / "cache")
        self._positions = {clip: number for number, clip in enumerate(clips)}
        self.contexts = find_contexts(clips, tapes, borrow=not settings.as_report)
        if True not in settings.dbs:
            self.contexts = {clip: Context(c.gate, None) for clip, c in self.contexts.items()}
        self.held_out_by, self.groups = held_out_groups(clips)
        self.cells: list[Cell] = []
        self.vectors: dict[str, Floats] = {}

    def add(self, name: str, model: Path | None) -> EncoderRun:
        settings, manifest, began = self._settings, load_manifest(name), time.perf_counter()
        encoder = load_encoder(
            name,
            model=model,
            precision=settings.precision,
            threads=settings.threads,
            raw=settings.as_report and manifest.family == "perch",
        )
        space = encoder.space
        encoder.run(np.zeros((1, space.window), np.float32))  # runtimes put off work until now
        load_seconds = time.perf_counter() - began
        embedder = Embedder(encoder, Cutting(encoder, settings, self._tapes), self._cache)
        species = None
        if settings.species and manifest.family == "perch":
            species = SpeciesTask(embedder, model, self._clips, settings)
        began = time.perf_counter()
        progress = tqdm(self.contexts.items(), manifest.name, unit="clip", disable=None)
        embedded, dropped = embedder.clips(progress)
        embed_seconds = time.perf_counter() - began
        uncached, cached = embedder.milliseconds_per_clip(embedded) if embedded else (None, None)
        for choice in itertools.product(settings.pools, settings.dbs, settings.centre):
            self._fill(new_cell(manifest.name, *choice), embedded)
        published = manifest.source.sha256 if manifest.source else ""
        return EncoderRun(
            name=manifest.name,
            title=manifest.title,
            licence=manifest.licence,
            weights=space.weights,
            own_weights=space.weights != published
            and bool(encoder.prepared and (model or published)),
            variant=encoder.variant,
            rate=space.rate,
            window=space.seconds,
            hop=embedder.cutting.hop / space.rate,
            preprocessing=space.preprocessing,
            dimensions=space.dimensions,
            load_seconds=load_seconds,
            embed_seconds=embed_seconds,
            cached_windows=embedder.cached_windows,
            computed_windows=embedder.computed_windows,
            uncached_ms_per_clip=uncached,
            cached_ms_per_clip=cached,
            dropped=dropped,
            tasks=run_tasks(embedded, embedder, species),
        )

    def _fill(self, cell: Cell, embedded: list[Embedded]) -> None:
        self.cells.append(cell)
        try:
            pooled = pool_cell(cell, embedded, as_report=self._settings.as_report)
        except NotApplicableError as error:
            cell.notes = [str(error)]
            return
        log.info("scoring %s", cell.name)
        score_cell(cell, pooled, self.groups, self._cache, as_report=self._settings.as_report)
        cell.clips = [self._positions[one.clip] for one in pooled.members]
        cell.left_out = sorted(set(self._positions.values()) - set(cell.clips))
        self.vectors[cell.name] = pooled.vectors


def _row(clip: Clip, context: Context, group: str | None) -> ClipRow:
    lent = context.background
    return ClipRow(
        file=printable(clip.source.path),
        start=clip.start,
        end=clip.end,
        spans=clip.spans,
        label=clip.label,
        aru=clip.aru,
        group=printable(group) if group else None,
        time=clip.time.isoformat(timespec="seconds") if clip.time else None,
        gate=context.gate.value,
        background=(printable(lent.source.path), lent.start) if lent else None,
    )
