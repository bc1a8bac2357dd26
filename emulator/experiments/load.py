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
    rate: float  # of the named workloads together, in jobs a second


def arrival_rate(workload: Workload, duration: float | None = None) -> float | None:
    """Jobs a second, of those that a run of this `duration` plays. None if they come all at once, or none does."""
    horizon = duration or math.inf
    if workload.prefill or workload.jobs == 0 or workload.start >= horizon:
        return None
    if workload.arrivals:
        return 1 / gap if (gap := _mean(workload.arrivals)) else None
    rows = islice(workload.trace or (), workload.jobs)
    times = [row.submitted for row in rows if workload.start + row.submitted < horizon]
    return (len(times) - 1) / span if times and (span := max(times) - min(times)) else None


def at_rate(scenario: Scenario, names: list[str], factor: float, grace: float) -> Loaded:
    """The named workloads arrive `factor` times as fast. The run goes on for `grace` after the last arrival,
    so that a job which has not started by the end has waited at least that long.
    """
    horizon = scenario.duration or math.inf
    workloads, last, total, rate = [], scenario.warmup, 0, 0.0
    for workload in scenario.workloads:
        if not workload.prefill:
            if workload.name in names:
                # Within a duration, a trace at another speed plays other rows, which may lie closer or further apart.
                today, workload = arrival_rate(workload, scenario.duration) or 0.0, _faster(workload, factor)
                rate += arrival_rate(workload, scenario.duration) or today * factor
            drawn = islice((job.time for job in draw_jobs(workload, scenario.seed)), MAX_JOBS + 1)
            times = list(takewhile(lambda time: time < horizon, drawn))
            workload, last, total = replace(workload, jobs=len(times)), max([last, *times]), total + len(times)
        workloads.append(workload)
    timeline = [step for step in scenario.timeline if step.at <= horizon]
    grace += scenario.latency.request  # a job's wait begins when the API server has it
    end = last + grace
    for step in timeline:
        if step.manifests and step.at <= end:  # it may submit a job too
            end = max(end, step.at + grace)
    trial = replace(scenario, workloads=workloads, timeline=timeline, duration=end, expectations=[])
    return Loaded(trial, last, total, rate)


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
