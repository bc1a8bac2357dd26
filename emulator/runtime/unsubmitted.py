"""Finds the jobs that were due while the API server was down, and so never reached the recorder."""

from collections.abc import Iterator
from itertools import takewhile

from apiserver.model.samples import Unsubmitted
from emulator.measure.recorder import Progress
from emulator.scenario.generation import draw_jobs
from emulator.spec.scenario import Scenario


def unsubmitted_jobs(scenario: Scenario, progress: Progress) -> Iterator[Unsubmitted]:
    """Yield the jobs that were due after the last stored change.

    Storing a job is itself a change, so none of those jobs has been stored.
    """
    if not progress.had_outage:
        return
    latency, end = scenario.latency.request.mean, min(progress.now, scenario.duration or progress.now)
    for workload in (each for each in scenario.workloads if not each.prefill):
        for job in takewhile(lambda job: job.time + latency <= end, draw_jobs(workload, scenario.seed)):
            if job.time + latency > progress.last_change:
                namespace = job.pod["metadata"].get("namespace", "default")
                yield Unsubmitted(f"{namespace}/{job.name}", workload.name, job.time + latency)
