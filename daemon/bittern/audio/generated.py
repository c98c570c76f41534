"""A made-up survey for the demo: five kinds of call, over four recorders' backgrounds."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import soundfile

from bittern.arrays import Doubles
from bittern.disk import replacing
from bittern.encoders.probes import coloured_noise, tone

RATE = 32_000
FILE_SECONDS, SECONDS_PER_CALL = 120, 15
FIRST_NIGHT = datetime(2026, 5, 1, 20, tzinfo=UTC)
RECORDERS = {"RIDGE": 0.9, "MARSH": 0.7, "CREEK": 0.5, "MEADOW": 0.8}  # how red the noise is
# Seconds, pitch in Hz, its glide within a note, notes a second, and harmonics.
CALLS = {
    "boom": (3.0, 150, -0.1, 0.67, 2),
    "howl": (4.0, 420, 0.25, 0.25, 6),
    "croak": (2.0, 900, 0.0, 9.0, 4),
    "whistle": (2.0, 3400, -0.35, 2.0, 1),
    "trill": (2.5, 6500, 0.2, 22.0, 1),
}


def call(kind: str, random: np.random.RandomState) -> Doubles:
    seconds, pitch, glide, notes, harmonics = CALLS[kind]
    beat = np.arange(int(seconds * RATE), dtype=np.float64) / RATE * notes % 1
    pitches = pitch * random.uniform(0.96, 1.04) * (1 + glide * beat)
    sound: Doubles = tone(pitches, RATE, harmonics) * np.sin(np.pi * beat) ** 2
    return sound


def soundscape(seconds: int, redness: float, random: np.random.RandomState) -> Doubles:
    sound = coloured_noise(random, seconds * RATE, redness) * 0.004
    for slot in range(seconds // SECONDS_PER_CALL):
        voice = call(random.choice(list(CALLS)), random) * random.uniform(0.05, 0.2)
        start = int((slot * SECONDS_PER_CALL + random.uniform(5, 7)) * RATE)
        sound[start : start + len(voice)] += voice
    return sound


def write_survey(folder: Path, files_each: int = 4) -> None:
    for number, (aru, redness) in enumerate(RECORDERS.items()):
        for index in range(files_each):
            start = FIRST_NIGHT + timedelta(hours=3 * index)
            path = folder / aru / f"{aru}_{start:%Y%m%d_%H%M%S}.flac"
            if not path.exists():
                sound = soundscape(FILE_SECONDS, redness, np.random.RandomState([number, index]))
                with replacing(path) as temporary:
                    soundfile.write(temporary, sound, RATE)
