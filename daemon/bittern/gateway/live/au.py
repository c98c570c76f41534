"""How a capture process hands over audio: as 16-bit Sun AU, whose header suits a pipe."""

import struct

HEADER = struct.Struct(">4s5I")  # magic, offset of the audio, size, encoding, rate, channels
MAX_LIVE_CHANNELS, LIVE_RATES = 8, range(1000, 384_001)  # within what FLAC can archive
OVERFLOWED = 75  # the exit code of a process whose card lost samples


def header(rate: int, channels: int) -> bytes:
    return HEADER.pack(b".snd", HEADER.size, 2**32 - 1, 3, rate, channels)
