"""Where and when events happened, as the store's deployments have it now."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from bittern.analysis.companion.results import Points
from bittern.base.store import Store
from bittern.base.tracks import Track, utc_on
from bittern.records import Space, TimeSource
from bittern.zones import parse_zone

_UNTRUSTED = (TimeSource.IMPLAUSIBLE, TimeSource.UNKNOWN)


@dataclass(frozen=True)
class Origin:
    track: Track  # with the ARU, site and recording
    utc: float | None

    @property
    def local(self) -> datetime | None:
        """In the deployment's zone, or else UTC. None if the clock cannot be believed."""
        if self.utc is None or self.track.recording.time_source in _UNTRUSTED:
            return None
        return datetime.fromtimestamp(self.utc, parse_zone(self.track.zone or "UTC"))


def tracks_of(store: Store, space: Space, points: Points) -> dict[int, Track]:
    return {track.id: track for track in store.tracks(space, np.unique(points["track"]).tolist())}


def origins_of(store: Store, space: Space, points: Points) -> list[Origin]:
    if not (tracks := tracks_of(store, space, points)):
        return []
    owners = np.searchsorted(list(tracks), points["track"])
    times = utc_on(list(tracks.values()), owners, points["start"])
    return [
        Origin(tracks[track], None if np.isnan(utc) else utc)
        for track, utc in zip(points["track"].tolist(), times.tolist(), strict=True)
    ]
