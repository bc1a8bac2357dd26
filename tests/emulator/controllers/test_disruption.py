import pytest

from apiserver.model import requests
from apiserver.model.kinds import DEPLOYMENTS, DISRUPTION_BUDGETS
from tests.support.apps import SCHEDULER, deployment, patch, pool, ready

FIGURES = ("expectedPods", "desiredHealthy", "currentHealthy", "disruptionsAllowed")


@pytest.fixture
def guarded(make_cluster):
    def start(**spec):
        budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}}
        budget["spec"] = {"selector": {"matchLabels": {"app": "web"}}, **spec}
        manifests = [budget, deployment("web", 7)]
        cluster = make_cluster(nodes=[pool()], schedulers=SCHEDULER, latency={"start": "10s"}, manifests=manifests)
        cluster.advance("11s")
        return cluster

    return start


def figures(cluster):
    return tuple(cluster.get(DISRUPTION_BUDGETS, "web")["status"][name] for name in FIGURES)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"minAvailable": 5}, (7, 5, 7, 2)),
        ({"minAvailable": "50%"}, (7, 4, 7, 3)),
        ({"maxUnavailable": "50%"}, (7, 3, 7, 4)),
        ({"maxUnavailable": 0}, (7, 7, 7, 0)),
    ],
)
def test_percentages_round_up(guarded, spec, expected):
    assert figures(guarded(**spec)) == expected


def test_the_next_eviction_waits_until_the_replacement_is_ready(guarded):
    cluster = guarded(maxUnavailable=1)
    first, second = ready(cluster)[:2]
    assert cluster.send(requests.evict(first)).ok
    for _ in range(90):
        assert cluster.send(requests.evict(second)).code == 429
        cluster.advance("100ms")
    cluster.advance("2s")
    assert "disruptedPods" not in cluster.get(DISRUPTION_BUDGETS, "web")["status"]
    assert cluster.send(requests.evict(second)).ok


def test_the_budget_follows_the_deployments_scale(guarded):
    cluster = guarded(maxUnavailable=1)
    patch(cluster, DEPLOYMENTS, "web", spec={"replicas": 9})
    cluster.advance("1s")
    assert figures(cluster) == (9, 8, 7, 0)
