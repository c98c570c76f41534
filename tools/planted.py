"""Synthetic vectors with known types of event, sent through the base's real intake."""

from dataclasses import dataclass, field

import numpy as np

from bittern.link.codecs import encode_vectors, row_type
from bittern.records import Recording, Space, TimeSource
from tools.filling import send, send_windows

RATE, WINDOW, HOP = 32_000, 160_000, 80_000
SLOT = 10  # windows, of which one to three hold an event
FIRST_UTC = 1_780_000_000 // 86400 * 86400
TYPES = 20
RARE = TYPES  # the number of the rare type; any higher one is another
TRAITS = 8  # directions in which the events of one type differ


@dataclass
class Field:
    """Recorders that each hear their own background, and calls of unequally common types.

    A window is a direction that all share, plus its recorder's, plus noise. An event adds its
    type's direction, varied in several traits and in strength.
    """

    dimensions: int = 1536
    arus: int = 10
    windows_per_file: int = 1440  # an hour
    file_every: int = 3600  # seconds
    aru_strength: float = 0.4
    seed: int = 0
    truth: dict = field(default_factory=dict)  # for each recording's id, the type in each slot

    def __post_init__(self):
        self.space = Space("planted", "synthetic", RATE, WINDOW, "raw", self.dimensions)
        self._random = np.random.default_rng(self.seed)
        self._types = self._directions(TYPES + 4)
        self._traits = self._directions(TYPES + 4, TRAITS) * np.float32(0.4 / TRAITS**0.5)
        self._places = self._directions(1) + self.aru_strength * self._directions(self.arus)
        self._noise = self._directions(4096) * np.float32(0.5 / 2**0.5)
        self._quiet = [self._encoded(place + self._noisy(256)) for place in self._places]
        shares = 1 / np.arange(1, TYPES + 1)
        self._shares = shares / shares.sum()

    def record(self, store, windows, *, types=TYPES, rare=0, rare_type=RARE):
        """Sends so many more windows, with `rare` events of a rare type among them."""
        slots, shares = windows // SLOT, self._shares[:types] / self._shares[:types].sum()
        kinds = self._random.choice(types, slots, p=shares)
        kinds[self._random.choice(slots, rare, replace=False)] = rare_type
        send(store, [self.space])
        per_file = self.windows_per_file // SLOT
        for first in range(0, slots, per_file * 20):
            with store.transaction():
                for start in range(first, min(slots, first + per_file * 20), per_file):
                    self._send_file(store, kinds[start : start + per_file])

    def type_of(self, event):
        return int(self.truth[event.recording][round(event.offset * RATE) // (SLOT * HOP)])

    def _send_file(self, store, kinds):
        turn, aru = divmod(len(self.truth), self.arus)
        count, random = len(kinds) * SLOT, self._random
        recording = Recording(
            *(f"{self.seed:016x}{len(self.truth):016x}", f"ARU{aru}", RATE, 1, (count + 1) * HOP),
            path=f"ARU{aru}/{turn}.wav",
            anchors=((0, FIRST_UTC + turn * self.file_every),),
            time_source=TimeSource.NAME,
        )
        self.truth[recording.id] = kinds
        traits = random.standard_normal((len(kinds), 1, TRAITS), np.float32)
        calls = self._types[kinds] + (traits @ self._traits[kinds])[:, 0]
        calls *= random.uniform(0.5, 1.2, (len(kinds), 1)).astype(np.float32)
        lengths = random.integers(1, 4, len(kinds))
        within = np.arange(count) % SLOT - random.integers(1, SLOT - 3, len(kinds)).repeat(SLOT)
        active = (within >= 0) & (within < lengths.repeat(SLOT))
        rows = self._quiet[aru][random.integers(256, size=count)]
        heard = calls.repeat(lengths, axis=0) + self._places[aru] + self._noisy(active.sum())
        rows[active] = self._encoded(heard)
        activity = np.where(active, random.uniform(4, 30, count), random.uniform(0, 2, count))
        send(store, [recording])
        send_windows(store, self.space, recording, HOP, np.arange(count) * HOP, rows, activity)

    def _directions(self, *shape):
        drawn = self._random.standard_normal((*shape, self.dimensions), np.float32)
        return drawn / np.float32(self.dimensions**0.5)

    def _noisy(self, count):
        """Sums of two from a pool, which is much quicker than drawing every value."""
        first, second = self._random.integers(len(self._noise), size=(2, count))
        return self._noise[first] + self._noise[second, ::-1]

    def _encoded(self, vectors):
        return np.frombuffer(encode_vectors(vectors, "int8"), row_type("int8", self.dimensions))
