from pathlib import Path

import pytest

from apiserver.model.input.fields import Field
from schedulers.extensions import load, locate


@pytest.fixture
def calls():
    """Return the list in which the plugins of probes.py record their calls."""
    noted = load(
        locate(Field("tests.schedulers.engines.kube.probes:Trace", "test"), Path(), {}, "", object)
    ).note.__globals__["calls"]
    noted.clear()
    return noted
