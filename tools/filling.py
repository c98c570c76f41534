"""Stores filled as a gateway would fill them, from real audio or from given vectors."""

import hashlib
from functools import cache

import numpy as np

from bittern.audio.files import AudioFile
from bittern.audio.fingerprint import head_digest
from bittern.audio.recorders import describe
from bittern.base.intake import take_in
from bittern.encoders.encoder import load_encoder
from bittern.link.codecs import encode_activity, encode_vectors, row_type
from bittern.link.messages import MAX_WINDOWS, VERSION, Shipment, Windows, pack
from bittern.pipeline import Plan, Track, embed_batches
from bittern.records import BANDS, LOCAL_GATEWAY, Recording
from tools.standins import model_file


def send(store, items):
    parcels = [(number, pack(item)) for number, item in enumerate(items)]
    shipment = Shipment(VERSION, LOCAL_GATEWAY, "0" * 16, "0" * 16, 1, 0, parcels)
    receipt = take_in(store, shipment, 0.0).receipt
    if len(receipt.stored) != len(items):
        raise RuntimeError(f"the base refused a parcel: {receipt}")


def send_windows(store, space, recording, hop, starts, vectors, activity, **more):
    """`vectors` are floats, or rows already in the int8 codec."""
    if vectors.dtype.names is None:
        packed = encode_vectors(vectors.astype(np.float32), "int8")
        vectors = np.frombuffer(packed, row_type("int8", space.dimensions))
    parts = [slice(n, n + MAX_WINDOWS) for n in range(0, max(1, len(starts)), MAX_WINDOWS)]
    items = [
        Windows(
            *(space.id, recording.id, hop, "fp32"),
            starts=tuple(starts[part].tolist()),
            vectors=vectors[part].tobytes(),
            activity=encode_activity(activity[part]),
            levels=bytes(BANDS * len(starts[part])),
            **more,
        )
        for part in parts
    ]
    send(store, items)


@cache
def plan_for(name):
    encoder = load_encoder(name, model=model_file(name), threads=1)
    return Plan(encoder, encoder.space.window // 2)


def embedded(plan, blocks, rate, floor):
    """The starts, vectors and activity of some audio."""
    batches = ((None, batch) for batch in Track(plan, rate, 0, floor).whole(blocks))
    with plan.pool() as pool:
        done = [batch for _, batch in embed_batches(plan, pool, batches)]
    columns = ("starts", "vectors", "activity")
    return [np.array([x for batch in done for x in getattr(batch, name)]) for name in columns]


def add_files(store, paths, encoder):
    plan, floors = plan_for(encoder), {}
    for path in paths:
        origin = describe(path)
        with AudioFile(path) as audio:
            recording = Recording(
                hashlib.sha256(bytes(path)).hexdigest()[:32],
                *(origin.aru, audio.rate, audio.channels, audio.frames),
                path=str(path),
                head=head_digest(audio),
                anchors=((0, origin.start.timestamp()),) if origin.start else (),
                time_source=origin.time_source,
            )
            floor = floors.setdefault(origin.aru, plan.noise_floor())
            columns = embedded(plan, audio.blocks(), audio.rate, floor)
        send(store, [plan.encoder.space, recording])
        send_windows(store, plan.encoder.space, recording, plan.hop, *columns)
