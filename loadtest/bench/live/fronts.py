"""The writer's CPU for a pod, from its POST until it runs, alone and with a front and the recorder apart."""

from collections.abc import Iterator
from statistics import median

from loadtest.bench.live.relays import MACHINES, WRITER, cpu_for_a_pod, scenario_of
from loadtest.harness.figure import Figure


def measure(pods: int = 5000, nodes: int = 200, rounds: int = 3) -> Iterator[Figure]:
    scenario = scenario_of(nodes, MACHINES)
    trials = [[cpu_for_a_pod(scenario, pods, relayed=False, fronts=n) for n in (0, 1)] for _ in range(rounds)]
    alone, behind = (median(trial[n][WRITER] for trial in trials) for n in (0, 1))
    yield Figure(f"{pods:,} pods: the writer's CPU for a pod", alone, "µs")
    yield Figure("with a front, and the recorder apart", behind, "µs")
    yield Figure("  over the writer alone", behind / alone, "times", at_most=0.9)
    for role in ("fronts", "recorder"):
        yield Figure(f"  {role}", median(trial[1][role] for trial in trials), "µs")
