from pathlib import Path

import pytest

from apiserver.model.input.fields import Field
from schedulers.extensions import load, locate


@pytest.fixture
def kube(make_cluster):
    """A cluster with one kube scheduler. The keywords are its configuration's, or `model` and `think`."""

    def make(model="unchecked-binding", think="1ms", **config):
        scheduler = {"name": "default-scheduler", "thinkTime": {"task": think}, "config": config or None}
        return make_cluster(schedulers=[scheduler], concurrency={"model": model})

    return make


@pytest.fixture
def calls():
    """What the plugins of probes.py have noted."""
    noted = load(
        locate(Field("tests.schedulers.engines.kube.probes:Trace", "test"), Path(), {}, "", object)
    ).note.__globals__["calls"]
    noted.clear()
    return noted
