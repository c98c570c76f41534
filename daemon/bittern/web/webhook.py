"""Posts problems and detections to the user's URL. What cannot be posted is tried again."""

import logging
import sqlite3
import urllib.request
from http.client import HTTPException

import msgspec

from bittern.base.tracks import Selection
from bittern.records import Space
from bittern.text import as_time
from bittern.web.problems import BASE, OTHER, problems
from bittern.web.station import Station

log = logging.getLogger(__name__)

FORMAT = 1
ROUND_SECONDS = 10.0
RETRY_SECONDS = 60.0
TIMEOUT_SECONDS = 10
DETECTION_SECONDS = 300  # between two messages about one detector
LISTED = 10
# Chat services read these as mentions and links.
INERT = str.maketrans({"<": "\u2039", ">": "\u203a", "@": "\uff20"})


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object) -> None:
        """Following one would turn the POST into a GET, and lose the message unseen."""


class Webhook:
    def __init__(self, station: Station, url: str) -> None:
        self._station, self._url = station, url
        self._announced: dict[int, float] = {}

    def round(self, now: float) -> float:
        """Gives the seconds to wait until the next."""
        try:
            self._report_problems(now)
            for space in self._station.spaces():
                self._report_detections(space, now)
        except (OSError, HTTPException, ValueError, sqlite3.DatabaseError) as error:
            # These two would quote the URL, which is a secret.
            reason = (
                "a bad URL or reply" if isinstance(error, HTTPException | ValueError) else error
            )
            log.warning("the webhook failed, and will be tried again: %s", reason)
            return RETRY_SECONDS
        return ROUND_SECONDS

    def _report_problems(self, now: float) -> None:
        """Each once when it begins, and once when it ends."""
        book = self._station.detectors
        standing = {
            (problem.kind, problem.subject): problem.text
            for problem in problems(self._station, now)
            if problem.kind != OTHER
        }
        reported = set(book.rows("SELECT kind, subject FROM reported"))
        for kind, subject in sorted(reported ^ set(standing)):
            began = (kind, subject) in standing
            over = f"Over: {subject}, {'not storing' if kind == BASE else kind.replace('_', ' ')}."
            self._post(kind, subject, standing.get((kind, subject), over), now, resolved=not began)
            with book.transaction() as db:
                db.execute("DELETE FROM reported WHERE kind = ? AND subject = ?", (kind, subject))
                db.executemany("INSERT INTO reported VALUES (?, ?)", [(kind, subject)] * began)

    def _report_detections(self, space: Space, now: float) -> None:
        book = self._station.detectors
        for detector, label, announced, scored in book.rows(
            """SELECT id, label, announced, scored FROM detectors WHERE space = ? AND EXISTS
            (SELECT 1 FROM detections WHERE detector = detectors.id AND window > announced)""",
            space.id,
        ):
            if abs(now - self._announced.get(detector, -DETECTION_SECONDS)) < DETECTION_SECONDS:
                continue
            if sounds := book.detections(detector, Selection(space), LISTED, after=announced):
                best = sounds[0]
                when = f" at {as_time(best.time)}" if best.time else ""
                text = f"Detected {label} on {best.aru}{when} (score {best.score:.2f})."
                self._post("detection", label, text, now, sounds=sounds)
                self._announced[detector] = now
            last = max([scored, *(sound.window or 0 for sound in sounds)])
            with book.transaction() as db:
                db.execute("UPDATE detectors SET announced = ? WHERE id = ?", (last, detector))

    def _post(self, kind: str, subject: str, text: str, now: float, **more: object) -> None:
        message = {"format": FORMAT, "kind": kind, "subject": subject, "time": now}
        body = msgspec.json.encode(message | {"text": text.translate(INERT)} | more)
        headers = {"Content-Type": "application/json", "User-Agent": "Bittern"}
        request = urllib.request.Request(self._url, body, headers)
        urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS).close()
