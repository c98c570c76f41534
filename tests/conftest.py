import os

from hypothesis import settings

from tests.rigs import ROOT

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# Prepared models are shared by every test and kept between runs.
os.environ["BITTERN_MODELS"] = str(ROOT / ".cache" / "models")
