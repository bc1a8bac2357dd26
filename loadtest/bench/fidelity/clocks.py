"""One scenario under five seeds, live and in virtual time. The two must agree."""

import json
import tempfile
from collections.abc import Iterator
from statistics import fmean

from emulator.measure.headlines import has_lagged
from loadtest.bench.speed.sweep import output_of
from loadtest.harness.figure import Figure

LONG = True

SCENARIO = {
    "nodes": [{"name": "node", "count": 14, "capacity": {"cpu": 4, "memory": "16Gi"}}],
    "concurrency": {"model": "shared-state"},
    "schedulers": [{"name": "batch", "engine": "omega", "replicas": 4, "thinkTime": {"job": "150ms", "task": "5ms"}}],
    "workloads": [
        {
            "name": "batch",
            "arrivals": {"exponential": "100ms"},
            "tasks": {"uniform": [1, 3]},
            "duration": {"exponential": "1500ms"},
            "requests": {"cpu": 1},
        }
    ],
}


def measure(duration: str = "30s", seeds: int = 5, speed: float = 0.5) -> Iterator[Figure]:
    """Run live at a reduced speed, as a slow machine would otherwise lag, and the comparison would measure that."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump({**SCENARIO, "duration": duration}, file)
        file.flush()
        virtual, live = (
            [output_of("run", file.name, *clock, "--seed", seed) for seed in range(1, seeds + 1)]
            for clock in ((), ("--clock", "real", "--speed", speed))
        )
    yield Figure("live runs that lagged", sum(map(has_lagged, live)), at_most=0)
    rates = [fmean(result["conflicts"]["rate"] for result in results) for results in (virtual, live)]
    medians = [
        fmean(result["workloads"]["batch"]["toStart"]["p50"] for result in results) for results in (virtual, live)
    ]
    for what, unit, (in_virtual_time, on_the_clock) in (
        ("conflict rate", "", rates),
        ("median time to start", "s", medians),
    ):
        yield Figure(f"{what}, virtual", in_virtual_time, unit)
        yield Figure(f"{what}, live", on_the_clock, unit)
        yield Figure("  live over virtual", on_the_clock / in_virtual_time, at_least=0.8, at_most=1.2)
