"""Answering the base's requests for audio."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from bittern.arrays import Floats
from bittern.audio.clips import encode_clip, excerpt
from bittern.audio.fingerprint import first_frames
from bittern.gateway.live.archive import Samples
from bittern.gateway.outbox import Outbox
from bittern.link.messages import MAX_CLIP_SECONDS, Clip, ClipRequest

LiveReader = Callable[[str, int, int], tuple[int, Samples] | None]  # as `Archive.read`


def answer(outbox: Outbox, request: ClipRequest, read_live: LiveReader, *, withhold: bool) -> Clip:
    if withhold:
        return Clip(request.id, "withheld")
    if recording := outbox.recording(request.recording):
        stop = min(request.end, request.start + MAX_CLIP_SECONDS * recording.rate)
        if recording.live:
            samples = first_frames(_unbroken(read_live, request, stop), stop - request.start)
        else:
            rows = outbox.rows("SELECT path FROM files WHERE recording = ?", recording.id)
            copies = (Path(os.fsdecode(path)) for (path,) in rows)
            samples = excerpt(copies, recording.head, request.start, stop)
        if len(samples):
            return Clip(request.id, "ready", encode_clip(samples, recording.rate))
    return Clip(request.id, "expired")


def _unbroken(read: LiveReader, request: ClipRequest, stop: int) -> Iterator[Floats]:
    position = request.start
    while position < stop and (found := read(request.recording, position, stop - position)):
        if found[0] != position:
            return
        position += len(found[1])
        yield found[1] * np.float32(1 / 32768)
