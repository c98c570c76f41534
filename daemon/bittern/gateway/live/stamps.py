"""Describing live recordings in UTC, and correcting them once the clock is known to be right."""

from msgspec.structs import replace

from bittern.gateway.live.clock import STEP_SECONDS, WallClock, boot_id
from bittern.gateway.live.tape import Tape
from bittern.gateway.outbox import Outbox
from bittern.records import Recording, TimeSource


class Stamps:
    def __init__(self, outbox: Outbox, wall: WallClock) -> None:
        self._outbox, self._boot, self.wall = outbox, boot_id(), wall

    def stamp(self, tape: Tape) -> Recording:
        """Describes a tape again if anything about it has changed."""
        known, wall = tape.recording, self.wall
        trusted = wall.synchronised or known.time_source == TimeSource.CLOCK
        recording = replace(known, frames=tape.end if tape.closed else 0)
        if tape.marks:
            anchors = tuple((frame, when + wall.offset) for frame, when in tape.marks)
            recording = replace(recording, anchors=anchors, time_source=_source(trusted))
        if recording != known:
            with self._outbox.transaction() as db:
                if tape.marks:
                    db.execute(
                        """INSERT INTO captures VALUES (?1, ?2, ?3, ?4, 0)
                        ON CONFLICT DO UPDATE SET clock_offset = ?3, synchronised = ?4""",
                        (recording.id, self._boot, wall.offset, trusted),
                    )
                else:  # from before a restart, so `correct` may have moved it
                    recording = replace(
                        self._outbox.recording(known.id) or known, frames=recording.frames
                    )
                recording = self._outbox.revise(recording)
            tape.recording = recording
        return tape.recording

    def correct(self, wall: WallClock) -> None:
        """Moves all that was stamped since boot by a clock that has now been set."""
        self.wall = wall
        for recording_id, offset in self._outbox.rows(
            """SELECT recording, clock_offset FROM captures
            WHERE boot = ? AND NOT synchronised AND (? OR abs(clock_offset - ?) >= ?)""",
            *(self._boot, wall.synchronised, wall.offset, STEP_SECONDS),
        ):
            with self._outbox.transaction() as db:
                changed = db.execute(
                    """UPDATE captures SET clock_offset = ?, synchronised = ?
                    WHERE recording = ? AND clock_offset = ?""",
                    (wall.offset, wall.synchronised, recording_id, offset),
                )
                if changed.rowcount and (known := self._outbox.recording(recording_id)):
                    anchors = tuple(
                        (frame, utc - offset + wall.offset) for frame, utc in known.anchors
                    )
                    self._outbox.revise(
                        replace(known, anchors=anchors, time_source=_source(wall.synchronised))
                    )

    def unfinished(self) -> list[Recording]:
        rows = self._outbox.rows("SELECT recording FROM captures WHERE NOT done")
        found = filter(None, (self._outbox.recording(recording) for (recording,) in rows))
        return sorted(found, key=lambda recording: recording.anchors)

    def finish(self, recording: Recording) -> None:
        with self._outbox.transaction() as db:
            db.execute("UPDATE captures SET done = 1 WHERE recording = ?", (recording.id,))
            db.execute(
                "DELETE FROM captures WHERE done AND (synchronised OR boot != ?)", (self._boot,)
            )


def _source(trusted: bool) -> TimeSource:
    return TimeSource.CLOCK if trusted else TimeSource.UNSYNCHRONISED
