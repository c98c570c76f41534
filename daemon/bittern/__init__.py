"""Bittern: wildlife recorder audio to vectors, in the field."""

import importlib.util
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bittern.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # Loaded on first use: the command must set its thread limits before NumPy is imported.
        if not name.startswith("_") and importlib.util.find_spec(f"bittern.{name}") is None:
            api = importlib.import_module("bittern.api")
            if name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module 'bittern' has no attribute {name!r}")
