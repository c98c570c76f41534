"""A child process that writes one sound card's audio to its standard output, as Sun AU.

PortAudio lists devices once, and can hang with a card. A process for each card isolates both.
"""

import os
import sys
from array import array
from typing import Any

from bittern.gateway.live.au import MAX_LIVE_CHANNELS, OVERFLOWED, header
from bittern.process import die_with_parent

RATES = (48_000, 44_100, 32_000, 96_000, 192_000, 384_000, 256_000, 250_000, 24_000, 16_000, 8_000)
BLOCK_SECONDS = 0.05
SOFTWARE_CHANNELS = 32  # what ALSA's plugins claim, whatever is behind them


def input_devices() -> list[dict[str, Any]]:
    import sounddevice

    return [device for device in sounddevice.query_devices() if device["max_input_channels"]]


def find_device(devices: list[dict[str, Any]], wanted: str) -> dict[str, Any]:
    name = wanted.casefold()
    exact = [device for device in devices if device["name"].casefold() == name]
    found = exact or [device for device in devices if name in device["name"].casefold()]
    if len(found) != 1:
        choices = ", ".join(repr(device["name"]) for device in found or devices) or "none"
        count = "several sound cards match" if found else "no free sound card matches"
        raise LookupError(f"{count} {wanted!r}; there are: {choices}")
    return found[0]


def _capture(wanted: str) -> int:
    import sounddevice

    device = find_device(input_devices(), wanted)
    channels = device["max_input_channels"]
    channels = 2 if channels >= SOFTWARE_CHANNELS else min(channels, MAX_LIVE_CHANNELS)
    refusal: Exception = LookupError()
    for rate in (*RATES, int(device["default_samplerate"])):
        try:
            stream = sounddevice.RawInputStream(rate, 0, device["index"], channels, "int16", "high")
        except sounddevice.PortAudioError as error:
            refusal = error
            continue
        with stream, os.fdopen(1, "wb", closefd=False) as out:
            out.write(header(rate, channels))
            while True:
                block, overflowed = stream.read(round(BLOCK_SECONDS * rate))
                if overflowed:
                    return OVERFLOWED
                samples = array("h", bytes(block))
                samples.byteswap()
                out.write(samples)
                out.flush()
    raise refusal


if __name__ == "__main__":
    die_with_parent()
    try:
        sys.exit(_capture(sys.argv[1]))
    except Exception as error:
        sys.exit(str(error))
