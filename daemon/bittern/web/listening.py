"""Clips: asking a gateway for one, and hearing and seeing it once it has come."""

import io
from typing import Annotated

import numpy as np
import soundfile
from flask import Blueprint, Response, abort, send_file
from matplotlib.image import imsave
from msgspec import Meta, Struct
from scipy.signal import spectrogram

from bittern.audio.activity import BAND_EDGES
from bittern.base.clips import clip_state, request_clip
from bittern.link.messages import MAX_CLIP_SECONDS
from bittern.records import Id, Recording
from bittern.web.station import posted, station

routes = Blueprint("listening", __name__)

WIDTH, HEIGHT = 400, 160
FRAME_SECONDS = 0.032
RANGE_DB = 65
Seconds = Annotated[float, Meta(ge=0, le=1e9)]


class Span(Struct):
    recording: Id
    offset: Seconds
    seconds: Seconds
    channel: int = 0

    def found(self) -> Recording:
        return station().store.recording(self.recording) or abort(404, "there is no such recording")


@routes.post("/clips")
def ask() -> dict[str, str]:
    span = posted(Span)
    seconds = min(span.seconds, MAX_CLIP_SECONDS)
    return state(request_clip(station().store, span.found(), span.offset, seconds))


@routes.get("/clips/<clip>")
def state(clip: str) -> dict[str, str]:
    if (found := clip_state(station().store, clip)[0]) == "unknown":
        abort(404, "no such clip has been asked for")
    return {"id": clip, "state": found}


@routes.get("/clips/<clip>/audio.ogg")
def audio(clip: str) -> Response:
    return _kept(_audio(clip), "audio/ogg")


@routes.get("/clips/<clip>/spectrogram.png")
def picture(clip: str) -> Response:
    """Eight octaves, so that a boom and a trill both show."""
    try:
        with soundfile.SoundFile(_audio(clip)) as file:
            rate, frame = file.samplerate, max(16, round(FRAME_SECONDS * file.samplerate))
            samples = file.read(MAX_CLIP_SECONDS * 48_000, "float32", always_2d=True)[:, 0]
    except soundfile.SoundFileError:
        abort(422, "the gateway sent audio that cannot be read")
    samples = np.pad(samples, (0, max(0, 2 * frame - len(samples))))
    hop = max(1, min(frame, len(samples) // WIDTH))
    hertz, _, power = spectrogram(samples, rate, "hann", frame, frame - hop, 2 * frame)
    edges = np.searchsorted(hertz, np.geomspace(BAND_EDGES[0], BAND_EDGES[-1], HEIGHT + 1))
    rows = np.maximum.reduceat(np.pad(power, ((0, 1), (0, 0))), edges)[:-1]
    decibels = 10 * np.log10(rows + 1e-20)
    top, image = decibels.max(), io.BytesIO()
    imsave(image, decibels, top - RANGE_DB, top, "magma", "png", "lower")
    image.seek(0)
    return _kept(image, "image/png")


def _audio(clip: str) -> io.BytesIO:
    found, encoded = clip_state(station().store, clip)
    return io.BytesIO(encoded or abort(404, f"the clip is {found}"))


def _kept(content: io.BytesIO, kind: str) -> Response:
    response = send_file(content, kind)
    response.headers["Cache-Control"] = "private, max-age=86400"
    return response
