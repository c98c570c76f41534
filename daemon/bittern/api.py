"""The Python API. docs/python.md describes it."""

import itertools
import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import zmq
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from bittern.audio.files import MIN_RATE
from bittern.audio.folders import find_audio
from bittern.base.store import Store
from bittern.base.tracks import Selection
from bittern.embedding import rows_of_array, rows_of_files
from bittern.encoders.encoder import Encoder, load_encoder
from bittern.errors import BitternError, did_you_mean
from bittern.link.codecs import decode_activity, decode_vectors
from bittern.link.keys import read_credentials
from bittern.link.messages import Publication, unpack
from bittern.link.sockets import Context, client
from bittern.plans import plan_for
from bittern.process import reuse_memory
from bittern.records import MAX_CHANNELS, MAX_RATE
from bittern.rows import Rows, joined
from bittern.settings import Settings, load_settings

__all__ = [
    "BitternError",
    "Encoder",
    "Rows",
    "Selection",
    "embed_array",
    "embed_files",
    "load_encoder",
    "open_store",
    "subscribe",
]

AnyPath = str | os.PathLike[str]
OPTIONS = (
    "hop",
    "channels",
    "timezone",
    "name_pattern",
    "skip_quiet",
    "species",
    "top",
    "labels",
    "model",
)


def embed_files(encoder: Encoder, paths: AnyPath | Iterable[AnyPath], **options: Any) -> list[Rows]:
    """One `Rows` for each recording. A file that cannot be read is logged and left out."""
    settings = _settings(options)
    files = find_audio(map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths))
    with _libraries().limit(limits=1):
        parts = rows_of_files(plan_for(encoder, settings), settings, files)
        return [
            joined(list(each)) for _, each in itertools.groupby(parts, lambda r: (r.path, r.aru))
        ]


def embed_array(encoder: Encoder, samples: ArrayLike, rate: int, **options: Any) -> Rows:
    """`samples` is (frames,) or (frames, channels): floats from -1 to 1, or signed integers."""
    given, settings = np.asarray(samples), _settings(options)
    if given.ndim not in (1, 2) or not given.size or given[0].size > MAX_CHANNELS:
        raise BitternError(f"expected (frames,) or (frames, channels), not {given.shape}")
    if given.dtype.kind != "f" and given.dtype not in (np.int16, np.int32):
        raise BitternError(f"expected float, int16 or int32 samples, not {given.dtype}")
    if not MIN_RATE <= rate <= MAX_RATE or rate % 1:
        raise BitternError(f"the rate must be a whole number from {MIN_RATE} to {MAX_RATE} Hz")
    if settings.channels == "each":
        raise BitternError("embed the channels of an array one at a time")
    audio = given.reshape(len(given), -1).astype(np.float32, copy=False)
    if given.dtype.kind == "i":
        audio /= -np.iinfo(given.dtype).min
    if not np.isfinite([audio.min(), audio.max()]).all():
        raise BitternError("the samples hold NaN or infinity")
    with _libraries().limit(limits=1):
        return joined(list(rows_of_array(plan_for(encoder, settings), audio, int(rate))))


def subscribe(
    endpoint: str, *, aru: str | None = None, key: AnyPath | None = None
) -> Iterator[Rows]:
    """Windows from a gateway's or a base's PUB socket, from the first `next` on."""
    credentials = read_credentials(Path(key)) if key else None
    context: Context = zmq.Context()
    with context, client(context, zmq.SUB, endpoint, credentials) as socket:
        socket.subscribe(f"windows/{aru}/" if aru else "windows/")
        socket.connect(endpoint)
        while True:
            message = unpack(socket.recv_multipart()[1], Publication)
            windows, space = message.windows, message.space
            yield Rows(
                message.aru,
                message.path,
                decode_vectors(windows.vectors, windows.codec, space.dimensions),
                np.array(message.times),
                np.array(windows.starts) / space.rate,
                decode_activity(windows.activity),
                species=list(windows.species),
            )


def open_store(data: AnyPath | None = None) -> Store:
    return Store(Path(data) if data else Settings().data)


def _settings(options: dict[str, Any]) -> Settings:
    for name in options:
        if name not in OPTIONS:
            raise TypeError(f"no option {name!r}{did_you_mean(name, OPTIONS)}")
    plain = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in options.items()}
    return load_settings(None, plain)


@cache
def _libraries() -> Any:
    """BLAS would otherwise start a thread on every core for each of our small products."""
    reuse_memory()
    return ThreadpoolController()
