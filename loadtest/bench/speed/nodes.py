"""What following real use costs, on the virtual clock: the same pods with and without usage annotations."""

from collections.abc import Iterator
from typing import Any

from loadtest.harness.command import timed_scenario
from loadtest.harness.figure import Figure

_CURVES = {"schedlab/cpu": "0s=200m,60s=3,120s=500m", "schedlab/memory": "0s=256Mi,120s=1800Mi"}
_BURSTS = {"schedlab/threads": "8", "schedlab/burst": "200ms/1s"}


def _scenario(nodes: int, duration: str, workload: dict[str, Any], annotations: dict[str, str]) -> dict[str, Any]:
    sizes = {"requests": {"cpu": 1, "memory": "2Gi"}, "limits": {"cpu": 2, "memory": "2Gi"}}
    return {
        "duration": duration,
        "nodes": [{"name": "node", "count": nodes, "capacity": {"cpu": 8, "memory": "32Gi"}}],
        "workloads": [{"name": "load", **sizes, **workload, "template": {"metadata": {"annotations": annotations}}}],
    }


def measure(nodes: int = 100) -> Iterator[Figure]:
    churn = {"arrivals": {"exponential": f"{250 / nodes}s"}, "tasks": 10, "duration": {"exponential": "150s"}}
    plain = timed_scenario(_scenario(nodes, "1h", churn, {}))
    yield Figure("pod lives with no annotations", plain.output["pods"]["succeeded"] / plain.seconds, "a second")
    for what, annotations in (("bursts under a limit", _BURSTS), ("CPU and memory curves, on crowded nodes", _CURVES)):
        run = timed_scenario(_scenario(nodes, "1h", churn, annotations))
        yield Figure(f"  with {what}", run.seconds / plain.seconds, "times as long")
    standing = {"prefill": True, "tasks": 8 * nodes}
    hour, year = (timed_scenario(_scenario(nodes, length, standing, _BURSTS)) for length in ("1h", "365d"))
    yield Figure(
        "a year of throttled bursts, against an hour", year.seconds / hour.seconds, "times as long", at_most=1.5
    )
