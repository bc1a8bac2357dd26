"""Programs and traces that a test needs. Without a program the test skips, or fails when CI=true."""

import os
import shutil
from pathlib import Path

import pytest

from loadtest.scenarios import NO_TRACES, traces_folder

ROOT = Path(__file__).parents[2]


def missing(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def program(name):
    """`make tools` installs them."""
    return shutil.which(name) or missing(f"{name} is not on PATH")


def trace(relative=""):
    """A file among the public traces. The test skips without them, as a clone does not have them."""
    return folder / relative if (folder := traces_folder()) else pytest.skip(NO_TRACES)
