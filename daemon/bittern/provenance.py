"""What a paper needs to say about how a set of vectors was made."""

import json
from importlib.metadata import version

import msgspec

from bittern.records import Space

FORMAT = 1
IN_FOLDER = "_provenance.json"  # DuckDB and Spark pass over names that begin with an underscore


def provenance(space: Space, **details: object) -> str:
    described = {"id": space.id} | msgspec.structs.asdict(space)
    return json.dumps(
        {"format": FORMAT, "bittern": version("bittern"), "space": described} | details
    )
