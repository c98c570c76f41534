"""What the companion found: the map, each cluster, new sounds and the runs' metrics."""

from collections import Counter
from typing import Annotated, Any, Literal

import numpy as np
from flask import Blueprint, abort, request
from msgspec import Meta, Struct

from bittern.analysis.companion.labelled import event_labels
from bittern.analysis.companion.origins import origins_of
from bittern.analysis.companion.wording import headline
from bittern.base.exports.choice import standing_labels
from bittern.errors import BitternError
from bittern.web.cards import event_cards
from bittern.web.station import Key, asked, asked_space, station
from bittern.web.viewpoint import flattened

routes = Blueprint("clusters", __name__)

COUNTED = 20_000  # events of one cluster, for its charts
MAX_IDS = 200


class MapQuery(Struct):
    colour: Literal["cluster", "aru", "hour", "label"] = "cluster"
    limit: Annotated[int, Meta(ge=1, le=50_000)] = 4000


class Page(Struct):
    cluster: Key | None = None
    after: Key = 0
    limit: Annotated[int, Meta(ge=1, le=1000)] = 24


@routes.get("/clusters")
def clusters() -> dict[str, Any]:
    space, results = asked_space(), station().results
    found, runs = results.clusters(space), results.runs(space, limit=1)
    recordings = [
        e.recording for e in results.events(space, ids=[n for c in found for n in c.exemplars[:1]])
    ]
    heard, spread = (
        event_labels(station().store, results, space, heard=kind, recordings=list(set(recordings)))
        for kind in (True, False)
    )
    listed = []
    for cluster in found:
        names = standing_labels(next(iter(cluster.exemplars), 0), heard, spread)
        listed.append(
            {"id": cluster.id, "events": cluster.events, "labels": [*names[0], *names[1]]}
        )
    return {"headline": headline(runs[0]) if runs else None, "clusters": listed}


@routes.get("/map")
def points() -> dict[str, Any]:
    space, query, here = asked_space(), asked(MapQuery), station()
    drawn = here.results.points(space, limit=query.limit)
    # A sample alone would leave the rarest clusters off the map.
    typical = here.results.points_where(
        """id IN (SELECT value FROM clusters, json_each(exemplars)
        WHERE clusters.space = ? AND ended IS NULL)""",
        space.id,
    )
    drawn = np.concatenate([drawn, typical[~np.isin(typical["id"], drawn["id"])]])
    drawn = drawn[np.isfinite(drawn["x"])]
    values: list[Any] = drawn["cluster"].tolist()
    if query.colour == "label":
        on = {event.recording for event in here.results.events(space, ids=drawn["id"].tolist())}
        heard, spread = (
            event_labels(here.store, here.results, space, heard=kind, recordings=list(on))
            for kind in (True, False)
        )
        named = (standing_labels(event, heard, spread) for event in drawn["id"].tolist())
        values = [", ".join([*a, *(f"{name} (spread)" for name in b)]) or None for a, b in named]
    elif query.colour != "cluster":
        origins = origins_of(here.store, space, drawn)
        values = [
            o.track.aru if query.colour == "aru" else o.local and o.local.hour for o in origins
        ]
    columns = dict(zip("xy", flattened(drawn, typical).round(3).T.tolist(), strict=True))
    return columns | {
        "event": drawn["id"].tolist(),
        "cluster": drawn["cluster"].tolist(),
        "colour": values,
    }


@routes.get("/clusters/<int:cluster>")
def one_cluster(cluster: int) -> dict[str, Any]:
    space, store, results = asked_space(), station().store, station().results
    sizes = {each.id: each.events for each in results.clusters(space)}
    if cluster not in sizes:
        abort(404, f"there is no cluster {cluster} now; it may have merged into another")
    origins = origins_of(store, space, results.points(space, cluster=cluster, limit=COUNTED))
    times = Counter((time.date(), time.hour) for origin in origins if (time := origin.local))
    return {
        "id": cluster,
        "events": sizes[cluster],
        "counted": len(origins),
        "exemplars": event_cards(store, space, results.exemplars(space, cluster)),
        "arus": Counter(origin.track.aru for origin in origins).most_common(),
        "activity": [(*key, count) for key, count in sorted(times.items())],
        "zones": sorted({origin.track.zone or "UTC" for origin in origins}),
        "lineage": results.lineage(space, cluster, limit=20),
    }


@routes.get("/events")
def events() -> dict[str, Any]:
    space, page, ids = asked_space(), asked(Page), request.args.getlist("id")
    if len(ids) > MAX_IDS or not all(n.isdecimal() and len(n) < 16 for n in ids):
        raise BitternError(f"id is an event's number, given at most {MAX_IDS} times")
    found = station().results.events(
        space,
        ids=list(map(int, ids)) or None,
        cluster=page.cluster,
        after=page.after,
        limit=len(ids) or page.limit,
    )
    return {"sounds": event_cards(station().store, space, found)}


@routes.get("/new-sounds")
def new_sounds() -> dict[str, Any]:
    """The latest of each kind."""
    space, found = asked_space(), station().results.new_sounds(asked_space(), limit=1000)
    alike = Counter(sound.kind for sound in found)
    latest = {sound.kind: sound for sound in reversed(found)}
    shown = [latest[kind] for kind in alike][: asked(Page).limit]
    described = event_cards(station().store, space, [sound.event for sound in shown])
    more = ({"found": s.found, "alike": alike[s.kind], "clip": s.clip} for s in shown)
    return {"sounds": [card | extra for card, extra in zip(described, more, strict=True)]}


@routes.get("/runs")
def runs() -> dict[str, Any]:
    found = station().results.runs(asked_space())
    return {"headline": headline(found[0]) if found else None, "runs": found}
