import pytest

from tests.support.operators import scenario


@pytest.fixture
def start(make_cluster):
    """Makes a cluster with these manifests, and runs it for a while."""

    def make(*manifests, after="5s", **more):
        cluster = make_cluster(**scenario(*manifests, **more))
        cluster.advance(after)
        return cluster

    return make
