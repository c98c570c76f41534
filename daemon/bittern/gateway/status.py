"""The state of a gateway, as `status` reports it."""

import os
from dataclasses import asdict
from typing import Any

import msgspec

from bittern.gateway.budget import Budget
from bittern.gateway.health import Snapshot
from bittern.gateway.outbox import Outbox
from bittern.process import is_running
from bittern.text import printable


def gateway_status(outbox: Outbox, now: float) -> dict[str, Any]:
    saved = outbox.get("snapshot")
    snapshot = msgspec.json.decode(saved, type=Snapshot) if saved else None
    problems = [snapshot.link_problem, *snapshot.health.troubles()] if snapshot else []
    refused = outbox.rows("SELECT path, problem FROM files WHERE problem NOT NULL ORDER BY path")
    return {
        "running": is_running(outbox.path.parent),
        "name": snapshot and snapshot.name,
        "problems": list(filter(None, problems)),
        "backlog": asdict(outbox.backlog()),
        "bytes_today": Budget(outbox, None).spent(now),
        "health": snapshot and snapshot.health.as_dict(),
        "cards": _cards(outbox, snapshot),
        "scanned": snapshot and snapshot.scanned,
        "refused": [{"path": printable(os.fsdecode(path)), "reason": why} for path, why in refused],
    }


def _cards(outbox: Outbox, snapshot: Snapshot | None) -> list[dict[str, Any]]:
    """A card is safe once the base has committed the vectors of every file seen on it."""
    unsent_files = """recording IN (SELECT recording FROM evicted WHERE mark IS NULL
        UNION ALL SELECT subject FROM tickets INDEXED BY tickets_by_rank WHERE mark IS NULL)"""
    counted = [
        dict(outbox.rows(f"SELECT card, count(*) FROM files WHERE {which} GROUP BY card"))
        for which in ("1", "problem NOT NULL", "settings IS NULL", unsent_files)
    ]
    waiting, cards = snapshot.waiting if snapshot else {}, []
    for card in sorted({*counted[0], *waiting}):
        files, refused, unfinished, unsent = (each.get(card, 0) for each in counted)
        unfinished = max(unfinished, waiting.get(card, 0))
        counts = {"files": files, "refused": refused, "waiting": unfinished, "unsent": unsent}
        cards.append({"folder": card, "safe": not unfinished and not unsent} | counts)
    return cards
