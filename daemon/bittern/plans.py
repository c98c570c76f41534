"""From settings to a plan for embedding."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from bittern.arrays import Floats
from bittern.audio.conditioning import centred_in
from bittern.audio.files import AudioFile
from bittern.audio.fingerprint import first_frames
from bittern.audio.folders import walk
from bittern.audio.resample import resample
from bittern.encoders.encoder import Encoder, load_encoder
from bittern.encoders.manifest import Manifest
from bittern.encoders.perch.species import Species, load_species, read_species_list
from bittern.errors import BadAudioError
from bittern.pipeline import Plan
from bittern.settings import Settings

GATE_WINDOWS = 16


def make_plan(settings: Settings, audio: Sequence[Path] = ()) -> Plan:
    """If the model has to be prepared, its variants are also judged on some of `audio`."""
    encoder = load_encoder(
        settings.encoder,
        model=settings.model,
        precision=settings.precision,
        threads=settings.threads,
        raw=settings.raw,
        own_audio=partial(sample_windows, audio),
    )
    return plan_for(encoder, settings)


def plan_for(encoder: Encoder, settings: Settings) -> Plan:
    hop = round((settings.hop or encoder.manifest.hop) * encoder.space.rate)
    species = _species(encoder, settings)
    return Plan(encoder, hop, settings.channels, settings.skip_quiet, species, settings.top)


def _species(encoder: Encoder, settings: Settings) -> Species | None:
    if settings.species is None:
        return None
    names = None if settings.species == "all" else read_species_list(Path(settings.species))
    return load_species(encoder, settings.model, names, settings.labels)


def sample_windows(paths: Sequence[Path], manifest: Manifest) -> Floats | None:
    """One from the middle of each of a few files, spread over all that there are."""
    files = [path for path in paths if path.is_file()]
    for folder in filter(Path.is_dir, paths):
        files += sorted(Path(name) for name, _ in walk(folder, lambda _: None))
    windows = []
    for path in files[:: max(1, -(-len(files) // GATE_WINDOWS))]:
        with suppress(BadAudioError, OSError), AudioFile(path) as audio:
            frames = round(manifest.window * audio.rate)
            start = max(0, min((audio.frames - frames) // 2, 60 * audio.rate))
            samples = resample(first_frames(audio.blocks(start), frames), audio.rate, manifest.rate)
            windows.append(centred_in(samples[: manifest.samples], manifest.samples))
    return np.array(windows) if windows else None
