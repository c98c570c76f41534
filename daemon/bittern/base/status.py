"""The state of a base, as `status` reports it."""

from typing import Any

import msgspec

from bittern.base.store import Store
from bittern.link.keys import Keyring
from bittern.link.messages import Health, unpack
from bittern.process import is_running
from bittern.text import as_duration

SILENT_SECONDS = 3600
CLONE_SECONDS = 86_400
LATEST_HEARD = """FROM recordings CROSS JOIN tracks ON recording = recordings.id
    WHERE aru = arus.aru AND windows {} ORDER BY start_utc DESC, recordings.rowid DESC LIMIT 1"""


def base_status(store: Store, now: float) -> dict[str, Any]:
    spaces = store.spaces()
    arus = store.rows(
        f"""SELECT aru, recordings, (SELECT sum(windows) FROM places WHERE aru = arus.aru),
            (SELECT min(start_utc) FROM recordings WHERE aru = arus.aru),
            (SELECT end_utc {LATEST_HEARD.format("AND end_utc NOT NULL")})
        FROM arus WHERE recordings"""
    )
    return {
        "running": is_running(store.path.parent),
        "windows": sum(spaces.values()),
        "spaces": [
            {"id": s.id, "windows": n} | msgspec.structs.asdict(s) for s, n in spaces.items()
        ],
        "arus": [
            dict(zip(("aru", "recordings", "windows", "first", "last"), row, strict=True))
            for row in arus
        ],
        "gateways": gateways(store, now),
        "never_heard": sorted(
            {*Keyring(store.data, "gateways").names().values()}
            - {name for (name,) in store.rows("SELECT name FROM gateways")}
        ),
        "clips_pending": store.value("SELECT count(*) FROM clips WHERE state = 'pending'"),
    }


def gateways(store: Store, now: float) -> list[dict[str, Any]]:
    found = []
    for name, contact, packed, clone_seen in store.rows("SELECT * FROM gateways ORDER BY name"):
        health = unpack(packed, Health) if packed else None
        problems = health.troubles() if health else []
        if clone_seen and now - clone_seen < CLONE_SECONDS:
            problems.insert(0, "two machines are sending under this name; enrol each with its own")
        if now - contact > SILENT_SECONDS:
            problems.insert(0, f"silent for {as_duration(now - contact)}")
        reported = health and health.as_dict()
        found.append(
            {"name": name, "last_contact": contact, "problems": problems, "health": reported}
        )
    return found
