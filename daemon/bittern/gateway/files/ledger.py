"""Which recording a file is, and how much of it is still to be embedded.

Nobody can tell a stalled copy from a short recording, so a file is embedded as it stands. If it
then grows, a new revision takes over from just before the old end.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from bittern.audio.conditioning import context_samples
from bittern.audio.files import AudioFile
from bittern.audio.fingerprint import digest, recording_of
from bittern.audio.recorders import Origin
from bittern.gateway.files.content import Change, Content, has_header, read_content
from bittern.gateway.files.watcher import Sighting
from bittern.gateway.outbox import Outbox
from bittern.link.messages import unpack
from bittern.records import Recording, Space


@dataclass(frozen=True)
class Claim:
    fingerprint: str
    recording: Recording
    content: Content
    change: Change  # against what was embedded; PARTIAL means that this copy adds nothing


def _inode(path: Path) -> str:
    stat = path.stat()
    return f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns}"


class Ledger:
    def __init__(self, outbox: Outbox, gateway: str, settings: str) -> None:
        self._outbox, self._gateway, self._settings = outbox, gateway, settings

    def finished(self) -> Iterator[tuple[str, str]]:
        after = b""
        while rows := self._outbox.rows(
            """SELECT path, signature FROM files WHERE path > ? AND settings = ?
            ORDER BY path LIMIT 4096""",
            *(after, self._settings),
        ):
            yield from ((os.fsdecode(path), signature) for path, signature in rows)
            after = rows[-1][0]

    def identify(self, path: Path, audio: AudioFile, origin: Origin) -> Claim:
        return self._claim(path, recording_of(path, audio, origin, self._gateway))

    def _claim(self, path: Path, described: Recording) -> Claim:
        outbox, fingerprint = self._outbox, described.id
        here = outbox.value("SELECT recording FROM files WHERE path = ?", os.fsencode(path))
        seen = outbox.value("SELECT recording FROM fingerprints WHERE fingerprint = ?", fingerprint)
        renamed = None if seen else self._renamed(path, described.head)
        known = outbox.recording(seen or renamed or here or "")
        before = self._content(known.id) if known else None
        content, change = read_content(path, before)
        if known is None or before is None:
            return Claim(fingerprint, described, content, Change.DIFFERENT)
        same_bytes = change != Change.DIFFERENT and has_header(path, before)
        if not seen and not same_bytes:  # another recording has taken this path
            return Claim(fingerprint, described, content, Change.DIFFERENT)
        if known.id != here and not same_bytes and not described.anchors:
            # Clips with no time may begin alike and still be two.
            return self._claim(path, replace(described, id=digest(fingerprint, content)))
        if known.id != here and change == Change.DIFFERENT:  # such as a FLAC of the same WAV
            adds_nothing = described.frames <= known.frames and self._is_done(known.id)
            change = Change.PARTIAL if adds_nothing else change
        elif change == Change.PARTIAL and known.id == here and not self._is_done(known.id):
            change = Change.DIFFERENT  # all that is left of it
        return Claim(fingerprint, self._merged(known, described, change), content, change)

    def _merged(self, known: Recording, described: Recording, change: Change) -> Recording:
        if change == Change.PARTIAL:
            return known
        if change != Change.NONE:
            return replace(described, id=known.id)
        # A second copy keeps the first one's path, and a rename does not lose the time.
        path = known.path if Path(known.path).exists() else described.path
        better = described if described.anchors or not known.anchors else known
        return replace(better, id=known.id, path=path, frames=known.frames)

    def _renamed(self, path: Path, head: str) -> str | None:
        query = "SELECT path, recording FROM files WHERE inode = ? AND recording NOT NULL"
        for old, recording in self._outbox.rows(query, _inode(path)):
            known = self._outbox.recording(recording)
            if known and known.head == head and not Path(os.fsdecode(old)).exists():
                return known.id
        return None

    def _content(self, recording: str) -> Content | None:
        packed = self._outbox.value("SELECT content FROM contents WHERE recording = ?", recording)
        return msgspec.msgpack.decode(packed, type=Content) if packed else None

    def _is_done(self, recording: str) -> bool:
        query = "SELECT min(done) FROM progress WHERE recording = ?"
        return bool(self._outbox.value(query, recording))

    def accept(self, sighting: Sighting, claim: Claim) -> tuple[Recording, int]:
        """Records a claim. Gives the recording as described, and the revision of its content."""
        recording, content = claim.recording, claim.content
        with self._outbox.transaction() as db:
            query = "SELECT revision FROM contents WHERE recording = ?"
            revision = self._outbox.value(query, recording.id) or 0
            if claim.change in (Change.GROWN, Change.DIFFERENT):
                # From the size, so that a re-imaged gateway numbers a whole file above a part.
                revision = max(revision + 1, content.length + content.size)
                packed = msgspec.msgpack.encode(content)
                db.execute(
                    "INSERT OR REPLACE INTO contents VALUES (?, ?, ?)",
                    (recording.id, revision, packed),
                )
                self._rewind(recording.id, revision, to_start=claim.change == Change.DIFFERENT)
            db.execute(
                "INSERT OR IGNORE INTO fingerprints VALUES (?, ?)",
                (claim.fingerprint, recording.id),
            )
            self._note(sighting, recording.id, None, None)
            return self._outbox.revise(replace(recording, revision=revision)), revision

    def _rewind(self, recording: str, revision: int, *, to_start: bool) -> None:
        with self._outbox.transaction() as db:
            for space_id, channel, heard in self._outbox.rows(
                "SELECT space, channel, min(heard) FROM progress WHERE recording = ? GROUP BY 1, 2",
                recording,
            ):
                space = unpack(self._outbox.description(space_id) or b"", Space)
                # The last window with sound held the old end. Any that reached it are affected.
                after = context_samples(space.preprocessing, space.rate)[1] + space.rate
                start = 0 if to_start else max(0, heard - space.window - after)
                db.execute(
                    """UPDATE progress SET revision = ?, since = ?2, resume = ?2, heard = ?2,
                    done = 0 WHERE (recording, space, channel) = (?, ?, ?)""",
                    (revision, start, recording, space_id, channel),
                )

    def finish(self, sighting: Sighting) -> None:
        with self._outbox.transaction() as db:
            path = os.fsencode(sighting.path)
            db.execute("UPDATE files SET settings = ? WHERE path = ?", (self._settings, path))
            # Its recording is done with, so its names from before a rename are too.
            others = self._outbox.rows(
                """SELECT old.path FROM files AS new JOIN files AS old USING (recording)
                WHERE new.path = ? AND old.path != new.path
                AND (old.inode = new.inode OR old.settings IS NULL)""",
                path,
            )
            self._forget(other for (other,) in others)

    def forget_deleted(self) -> None:
        """Files that were set aside and are gone, though what held them is still there."""
        refused = self._outbox.rows(
            "SELECT path FROM files WHERE problem NOT NULL AND recording IS NULL"
        )
        self._forget(path for (path,) in refused if Path(os.fsdecode(path)).parent.exists())

    def _forget(self, paths: Iterable[bytes]) -> None:
        if gone := [(path,) for path in paths if not Path(os.fsdecode(path)).exists()]:
            with self._outbox.transaction() as db:
                db.executemany("DELETE FROM files WHERE path = ?", gone)

    def reopen_lost(self) -> bool:
        """Makes files whose evicted windows the base lacks unfinished again. True if any were."""
        if not self._outbox.lost(live=False):
            return False
        with self._outbox.transaction() as db:
            lost = self._outbox.lost(live=False)
            again = "UPDATE progress SET since = 0, resume = 0, heard = 0, done = 0"
            db.executemany(f"{again} WHERE recording = ?", zip(lost))
            db.executemany("UPDATE files SET settings = NULL WHERE recording = ?", zip(lost))
            self._outbox.forget_loss(lost)
        return True

    def refuse(self, sighting: Sighting, problem: str, *, for_good: bool) -> None:
        query = "SELECT recording FROM files WHERE path = ?"
        recording = self._outbox.value(query, os.fsencode(sighting.path))
        self._note(sighting, recording, self._settings if for_good else None, problem)

    def _note(
        self, sighting: Sighting, recording: str | None, settings: str | None, problem: str | None
    ) -> None:
        path, inode = Path(sighting.path), "" if problem else _inode(Path(sighting.path))
        with self._outbox.transaction() as db:
            db.execute(
                """INSERT INTO files VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE
                SET (card, signature, inode, recording, settings, problem)
                = (?2, ?3, ?4, ?5, ?6, ?7)""",
                (
                    os.fsencode(path),
                    sighting.card,
                    sighting.signature,
                    inode,
                    recording,
                    settings,
                    problem,
                ),
            )
