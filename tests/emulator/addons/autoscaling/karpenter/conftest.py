import pytest

from tests.support.apps import SCHEDULER


@pytest.fixture
def launched(make_cluster):
    """Return a factory of clusters whose nodes take 5 s to come. Keywords are the scenario's `karpenter` settings."""

    def start(*manifests, until="30s", **karpenter):
        settings = {"provisionTime": "5s"} | karpenter
        cluster = make_cluster(schedulers=SCHEDULER, manifests=list(manifests), karpenter=settings)
        cluster.advance(until)
        return cluster

    return start
