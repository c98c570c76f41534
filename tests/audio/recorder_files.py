"""Generators of the bytes that recorders write."""

import io
import struct

import numpy as np
import soundfile

RATE = 16_000
MOTH = "24526B065D325963"


def noise(frames, channels=1, seed=0):
    """16-bit samples, none of them zero."""
    return np.random.default_rng(seed).integers(-9000, 9000, (frames, channels), np.int16) | 1


def chunk(name, body, pad=True):
    return name + struct.pack("<I", len(body)) + body + b"\0" * (pad and len(body) % 2)


def wav(samples=None, *, rate=RATE, before=b"", after=b"", declared=None):
    samples = noise(500) if samples is None else samples
    stride = 2 * samples.shape[1]
    layout = struct.pack("<HHIIHH", 1, samples.shape[1], rate, rate * stride % 2**32, stride, 16)
    size = struct.pack("<I", samples.nbytes if declared is None else declared)
    body = chunk(b"fmt ", layout) + before + b"data" + size + samples.tobytes() + after
    return chunk(b"RIFF", b"WAVE" + body, pad=False)


def encoded(samples, container, subtype=None, rate=RATE):
    out = io.BytesIO()
    soundfile.write(out, samples, rate, subtype, format=container)
    return out.getvalue()


def flac_declaring(samples, frames):
    data = encoded(samples, "FLAC")
    return data[:22] + frames.to_bytes(4) + data[26:]


def flac_tagged(**tags):
    data = encoded(noise(500), "FLAC")
    texts = [f"{key}={value}".encode() for key, value in tags.items()]
    block = struct.pack("<II", 0, len(texts))
    block += b"".join(struct.pack("<I", len(text)) + text for text in texts)
    replaced = 46 + int.from_bytes(data[43:46])  # the encoder's own comments follow STREAMINFO
    return data[:43] + len(block).to_bytes(3) + block + data[replaced:]


def moth_info(comment, artist=f"AudioMoth {MOTH}"):
    """The list that puts an AudioMoth's audio at byte 488."""
    tags = chunk(b"ICMT", comment.encode().ljust(384, b"\0"))
    return chunk(b"LIST", b"INFO" + tags + chunk(b"IART", artist.encode().ljust(32, b"\0")))


def marker(units):
    bits = [1 if units >> bit & 1 else -1 for bit in range(32)]
    return np.array(bits + [0] * 224, np.int16)[:, None]


def guano(*lines):
    return chunk(b"guan", "\n".join(["GUANO|Version:1.0", *lines]).encode(), pad=False)


def wamd(records, version=1):
    records = {0: struct.pack("<H", version), **records}
    body = b"".join(struct.pack("<HI", tag, len(value)) + value for tag, value in records.items())
    return chunk(b"wamd", body)


def save(folder, name, data):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def damaged(data, edits, keep):
    """`data` with some bytes overwritten, then cut short."""
    data = bytearray(data)
    for at, byte in edits:
        data[at % len(data)] = byte
    return bytes(data[:keep])
