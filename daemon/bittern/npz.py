"""The .npz that `embed` and `export` write, in bounded memory and without pickle."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib.format import dtype_to_descr, write_array, write_array_header_1_0
from numpy.typing import NDArray

from bittern.arrays import Doubles
from bittern.disk import replacing
from bittern.rows import Rows


def write_npz(out: Path, chunks: Iterable[Rows], dimensions: int, provenance: str) -> int:
    """Gives the number of windows. `provenance` is JSON that says how they were made."""
    types = {"vectors": "<f4", "time": "<f8", "offset": "<f8", "activity": "<f4"}
    with replacing(out) as temporary, ExitStack() as stack:
        spools = {
            name: stack.enter_context(tempfile.TemporaryFile(dir=out.parent)) for name in types
        }
        texts: dict[str, list[tuple[str, int]]] = {"aru": [], "path": [], "site": []}
        scores, count = _Scores(), 0
        for rows in chunks:
            for name, spool in spools.items():
                spool.write(np.ascontiguousarray(getattr(rows, name), types[name]).tobytes())
            for name, runs in texts.items():
                text, before = getattr(rows, name), 0
                if runs and runs[-1][0] == text:
                    before = runs.pop()[1]
                runs.append((text, before + len(rows.time)))
            scores.add(count, rows.species)
            count += len(rows.time)
        archive = stack.enter_context(zipfile.ZipFile(temporary, "w", compresslevel=1))
        for name, spool in spools.items():
            shape = (count, dimensions) if name == "vectors" else (count,)
            with _member(archive, name, np.dtype(types[name]), shape) as member:
                spool.seek(0)
                shutil.copyfileobj(spool, member, 1 << 20)
            spool.close()
        archive.compression = zipfile.ZIP_DEFLATED
        for name, runs in texts.items():
            _write_runs(archive, name, runs)
        for name, array in {"provenance": np.array(provenance), **scores.arrays(count)}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array(member, array)
    return count


def _member(
    archive: zipfile.ZipFile, name: str, dtype: np.dtype[Any], shape: tuple[int, ...]
) -> IO[bytes]:
    member = archive.open(f"{name}.npy", "w", force_zip64=True)
    header = {"descr": dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    write_array_header_1_0(member, header)
    return member


def _write_runs(archive: zipfile.ZipFile, name: str, runs: list[tuple[str, int]]) -> None:
    dtype = np.dtype(f"<U{max([1, *(len(text) for text, _ in runs)])}")
    with _member(archive, name, dtype, (sum(count for _, count in runs),)) as member:
        for text, count in runs:
            for done in range(0, count, 4096):
                member.write(np.array(text, dtype).tobytes() * min(4096, count - done))


class _Scores:
    """Top labels, as indexes into the labels that occur: names in every row would be huge."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._chunks: list[tuple[int, Doubles]] = []

    def add(self, first: int, species: list[list[tuple[str, float]]]) -> None:
        if width := max(map(len, species), default=0):
            chunk = np.full((len(species), width, 2), (-1, np.nan))
            for row, pairs in zip(chunk, species, strict=True):
                for cell, (name, logit) in zip(row, pairs, strict=False):
                    cell[:] = self._numbers.setdefault(name, len(self._numbers)), logit
            self._chunks.append((first, chunk))

    def arrays(self, count: int) -> dict[str, NDArray[Any]]:
        if not self._chunks:
            return {}
        whole = np.full(
            (count, max(c.shape[1] for _, c in self._chunks), 2), (-1, np.nan), np.float32
        )
        for first, chunk in self._chunks:
            whole[first : first + len(chunk), : chunk.shape[1]] = chunk
        names = np.array(list(self._numbers))
        return {
            "labels": names,
            "top_labels": whole[..., 0].astype(np.int32),
            "top_logits": whole[..., 1],
        }
