"""A day of HPAs over an autoscaled pool, on the virtual clock."""

import math
from collections.abc import Iterator
from typing import Any

from loadtest.harness.baselines import in_pod_lives
from loadtest.harness.command import timed_scenario
from loadtest.harness.figure import Figure


def day_of(services: int) -> dict[str, Any]:
    """Each service swings between 2 and 10 pods of two cores. Two pods fill a node, so 100 reach about 500 nodes."""
    manifests = []
    for index in range(services):
        name, hours = f"web-{index}", range(0, 25, 2)
        load = ",".join(f"{h}h={6 - 4.5 * math.cos((h - index % 3) * math.tau / 24):.2f}" for h in hours)
        metadata = {"labels": {"app": name}, "annotations": {"schedlab/shared-cpu": load}}
        spec = {"containers": [{"name": "web", "image": "web", "resources": {"requests": {"cpu": "2"}}}]}
        deployment = {
            "replicas": 2,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": metadata, "spec": spec},
        }
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
        hpa = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 10, "targetCPUUtilizationPercentage": 50}
        manifests += [
            {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": deployment},
            {
                "apiVersion": "autoscaling/v1",
                "kind": "HorizontalPodAutoscaler",
                "metadata": {"name": name},
                "spec": hpa,
            },
        ]
    autoscale = {"min": 1, "max": 5 * services, "price": 0.2}
    pool = {"name": "node", "count": services, "capacity": {"cpu": 4, "memory": "16Gi"}, "autoscale": autoscale}
    return {"duration": "24h", "nodes": [pool], "manifests": manifests}


def measure() -> Iterator[Figure]:
    day = timed_scenario(day_of(100))
    yield in_pod_lives("a day of each of 100 HPAs, over up to 500 nodes", day.cpu_seconds / 100, at_most=2000)
    yield Figure("  nodes at the peak", day.output["autoscaling"]["pools"]["node"]["peak"], "nodes")
