"""A scenario at another arrival rate."""

import math
from dataclasses import dataclass, replace
from itertools import islice, takewhile

from emulator.scenario.distributions import Distribution
from emulator.scenario.generation import draw_jobs
from emulator.scenario.scenario import Scenario
from emulator.scenario.workloads import Workload

MAX_JOBS = 200_000


@dataclass(frozen=True)
class Loaded:
    scenario: Scenario
    arrivals_end: float
    jobs: int  # past MAX_JOBS they are not counted


def arrival_rate(workload: Workload) -> float | None:
    """Jobs a second. None if they come all at once."""
    if workload.prefill:
        return None
    if workload.arrivals:
        return 1 / gap if (gap := _mean(workload.arrivals)) else None
    times = [row.submitted for row in workload.trace or ()]
    return (len(times) - 1) / span if times and (span := max(times) - min(times)) else None


def at_rate(scenario: Scenario, names: list[str], factor: float, grace: float) -> Loaded:
    """The named workloads arrive `factor` times as fast. The run goes on for `grace` after the last arrival,
    so that a job which has not started by the end has waited at least that long.
    """
    horizon = scenario.duration or math.inf
    workloads, last, total = [], scenario.warmup, 0
    for workload in scenario.workloads:
        if not workload.prefill:
            workload = _faster(workload, factor) if workload.name in names else workload
            drawn = islice((job.time for job in draw_jobs(workload, scenario.seed)), MAX_JOBS + 1)
            times = list(takewhile(lambda time: time < horizon, drawn))
            workload, last, total = replace(workload, jobs=len(times)), max([last, *times]), total + len(times)
        workloads.append(workload)
    return Loaded(replace(scenario, workloads=workloads, duration=last + grace, expectations=[]), last, total)


def _faster(workload: Workload, factor: float) -> Workload:
    """A fixed number of jobs grows with the rate, so that the load lasts as long. A trace has no more to give."""
    if workload.arrivals is None:
        return replace(workload, trace=[row._replace(submitted=row.submitted / factor) for row in workload.trace or ()])
    form, (first, *rest) = workload.arrivals.form, workload.arrivals.parameters
    gaps = (first / factor, *(rest if form == "lognormal" else (gap / factor for gap in rest)))
    jobs = workload.jobs and math.ceil(workload.jobs * max(1.0, factor))
    return replace(workload, arrivals=Distribution(form, gaps), jobs=jobs)


def _mean(distribution: Distribution) -> float:
    if distribution.form == "lognormal":
        median, sigma = distribution.parameters
        return median * math.exp(sigma**2 / 2)
    return sum(distribution.parameters) / len(distribution.parameters)
