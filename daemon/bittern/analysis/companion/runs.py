"""One run over one space. It is stored in a single transaction, so a killed one leaves no trace."""

import hashlib
import json
import sqlite3
from dataclasses import asdict
from typing import Any

import numpy as np

from bittern.analysis.clustering import NOISE
from bittern.analysis.companion.features import Options
from bittern.analysis.companion.labelled import detection
from bittern.analysis.companion.layout import Layout, lay_out
from bittern.analysis.companion.lineage import inherit
from bittern.analysis.companion.new_sounds import list_new
from bittern.analysis.companion.placing import ADDED, DRAWN, FEWEST_EVENTS, Map, write_places
from bittern.analysis.companion.results import CHUNK, Points, Results
from bittern.analysis.companion.wording import State, counted
from bittern.arrays import Ints
from bittern.base.labels import revision
from bittern.base.store import Store
from bittern.records import Space

EXEMPLARS = 6


def inputs_digest(store: Store, results: Results, space: Space, options: Options) -> str:
    """While this stays the same, another run would give nothing new."""
    inputs = (
        results.value("SELECT changes FROM spaces WHERE id = ?", space.id),
        store.rows("SELECT * FROM deployments"),
        store.value("SELECT total(revision) FROM recordings"),  # a clock may have been corrected
        revision(store, heard=True),
        options,
    )
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


def recluster(
    store: Store, results: Results, space: Space, options: Options, now: float, sample: int
) -> Map | None:
    """Gives the new map, if there was enough to make one."""
    inputs = inputs_digest(store, results, space, options)
    windows, events = results.row("SELECT windows, events FROM spaces WHERE id = ?", space.id)
    before = results.points_where("+space = ? AND usable", space.id)
    layout = None
    if len(before) >= FEWEST_EVENTS:
        layout = lay_out(store, results, space, options, before, sample)
    numbers = layout.points["cluster"] if layout else np.full(len(before), NOISE)
    report = {
        "windows": windows,
        "events": events,
        "sampled": len(layout.vectors) if layout else 0,
        "clusters": len(np.unique(numbers[numbers != NOISE])),
        "noise": int((numbers == NOISE).sum()),
        "options": asdict(layout.map.features.options if layout else options),
        **_findings(store, results, space, layout, events - len(before)),
    }
    state = State.CLUSTERED if report["clusters"] else State.NO_CLUSTERS
    if not layout:
        state = State.IDENTICAL if len(before) >= FEWEST_EVENTS else State.TOO_FEW
        state = State.UNUSABLE if events and not len(before) else state
    with results.transaction() as db:
        run = results.value(
            "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id",
            *(space.id, now, state, inputs, json.dumps(report)),
        )
        ids = _name_clusters(db, space, run, before["cluster"], numbers)
        db.execute("UPDATE events SET sampled = 0 WHERE sampled AND +space = ?", (space.id,))
        if not layout:
            db.execute(
                """UPDATE events
                SET cluster = NULL, x = NULL, y = NULL, z = NULL, strangeness = NULL
                WHERE space = ? AND cluster IS NOT NULL""",
                (space.id,),
            )
            return None
        layout.points["cluster"] = ids[numbers]
        layout.map.atlas.rename(ids)
        _write_layout(db, layout)
        strange = layout.points[
            (layout.points["strangeness"] > 1) & np.isnan(before["strangeness"])
        ]
        for first in range(0, len(strange), CHUNK):
            part = strange[first : first + CHUNK]
            list_new(results, space, layout.map, part, now)
    return layout.map


def _findings(
    store: Store, results: Results, space: Space, layout: Layout | None, unusable: int
) -> dict[str, Any]:
    metrics, warnings = {}, []
    if layout:
        from bittern.analysis.companion.evaluation import evaluate, warnings_about  # scikit-learn

        metrics = evaluate(store, results, space, layout)
        warnings = list(warnings_about(metrics))
    if unusable:
        left_out = f"{counted(unusable, 'event')} left out for a zero or non-finite vector"
        warnings.append(("unusable", left_out))
    found = detection(store, results, space)
    return {
        "metrics": {**metrics, "detection": found and asdict(found)},
        "warnings": [{"code": code, "text": text} for code, text in warnings],
    }


def _name_clusters(db: sqlite3.Connection, space: Space, run: int, old: Ints, new: Ints) -> Ints:
    """The id for each cluster's number. NOISE comes last, so that it stands for itself."""
    heirs, steps = inherit(old, new)
    db.execute(
        """UPDATE clusters SET ended = ? WHERE space = ? AND ended IS NULL
        AND id NOT IN (SELECT value FROM json_each(?))""",
        (run, space.id, json.dumps(list(heirs.values()))),
    )
    sizes = np.bincount(new[new != NOISE])
    ids = np.full(len(sizes) + 1, NOISE)
    for number in np.argsort(-sizes, kind="stable").tolist():
        born = "INSERT INTO clusters (space, born) VALUES (?, ?)"
        ids[number] = heirs.get(number) or db.execute(born, (space.id, run)).lastrowid
    db.executemany(
        "INSERT INTO lineage VALUES (?, ?, ?, ?, ?)",
        [
            (run, s.kind, s.parent, None if s.child is None else int(ids[s.child]), s.events)
            for s in steps
        ],
    )
    return ids


def _write_layout(db: sqlite3.Connection, layout: Layout) -> None:
    write_places(db, layout.points)
    for how, rows in ((DRAWN, layout.drawn), (ADDED, layout.added)):
        marked = json.dumps(layout.points["id"][rows].tolist())
        db.execute(
            "UPDATE events SET sampled = ? WHERE id IN (SELECT value FROM json_each(?))",
            (how, marked),
        )
    sample = layout.points[np.concatenate([layout.drawn, layout.added])]
    for cluster in np.unique(sample["cluster"][sample["cluster"] != NOISE]).tolist():
        members = sample["cluster"] == cluster
        vectors = layout.vectors[members]
        typical = sample[members][np.argsort(-(vectors @ vectors.mean(axis=0)), kind="stable")]
        exemplars = json.dumps(_varied(typical))
        db.execute("UPDATE clusters SET exemplars = ? WHERE id = ?", (exemplars, cluster))


def _varied(typical: Points) -> list[int]:
    """From different recordings, as far as the more typical half of the cluster allows."""
    candidates = typical[: max(EXEMPLARS, len(typical) // 2)]
    firsts = np.sort(np.unique(candidates["track"], return_index=True)[1])
    ranked = [*candidates["id"][firsts].tolist(), *candidates["id"][:EXEMPLARS].tolist()]
    return list(dict.fromkeys(ranked))[:EXEMPLARS]
