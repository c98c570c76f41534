"""Sounds with their labels, as the pages list them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from bittern.analysis.companion.results import Event
from bittern.base.labels import Label, labels_on
from bittern.base.search.sounds import Sound, sounds_of_events
from bittern.base.store import Store
from bittern.records import Space


def event_cards(store: Store, space: Space, events: Sequence[Event]) -> list[dict[str, Any]]:
    return cards(store, sounds_of_events(store, space, events))


def cards(store: Store, sounds: Sequence[Sound]) -> list[dict[str, Any]]:
    """`heard` and `spread` say of each label whether it is present or known to be absent."""
    rates = {s.recording: getattr(store.recording(s.recording), "rate", 1) for s in sounds}
    shown = [asdict(sound) for sound in sounds]
    for kind in "heard", "spread":
        labels: dict[str, list[Label]] = defaultdict(list)
        for label in labels_on(store, list(rates), heard=kind == "heard"):
            labels[label.recording].append(label)
        for sound, card in zip(sounds, shown, strict=True):
            rate = rates[sound.recording]
            card[kind] = {
                n.label: n.present for n in labels[sound.recording] if _is_on(n, sound, rate)
            }
    return shown


def _is_on(label: Label, sound: Sound, rate: int) -> bool:
    same_channel = not (label.channel and sound.channel) or label.channel == sound.channel
    shared = sound.overlap(label.start / rate, (label.stop - label.start) / rate)
    return bool(label.label) and same_channel and shared > 0.51
