import pytest

from tests.support.builders import node
from tests.support.kueue import ANY, HIGH

NODES = (node("n", cpu=64),)


@pytest.fixture
def start(make_cluster):
    def build(*manifests, nodes=NODES, **scenario):
        return make_cluster(
            schedulers=[{"name": "default-scheduler"}], manifests=[*nodes, ANY, HIGH, *manifests], **scenario
        )

    return build
