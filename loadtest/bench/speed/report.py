"""The size of the report of a million pods."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from loadtest.harness.command import timed_scenario
from loadtest.harness.figure import Figure

LONG = True


def measure() -> Iterator[Figure]:
    jobs = {"arrivals": {"exponential": "1s"}, "jobs": 20_000, "tasks": 50, "duration": {"exponential": "2m"}}
    scenario = {
        "nodes": [{"name": "node", "count": 2000, "capacity": {"cpu": 4, "memory": "16Gi"}}],
        "concurrency": {"model": "shared-state"},
        "schedulers": [{"name": "batch", "engine": "omega", "replicas": 2, "thinkTime": {"task": "10ms"}}],
        "workloads": [{"name": "batch", "requests": {"cpu": 1}, **jobs}],
    }
    with tempfile.TemporaryDirectory() as folder:
        run = timed_scenario(scenario, "--out", folder)
        yield Figure("pods", run.output["pods"]["created"], at_least=1_000_000)
        yield Figure("the run's memory", run.megabytes, "MB")
        yield Figure("report.html", Path(folder, "report.html").stat().st_size / 1e6, "MB", at_most=10)
