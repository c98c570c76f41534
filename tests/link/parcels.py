"""Small, well-formed items and shipments."""

import numpy as np

from bittern.link.codecs import encode_activity, encode_vectors
from bittern.link.messages import VERSION, Health, Shipment, Windows, pack
from bittern.records import BANDS, Recording, Space

SPACE = Space("test", "weights", 1000, 5000, "raw", 64)
RECORDING = Recording("a" * 32, "pond", 1000, 1, 3_600_000, anchors=((0, 1.8e9),))
HEALTH = Health(1.8e9, "test", "fp32", clock_synchronised=True, free_bytes=0)


def windows(starts, activity=0.0, recording=RECORDING, **more):
    vectors = np.random.default_rng(starts).normal(size=(len(starts), 64)).astype(np.float32)
    return Windows(
        *(SPACE.id, recording.id, 2500, "fp32"),
        starts=tuple(starts),
        vectors=encode_vectors(vectors, "int8"),
        activity=encode_activity(np.full(len(starts), activity)),
        levels=bytes(BANDS * len(starts)),
        **more,
    )


def shipment(*items, gateway="local"):
    parcels = [(n, item if isinstance(item, bytes) else pack(item)) for n, item in enumerate(items)]
    return Shipment(VERSION, gateway, "0" * 16, "0" * 16, 1, 0, parcels)
