from pathlib import Path

import pytest

from apiserver.model.input.fields import Field
from schedulers.extensions import load, locate


@pytest.fixture
def kube(make_cluster):
    """Return a factory of clusters with one kube scheduler.

    Keywords but `model` and `think` configure the scheduler.
    """

    def make(model="unchecked-binding", think="1ms", **config):
        scheduler = {"name": "default-scheduler", "thinkTime": {"task": think}, "config": config or None}
        return make_cluster(schedulers=[scheduler], concurrency={"model": model})

    return make


@pytest.fixture
def calls():
    """Return the list in which the plugins of probes.py record their calls."""
    noted = load(
        locate(Field("tests.schedulers.engines.kube.probes:Trace", "test"), Path(), {}, "", object)
    ).note.__globals__["calls"]
    noted.clear()
    return noted
