"""Vectors, levels and activity as bytes. The store keeps them as they arrive."""

import numpy as np
from numpy.typing import NDArray

from bittern.arrays import Floats
from bittern.link.messages import Codec, MalformedError, Windows
from bittern.records import BANDS

LARGEST_VALUE = 1e15  # far above any embedding, and its square still fits a float32


def row_type(codec: Codec, dimensions: int) -> np.dtype[np.void]:
    if codec == "float32":
        return np.dtype([("values", "<f4", (dimensions,))])
    return np.dtype([("minimum", "<f4"), ("scale", "<f4"), ("values", "u1", (dimensions,))])


def encode_vectors(vectors: Floats, codec: Codec) -> bytes:
    rows = np.empty(len(vectors), row_type(codec, vectors.shape[1]))
    if codec == "float32":
        rows["values"] = vectors
    else:
        rows["minimum"] = minimum = vectors.min(axis=1)
        rows["scale"] = scale = (vectors.max(axis=1) - minimum) / 255
        steps = (vectors - minimum[:, None]) / np.where(scale > 0, scale, 1)[:, None]
        rows["values"] = np.rint(steps).clip(0, 255)
    return rows.tobytes()


def decode_vectors(packed: bytes, codec: Codec, dimensions: int) -> Floats:
    rows = np.frombuffer(packed, row_type(codec, dimensions))
    vectors: Floats = rows["values"].astype(np.float32)
    if codec == "int8":
        vectors *= rows["scale"][:, None]
        vectors += rows["minimum"][:, None]
    return vectors


def encode_levels(decibels: Floats) -> bytes:
    return np.rint(-2 * decibels).clip(0, 255).astype(np.uint8).tobytes()


def decode_levels(packed: bytes) -> Floats:
    return np.frombuffer(packed, np.uint8).reshape(-1, BANDS) * np.float32(-0.5)


def encode_activity(decibels: Floats) -> bytes:
    return decibels.astype("<f2").tobytes()


def decode_activity(packed: bytes) -> Floats:
    return np.frombuffer(packed, "<f2").astype(np.float32)


def checked_rows(windows: Windows, dimensions: int) -> NDArray[np.void]:
    """The encoded vectors, one row each, once every column is known to be whole and finite."""
    count, row = len(windows.starts), row_type(windows.codec, dimensions)
    sizes = len(windows.vectors), len(windows.activity), len(windows.levels)
    if sizes != (count * row.itemsize, count * 2, count * BANDS):
        raise MalformedError(f"the columns do not hold {count} windows of {dimensions} values")
    if len(windows.species) not in (0, count):
        raise MalformedError("species scores do not match the windows")
    if any(start >= end for start, end, _ in windows.gaps):
        raise MalformedError("a gap ends before it starts")
    rows = np.frombuffer(windows.vectors, row)
    floats = [rows["minimum"], rows["scale"]] if windows.codec == "int8" else [rows["values"]]
    with np.errstate(invalid="ignore"):
        floats.append(decode_activity(windows.activity))
        if not all((np.abs(column) < LARGEST_VALUE).all() for column in floats):
            raise MalformedError("a value is not finite")
    return rows
