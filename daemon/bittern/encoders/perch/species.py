"""Species scores: Perch's logits for all its classes, or for a list of the user's."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bittern.arrays import Floats
from bittern.disk import locked, write_whole
from bittern.encoders.builds import gate_sets
from bittern.encoders.download import download, sha256
from bittern.encoders.encoder import Encoder
from bittern.encoders.isolated import IsolatedError, isolated
from bittern.encoders.prepare import model_file
from bittern.encoders.runtimes import Runner, onnx_runner
from bittern.encoders.variants import run_in_batches
from bittern.errors import BitternError, did_you_mean
from bittern.tables import (
    DELIMITERS,
    NoHeaderError,
    column_key,
    read_lines,
    read_records,
    read_table,
)

LABELS_HEADER = "inat2024_fsd50k"
LABELS_COPY = "species-labels.txt"
NAME_COLUMNS = ("scientific name", "latin name", "species", "label", "name", LABELS_HEADER)
PROBES = 8
MOST_NAMES_EXPLAINED = 20


@dataclass(frozen=True)
class Species:
    names: list[str]
    runner: Runner

    def logits(self, spatial: Floats) -> Floats:
        return run_in_batches(self.runner, spatial)[0]


def load_species(
    encoder: Encoder,
    model: Path | None = None,
    names: Sequence[str] | None = None,
    labels: Path | None = None,
) -> Species:
    """`labels` is a local copy of the published class list, and `names` a choice from it."""
    if encoder.manifest.family != "perch" or encoder.prepared is None:
        raise BitternError("species scores need --encoder perch")
    folder = encoder.prepared.folder
    known = _class_names(encoder, folder / LABELS_COPY, labels)
    classes = list(range(len(known))) if names is None else match_classes(names, known)
    exact = not encoder.variant.endswith(("int8", "fp16"))
    choice = hashlib.sha256(repr((classes, len(known), exact)).encode()).hexdigest()[:16]
    path = folder / f"species-{choice}.onnx"
    with locked(folder.with_suffix(".lock")):
        if not path.exists():
            from bittern.encoders.perch.head import write_head

            source = model_file(encoder.manifest, model)
            if sha256(source) != encoder.space.weights:
                raise BitternError(
                    "scores for this species list have not been prepared; give --model the whole "
                    "perch_v2.onnx, or make the bundle with the same --species"
                )
            probes = gate_sets(folder, encoder.manifest)[0][0][:PROBES]
            try:
                isolated(write_head, source, path, classes, len(known), probes, exact=exact)
            except IsolatedError as error:
                raise BitternError(f"cannot score species with {source}: {error}") from error
            write_whole(folder / LABELS_COPY, "\n".join(known).encode())
    return Species([known[index] for index in classes], onnx_runner(path))


def _class_names(encoder: Encoder, copy: Path, given: Path | None) -> list[str]:
    if given is None and copy.exists():
        given = copy
    elif given is None and encoder.manifest.labels:
        given = download(encoder.manifest.labels, "--labels")
    elif given is None:
        raise BitternError("species scores need the model's class list: pass --labels FILE")
    lines = (line.strip() for line in given.read_text("utf-8-sig").splitlines())
    return [line for line in lines if line and line != LABELS_HEADER]


def match_classes(names: Sequence[str], known: list[str]) -> list[int]:
    def folded(name: str) -> str:
        return " ".join(name.replace("_", " ").casefold().split())

    index = {folded(name): number for number, name in enumerate(known)}
    # BirdNET's lists are written "Scientific name_Common name".
    found = {n: index.get(folded(n), index.get(folded(n.partition("_")[0]))) for n in names}
    if unknown := [name for name, number in found.items() if number is None]:
        lines = [f"  {n!r}{did_you_mean(n, known)}" for n in unknown[:MOST_NAMES_EXPLAINED]]
        raise BitternError(
            f"{len(unknown)} of the {len(found)} species match no class (Perch uses scientific "
            "names):\n" + "\n".join(lines)
        )
    if not found:
        raise BitternError("the species list is empty")
    return sorted({number for number in found.values() if number is not None})


def read_species_list(path: Path) -> list[str]:
    """One name to a line, or a table with a column of scientific names."""
    with suppress(NoHeaderError):
        table = read_table(path, [*NAME_COLUMNS, "common name", "english name", "code", "notes"])
        if column := table.column(*NAME_COLUMNS):
            return [name for row in table.rows if (name := row.get(column))]
    lines = read_lines(path)
    delimiter = max(DELIMITERS, key="".join(lines).count)
    names = [next(filter(None, cells)) for _, cells in read_records(path, lines, delimiter)]
    headers = [
        n for n, name in enumerate(names) if column_key(name) in map(column_key, NAME_COLUMNS)
    ]
    return names[headers[0] + 1 :] if headers else names
