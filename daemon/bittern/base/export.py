"""The store's windows, written out for other programs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bittern.base.store import Selection, Store
from bittern.errors import BitternError
from bittern.npz import Rows, write_npz
from bittern.provenance import provenance


def export(store: Store, selection: Selection, out: Path) -> int:
    if out.suffix.lower() != ".npz":
        raise BitternError(f"--out {out} must end in .npz")
    space = selection.space
    made_by = store.rows("SELECT gateway, variant, codec FROM variants WHERE space = ?", space.id)
    variants = [dict(zip(("gateway", "variant", "codec"), row, strict=True)) for row in made_by]
    chosen = {"arus": list(selection.arus), "since": selection.since, "until": selection.until}
    details = provenance(space, variants=variants, selection=chosen)
    return write_npz(out, stored_rows(store, selection), space.dimensions, details)


def stored_rows(store: Store, selection: Selection) -> Iterator[Rows]:
    for chunk in store.windows(selection):
        track, vectors = chunk.track, store.vectors(selection.space, chunk.ids)
        kept = ~np.isnan(vectors[:, 0])  # a window may be superseded while we read
        yield Rows(
            track.aru,
            track.recording.path,
            vectors[kept],
            chunk.times[kept],
            chunk.starts[kept] / selection.space.rate,
            chunk.activity[kept],
            track.site,
            store.species(chunk.ids[kept]),
        )
