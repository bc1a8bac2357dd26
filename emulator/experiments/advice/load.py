"""Builds the scenario of a trial: the user's scenario at another arrival rate, and for as long as the trial needs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice, takewhile
from statistics import fmean

from apiserver.model.emulation.behaviour import behaviour_of_template
from apiserver.model.emulation.distributions import Distribution
from emulator.scenario.generation import DrawnJob, draw_jobs
from emulator.spec.scenario import Scenario
from emulator.spec.trace import TraceJob
from emulator.spec.workload import Workload

_SAMPLED_JOBS = 1000
_LAST_STEP_SECONDS = 1.0  # lets the jobs of the timeline's last step arrive
_LONG_RUN = 0.9  # the quantile of the jobs' run times that a trial must outlast


@dataclass(frozen=True)
class Load:
    """The workloads that keep arriving. A trial changes the rate of the `scaled` ones, and not of the `others`."""

    scenario: Scenario
    scaled: dict[str, float]  # by name: jobs a second
    others: dict[str, float]
    span: float  # for how long the scenario itself submits jobs after its warm-up
    run_time: float  # of a long job
    is_random: bool  # whether its jobs differ, or come at uneven times

    @classmethod
    def of(cls, scenario: Scenario, names: list[str]) -> "Load":
        """Return the load in which the workloads in `names` are scaled. Raises InputError if their jobs never end."""
        rates = {each.name: rate for each in scenario.workloads if (rate := arrival_rate(each, scenario.duration))}
        arriving = [each for each in scenario.workloads if each.name in rates]
        ends = [scenario.duration] if scenario.duration else [_end_of(each, rates[each.name]) for each in arriving]
        return cls(
            scenario,
            {name: rates.pop(name) for name in names},
            rates,
            max(0.0, max(ends) - scenario.warmup),
            max(_run_time(each, scenario.seed, each.name in names) for each in arriving),
            any(map(_is_random, arriving)),
        )

    def rate(self, factor: float) -> float:
        """Return the jobs a second of all the workloads, with the scaled ones multiplied by `factor`."""
        return factor * sum(self.scaled.values()) + sum(self.others.values())

    def trial(self, factor: float, span: float, cooldown: float) -> Scenario:
        """Return a scenario whose jobs arrive for `span` after the warm-up. Job counts are lifted and traces repeat."""
        scenario, end = self.scenario, self.scenario.warmup + span
        speeds = dict.fromkeys(self.others, 1.0) | dict.fromkeys(self.scaled, factor)
        workloads = [
            _sustained(each, speeds[each.name], scenario.duration, end) if each.name in speeds else each
            for each in scenario.workloads
        ]
        end = max([end, *(step.at + _LAST_STEP_SECONDS for step in scenario.timeline)])
        return replace(scenario, workloads=workloads, duration=end, cooldown=cooldown, expectations=[])


def arrival_rate(workload: Workload, duration: float | None = None) -> float | None:
    """Return the workload's jobs a second within `duration`, or None if its jobs come all at once or not at all."""
    if workload.prefill or workload.jobs == 0 or workload.start >= (duration or math.inf):
        return None
    if workload.arrivals:
        pace = workload.rate.mean(duration and duration - workload.start) if workload.rate else 1.0
        return (pace / gap or None) if (gap := workload.arrivals.mean) else None
    times = [row.submitted for row in _rows_played(workload, duration)]
    return (len(times) - 1) / span if times and (span := max(times) - min(times)) else None


def _rows_played(workload: Workload, duration: float | None) -> list[TraceJob]:
    rows = islice(workload.trace or (), workload.jobs)
    return [row for row in rows if workload.arrivals or workload.start + row.submitted < (duration or math.inf)]


def _end_of(workload: Workload, rate: float) -> float:
    if workload.rate and workload.jobs is None:
        return workload.start + workload.rate.times[-1]
    return workload.start + (workload.jobs or 0) / rate


def _sustained(workload: Workload, factor: float, duration: float | None, end: float) -> Workload:
    """Return the workload at `factor` times its rate, with enough jobs to last until `end`."""
    rate, rows = factor * (arrival_rate(workload, duration) or 0.0), _rows_played(workload, duration)
    if workload.arrivals:
        workload = replace(workload, arrivals=workload.arrivals.scaled(1 / factor))
    if workload.rate and workload.rate.ends:
        workload = replace(workload, rate=replace(workload.rate, repeats=True))
    if not rows:
        return replace(workload, jobs=None)
    rounds = (_played_again(rows, number, factor, len(rows) / rate) for number in count())
    # With `arrivals` the rows' own times are not used, and twice the expected number of rows is ample.
    needed = 2 * end * rate + len(rows) if workload.arrivals else end * rate + 2 * len(rows)
    trace = list(islice((row for each in rounds for row in each), math.ceil(needed)))
    return replace(workload, trace=trace, jobs=len(trace))


def _played_again(rows: list[TraceJob], number: int, factor: float, period: float) -> Iterator[TraceJob]:
    for row in rows:
        name = f"r{number}-{row.name}"[:63] if number else row.name
        yield row._replace(name=name, submitted=number * period + row.submitted / factor)


def _run_time(workload: Workload, seed: int, must_end: bool) -> float:
    """Return the run time of a long job of the workload, from a sample of its jobs."""
    times = sorted(map(_run_time_of, islice(draw_jobs(workload, seed), _SAMPLED_JOBS)))
    ending = list(takewhile(math.isfinite, times))
    if must_end and not ending:
        workload.field.fail("its jobs never end, so the cluster fills at any rate. Give the workload a `duration`")
    return max(fmean(ending), ending[int(_LONG_RUN * (len(ending) - 1))]) if ending else 0.0


def _run_time_of(job: DrawnJob) -> float:
    seconds = behaviour_of_template(job.pod).duration if job.duration is None else job.duration
    return math.inf if seconds is None else seconds * math.ceil(job.tasks / job.parallelism)


def _is_random(workload: Workload) -> bool:
    drawn: list[Distribution | None] = [workload.arrivals, workload.tasks, workload.parallelism, workload.duration]
    drawn += [*workload.requests.values(), *workload.limits.values()]
    return workload.rate is not None or any(each and not each.is_constant for each in drawn)
