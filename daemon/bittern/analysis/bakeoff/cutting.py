"""A clip's audio as one encoder's windows."""

from dataclasses import dataclass

import numpy as np

from bittern.analysis.bakeoff import background
from bittern.analysis.bakeoff.dataset import Clip, Source
from bittern.analysis.bakeoff.settings import Settings
from bittern.analysis.bakeoff.tape import Tapes
from bittern.arrays import Floats
from bittern.audio import conditioning
from bittern.audio.conditioning import Window, centred_in, condition
from bittern.encoders.encoder import Encoder


class UnusableClipError(Exception):
    """Its message is the reason that the report lists."""


def window_starts(samples: int, length: int, hop: int) -> list[int]:
    """As in the daemon, the last window ends with the audio."""
    last = max(0, samples - length)
    return [*range(0, last, hop), last]


@dataclass(frozen=True)
class Cut:
    windows: Floats  # with the clip's gain, but before any scaling of single windows
    tiling: list[int]  # the windows that cover the clip without overlap, bar the last
    gain: float


class Cutting:
    def __init__(self, encoder: Encoder, settings: Settings, tapes: Tapes) -> None:
        self._space, self._tapes = encoder.space, tapes
        self.hop = max(1, round((settings.hop or encoder.manifest.hop) * self._space.rate))
        self._truncates = settings.as_report and encoder.manifest.family == "eat"

    def clip(self, clip: Clip) -> Cut:
        gain, length = self._gain(clip), self._space.window
        windows: list[Floats] = []
        tiling = []
        for start, end in clip.spans:
            audio = self.read(clip.source, start, end)[: length if self._truncates else None]
            starts, covered = window_starts(len(audio), length, self.hop), 0
            for first in starts:
                if first >= covered or first == starts[-1]:
                    tiling.append(len(windows))
                    covered = first + length
                windows.append(centred_in(audio[first : first + length], length))
        return Cut(np.stack(windows) * np.float32(gain), tiling, gain)

    def background(self, stretch: background.Stretch, gain: float) -> Floats:
        """With the clip's gain, so that the two keep their relative level."""
        audio = self.read(stretch.source, stretch.start, stretch.start + background.SECONDS)
        length = self._space.window
        starts = window_starts(len(audio), length, self.hop)
        windows = [centred_in(audio[first : first + length], length) for first in starts]
        return np.stack(windows) * np.float32(gain)

    def conditioned(self, windows: Floats) -> Floats:
        space = self._space
        if space.preprocessing == "lufs":  # done already, with one gain for the clip
            return windows
        settings = space.preprocessing, space.rate, space.window
        return np.stack([condition(Window(0, one, one), *settings) for one in windows])

    def read(self, source: Source, start: float, end: float) -> Floats:
        return self._tapes.read(source.path, start, end, self._space.rate)

    def _gain(self, clip: Clip) -> float:
        if self._space.preprocessing != "lufs":
            return 1.0
        before, after = conditioning.LUFS_BEFORE, conditioning.LUFS_AFTER
        parts = [self.read(clip.source, start - before, end + after) for start, end in clip.spans]
        audio = np.concatenate(parts)
        loudness = conditioning.loudness(audio, self._space.rate)
        decibels = conditioning.TARGET_LUFS - loudness
        if not np.isfinite(loudness):
            raise UnusableClipError("silent: under -70 LUFS")
        if decibels > conditioning.MAX_GAIN_DB:
            raise UnusableClipError(f"too quiet: needs {decibels:.0f} dB of gain")
        gain = float(10 ** (decibels / 20))
        if (peak := gain * np.abs(audio).max()) > 1:
            raise UnusableClipError(f"clipped: peaks at {peak:.2f} once its loudness is set")
        return gain
