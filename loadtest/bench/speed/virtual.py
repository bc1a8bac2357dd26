"""Whole commands on the virtual clock, on one core."""

from collections.abc import Iterator

from loadtest.harness.baselines import (
    FIRST_RELEASE,
    Command,
    first_release,
    in_pod_lives,
    pod_life_seconds,
    side_by_side,
)
from loadtest.harness.command import UNLIMITED, timed, timed_scenario
from loadtest.harness.figure import Figure
from loadtest.scenarios import ALIBABA_BURST, NO_TRACES, OMEGA_DAY, trace_overrides, traces_folder


def measure() -> Iterator[Figure]:
    yield Figure("one pod's life in omega-day.yaml", 1e6 * pod_life_seconds(), "µs")
    idle = {"nodes": [{"name": "node", "count": 5000, "capacity": {"cpu": 32, "memory": "128Gi"}}]}
    day, minute = (timed_scenario(idle | {"duration": length}).cpu_seconds for length in ("24h", "1m"))
    yield Figure("an idle day on 5,000 nodes, over an idle minute", day / minute, "times", at_most=1.5)
    with first_release() as release:
        now, then = side_by_side(Command(("run", OMEGA_DAY, *UNLIMITED)), Command(("run", OMEGA_DAY), release))
    yield Figure("run omega-day.yaml", now.cpu_seconds, "s of CPU")
    yield Figure(f"  over commit {FIRST_RELEASE}", now.cpu_seconds / then.cpu_seconds, "times", at_most=0.7)
    yield Figure("  digests that differ from that commit's", now.digest != then.digest, at_most=0)
    if not traces_folder():
        print(f"  the rest is skipped: {NO_TRACES}")
        return
    burst = timed("compare", ALIBABA_BURST, *(f"--set={each}" for each in trace_overrides(ALIBABA_BURST)))
    yield in_pod_lives(
        "compare alibaba-burst.yaml, for each pod of each run", burst.cpu_seconds / (5 * 8152), at_most=5
    )
    yield Figure("  its memory", burst.megabytes, "MB", at_most=1000)
