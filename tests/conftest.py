import os

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from bittern.cores import LIBRARY_THREADS
from tests.rigs import ROOT

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
# Hypothesis also draws on constants in whichever modules are loaded, which differs between runs.
providers._get_local_constants = lambda: providers._local_constants

# Prepared models are shared by every test and kept between runs.
os.environ["BITTERN_MODELS"] = str(ROOT / ".cache" / "models")
os.environ.update(dict.fromkeys(LIBRARY_THREADS, "1"))


@pytest.fixture
def apart(tmp_path):
    """A field whose base is not yet running."""
    from tests.field import Field

    return Field(tmp_path)


@pytest.fixture
def field(apart):
    with apart.base():
        yield apart
