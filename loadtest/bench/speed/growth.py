"""Ten times the pods, the nodes, the watchers or the simulated time, each alone, in virtual time."""

from collections.abc import Iterator
from typing import Any

from loadtest.bench.speed.scale import filled
from loadtest.harness.command import timed_scenario
from loadtest.harness.figure import Figure

_MOST = 12


def _churning(minutes: int) -> dict[str, Any]:
    jobs = {"arrivals": {"exponential": "1s"}, "tasks": {"exponential": 10}, "duration": {"exponential": "30s"}}
    workloads = [{"name": "batch", "requests": {"cpu": 1}, **jobs}]
    return {**filled(500, 0, 2), "duration": f"{minutes}m", "workloads": workloads}


def measure() -> Iterator[Figure]:
    small = filled(2000, 5000, 2)
    for what, before, after in (
        ("pods, 5,000 to 50,000", small, filled(2000, 50_000, 2)),
        ("nodes, 2,000 to 20,000", small, filled(20_000, 5000, 2)),
        ("schedulers that watch every pod, 2 to 20", small, filled(2000, 5000, 20)),
        ("simulated time, 8 to 80 minutes", _churning(8), _churning(80)),
    ):
        once, tenfold = timed_scenario(before), timed_scenario(after)
        yield Figure(f"{what}: time", tenfold.seconds / once.seconds, "times", at_most=_MOST)
        yield Figure("  memory", tenfold.megabytes / once.megabytes, "times", at_most=_MOST)
