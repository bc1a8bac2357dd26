"""The replacement of a pool under disruption budgets, at two sizes, on the virtual clock."""

from collections.abc import Iterator
from typing import Any

from loadtest.harness.command import timed_scenario
from loadtest.harness.figure import Figure

LONG = True


def replaced(nodes: int) -> dict[str, Any]:
    """For each node there is one Deployment of five pods, with a budget. Ten Deployments share a namespace."""
    manifests = []
    for index in range(nodes):
        metadata, labels = {"name": f"app-{index}", "namespace": f"team-{index // 10}"}, {"app": f"app-{index}"}
        spec = {"containers": [{"name": "app", "image": "app", "resources": {"requests": {"cpu": "1"}}}]}
        selector, template = {"matchLabels": labels}, {"metadata": {"labels": labels}, "spec": spec}
        deployment = {"replicas": 5, "selector": selector, "template": template}
        budget = {"maxUnavailable": 1, "selector": selector}
        manifests += [
            {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment},
            {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": budget},
        ]
    return {
        "nodes": [{"name": "node", "count": nodes, "capacity": {"cpu": 8, "memory": "32Gi"}}],
        "manifests": manifests,
        "timeline": [{"at": "2h", "replace": {"pool": "node", "surge": "5%"}}],
    }


def measure() -> Iterator[Figure]:
    small, large = (timed_scenario(replaced(nodes)) for nodes in (500, 5000))
    yield Figure("5,000 nodes and 5,000 Deployments", large.seconds, "s")
    yield Figure("  nodes replaced", large.output["drains"][0]["drained"], "nodes", at_least=5000)
    yield Figure("  against a tenth of the size", large.seconds / small.seconds, "times")
