"""Whole commands on the virtual clock, on one core."""

from collections.abc import Iterator

from loadtest.harness.command import timed, timed_scenario
from loadtest.harness.figure import Figure
from loadtest.scenarios import ALIBABA_BURST, NO_TRACES, OMEGA_DAY, trace_overrides, traces_folder


def measure() -> Iterator[Figure]:
    idle = {"duration": "24h", "nodes": [{"name": "node", "count": 5000, "capacity": {"cpu": 32, "memory": "128Gi"}}]}
    yield Figure("an idle day on 5,000 nodes", timed_scenario(idle).seconds, "s", at_most=5)
    day = timed("run", OMEGA_DAY)
    yield Figure("run omega-day.yaml", day.seconds, "s", at_most=90)
    yield Figure("  whole pod lives", day.output["pods"]["succeeded"] / day.seconds, "a second")
    yield Figure("  its memory", day.megabytes, "MB")
    if not traces_folder():
        print(f"  the rest is skipped: {NO_TRACES}")
        return
    burst = timed("compare", ALIBABA_BURST, *(f"--set={each}" for each in trace_overrides(ALIBABA_BURST)))
    yield Figure("compare alibaba-burst.yaml", burst.seconds, "s", at_most=60)
    yield Figure("  its memory", burst.megabytes, "MB", at_most=1000)
