"""What tests need from outside the checkout."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"


def missing(reason):
    """Skip for want of a rig; in CI, where every rig must be there, fail."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        missing(f"needs the shared test data at {path}")
    return path


def program(name):
    return shutil.which(name) or missing(f"needs {name} on PATH")


def root(purpose):
    if os.geteuid():
        missing(f"needs root, to {purpose}")
