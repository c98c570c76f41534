"""Arrays stored under the hash of all that made them, so that none can be stale."""

import hashlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from bittern.disk import replacing


def content_key(recipe: str, content: NDArray[Any]) -> str:
    digest = hashlib.sha256(f"{recipe} {content.dtype} {content.shape}".encode())
    digest.update(np.ascontiguousarray(content).data)
    return digest.hexdigest()


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def load(self, key: str) -> list[NDArray[Any]] | None:
        """None if the entry is missing or damaged."""
        try:
            with self._path(key).open("rb") as file, np.load(file) as stored:
                return [stored[name] for name in stored.files]
        except (OSError, ValueError, EOFError, BadZipFile):
            return None

    def save(self, key: str, arrays: list[NDArray[Any]]) -> None:
        with replacing(self._path(key)) as temporary:
            np.savez(temporary, *arrays, allow_pickle=False)

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.npz"
