"""Kueue on the virtual clock: a backlog of Jobs over 30 queues in five cohorts, with borrowing and preemption."""

from collections.abc import Iterator
from typing import Any

from emulator.addons.kueue.api.names import API_VERSION, PRIORITY_CLASS, QUEUE_NAME
from loadtest.harness.baselines import in_pod_lives
from loadtest.harness.command import timed_scenario
from loadtest.harness.figure import Figure

QUEUES = 30
# Each class has a priority, CPUs, a share of the Jobs, the seconds between two of them, and their duration.
CLASSES = {"small": (50, 1, 0.7, 1, "20s"), "medium": (100, 5, 0.2, 5, "35s"), "large": (200, 20, 0.1, 12, "70s")}


def measure() -> Iterator[Figure]:
    run = timed_scenario(scenario(15_000))
    admitted = sum(queue["admitted"] for queue in run.output["queues"].values())
    yield in_pod_lives("each of 15,000 Kueue workloads over 30 queues", run.cpu_seconds / 15_000, at_most=13)
    yield Figure("  admitted", admitted, at_least=15_000)
    yield Figure("  preempted", sum(queue["preempted"] for queue in run.output["queues"].values()))


def scenario(jobs: int) -> dict[str, Any]:
    manifests = [_object("ResourceFlavor", "any")]
    manifests += [_object("WorkloadPriorityClass", name, value=traits[0]) for name, traits in CLASSES.items()]
    workloads = []
    for index in range(QUEUES):
        queue, quota = f"queue-{index}", {"name": "cpu", "nominalQuota": 20, "borrowingLimit": 100}
        spec = {
            "cohortName": f"cohort-{index % 5}",
            "namespaceSelector": {},
            "preemption": {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"},
            "resourceGroups": [{"coveredResources": ["cpu"], "flavors": [{"name": "any", "resources": [quota]}]}],
        }
        manifests += [
            _object("ClusterQueue", queue, spec=spec),
            _object("LocalQueue", queue, spec={"clusterQueue": queue}),
        ]
        workloads += [
            {
                "name": f"{queue}-{name}",
                "jobs": round(jobs * share / QUEUES),
                "arrivals": {"exponential": f"{gap}s"},
                "duration": duration,
                "requests": {"cpu": cpu},
                "template": {"metadata": {"labels": {QUEUE_NAME: queue, PRIORITY_CLASS: name}}},
            }
            for name, (_, cpu, share, gap, duration) in CLASSES.items()
        ]
    nodes = [{"name": "node", "count": 30, "capacity": {"cpu": 64, "memory": "256Gi"}}]
    return {"nodes": nodes, "manifests": manifests, "workloads": workloads}


def _object(kind: str, name: str, **parts: object) -> dict[str, Any]:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, **parts}
