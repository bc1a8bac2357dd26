"""Whole commands on the virtual clock, on one core."""

from collections.abc import Iterator

from loadtest.bench.command import SHARED, timed, timed_scenario
from loadtest.bench.figure import Figure


def measure() -> Iterator[Figure]:
    idle = {"duration": "24h", "nodes": [{"name": "node", "count": 5000, "capacity": {"cpu": 32, "memory": "128Gi"}}]}
    yield Figure("an idle day on 5,000 nodes", timed_scenario(idle).seconds, "s", at_most=5)
    if not SHARED.exists():
        print("  the rest is skipped: it needs ../shared")
        return
    burst = timed("compare", SHARED / "scenarios/alibaba-burst.yaml")
    yield Figure("compare alibaba-burst.yaml", burst.seconds, "s", at_most=60)
    yield Figure("  its memory", burst.megabytes, "MB", at_most=1000)
    day = timed("run", SHARED / "scenarios/omega-day.yaml")
    yield Figure("run omega-day.yaml", day.seconds, "s", at_most=90)
    yield Figure("  whole pod lives", day.output["pods"]["succeeded"] / day.seconds, "a second")
    yield Figure("  its memory", day.megabytes, "MB")
