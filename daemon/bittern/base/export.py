"""The store's windows, written out for other programs."""

from pathlib import Path

from bittern.base.store import Selection, Store
from bittern.errors import BitternError
from bittern.npz import write_npz
from bittern.provenance import provenance


def export(store: Store, selection: Selection, out: Path) -> int:
    if out.suffix.lower() != ".npz":
        raise BitternError(f"--out {out} must end in .npz")
    space = selection.space
    made_by = store.rows("SELECT gateway, variant, codec FROM variants WHERE space = ?", space.id)
    variants = [dict(zip(("gateway", "variant", "codec"), row, strict=True)) for row in made_by]
    chosen = {"arus": list(selection.arus), "since": selection.since, "until": selection.until}
    details = provenance(space, variants=variants, selection=chosen)
    return write_npz(out, store.read(selection), space.dimensions, details)
