"""Every clip through one encoder. Pools and DBS come after this, so all cells share its cache."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from bittern.analysis import pooling
from bittern.analysis.bakeoff.background import Context
from bittern.analysis.bakeoff.cache import Cache, content_key
from bittern.analysis.bakeoff.cutting import Cutting, UnusableClipError
from bittern.analysis.bakeoff.dataset import Clip, Dropped, dropped
from bittern.arrays import Floats
from bittern.encoders.encoder import Encoder
from bittern.encoders.pool import Pool
from bittern.errors import BitternError

Tag = TypeVar("Tag")

TIMED_CLIPS = 6


@dataclass(eq=False)
class Embedded:
    clip: Clip
    context: Context
    tiling: list[int]
    energies: Floats  # of each window: in the clip's box, or without one at all frequencies
    boxed: bool
    vectors: Floats = field(init=False)
    key: str = ""  # of the cache entry, which has the spatial embeddings too
    background: Floats | None = None


class Embedder:
    def __init__(self, encoder: Encoder, cutting: Cutting, cache: Cache) -> None:
        self.encoder, self.cutting, self._cache = encoder, cutting, cache
        self.has_spatial = False
        self.cached_windows = self.computed_windows = 0

    def clips(
        self, contexts: Iterable[tuple[Clip, Context]]
    ) -> tuple[list[Embedded], list[Dropped]]:
        done: list[Embedded] = []
        lost: list[Dropped] = []
        for (one, is_background), key, outputs in self.map(self._inputs(contexts, lost)):
            finite = np.isfinite(outputs[0]).all()
            if is_background:
                one.background = pooling.mean(outputs[0]) if finite else None
            elif finite:
                one.vectors, one.key = outputs[0], key
                done.append(one)
            else:
                lost.append(dropped(one.clip.annotation, "its vectors are not finite"))
        return done, lost

    def map(self, items: Iterable[tuple[Tag, Floats]]) -> Iterator[tuple[Tag, str, list[Floats]]]:
        """Each item's cache key and the encoder's outputs, in order."""
        with Pool(self.encoder) as pool:
            for (tag, key, cached), fresh in pool.map(self._looked_up(items)):
                # Spatial embeddings are large, so they are kept, and always used, as float16.
                halved: list[Any] = [more.astype(np.float16) for more in fresh[1:]]
                outputs = cached or [fresh[0], *halved]
                if cached:
                    self.cached_windows += len(outputs[0])
                else:
                    self.computed_windows += len(outputs[0])
                    self._cache.save(key, outputs)
                self.has_spatial = len(outputs) > 1
                yield tag, key, outputs

    def spatial(self, one: Embedded) -> Floats:
        if not (outputs := self._cache.load(one.key)):
            raise BitternError("the cache was emptied while in use; run the bake-off again")
        return outputs[1][one.tiling].astype(np.float32)

    def milliseconds_per_clip(self, done: list[Embedded]) -> tuple[float, float]:
        """Without the cache and with it, on a few clips with the model warm; reading included."""
        sample = done[:: -(-len(done) // TIMED_CLIPS)]
        spent = np.zeros(3)
        for number, one in enumerate([sample[0], *sample]):
            marks = [time.perf_counter()]
            windows = self.cutting.conditioned(self.cutting.clip(one.clip).windows)
            marks.append(time.perf_counter())
            self.encoder.run(windows)
            marks.append(time.perf_counter())
            self._cache.load(self._key(windows))
            spent += np.diff([*marks, time.perf_counter()]) * (number > 0)
        cutting, running, loading = (1000 * spent / len(sample)).tolist()
        return cutting + running, cutting + loading

    def _key(self, windows: Floats) -> str:
        return content_key(f"{self.encoder.space.id} {self.encoder.variant}", windows)

    def _looked_up(
        self, items: Iterable[tuple[Tag, Floats]]
    ) -> Iterator[tuple[tuple[Tag, str, list[Floats] | None], Floats]]:
        for tag, plain in items:
            windows = self.cutting.conditioned(plain)
            cached = self._cache.load(key := self._key(windows))
            yield (tag, key, cached), windows[:0] if cached else windows

    def _inputs(
        self, contexts: Iterable[tuple[Clip, Context]], lost: list[Dropped]
    ) -> Iterator[tuple[tuple[Embedded, bool], Floats]]:
        for clip, context in contexts:
            try:
                cut = self.cutting.clip(clip)
            except UnusableClipError as error:
                lost.append(dropped(clip.annotation, str(error)))
                continue
            band, rate = clip.annotation.band, self.encoder.space.rate
            in_box = pooling.band_energies(cut.windows, rate, *band) if band else None
            energies = cut.windows.std(axis=1) if in_box is None else in_box
            one = Embedded(clip, context, cut.tiling, energies, boxed=in_box is not None)
            yield (one, False), cut.windows
            if context.background:
                yield (one, True), self.cutting.background(context.background, cut.gain)
