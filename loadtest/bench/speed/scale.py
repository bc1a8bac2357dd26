"""Ten times upstream's largest cluster, in virtual time. All pods run at once, and every scheduler sees them all."""

from collections.abc import Iterator
from typing import Any

from loadtest.harness.command import timed_scenario
from loadtest.harness.figure import Figure

LONG = True

_JOB_SIZE = 100


def filled(nodes: int, pods: int, schedulers: int) -> dict[str, Any]:
    """A scenario in which shared-state `kube` replicas place Jobs of 100 pods that never end."""
    jobs = {"arrivals": "10ms", "jobs": pods // _JOB_SIZE, "tasks": _JOB_SIZE}
    return {
        "nodes": [{"name": "node", "count": nodes, "capacity": {"cpu": 32, "memory": "128Gi"}, "zones": list("abc")}],
        "concurrency": {"model": "shared-state"},
        "schedulers": [{"name": "default-scheduler", "replicas": schedulers}],
        "workloads": [{"name": "service", "requests": {"cpu": 1, "memory": "2Gi"}, **jobs}],
    }


def measure(nodes: int = 50_000, pods: int = 500_000, schedulers: int = 32) -> Iterator[Figure]:
    run = timed_scenario(filled(nodes, pods, schedulers))
    yield Figure(f"pods running on {nodes:,} nodes", run.output["pods"]["running"], at_least=pods)
    yield Figure(f"  placed by {schedulers} schedulers in", run.seconds, "s")
    yield Figure("  its memory", run.megabytes, "MB", at_most=4096)
