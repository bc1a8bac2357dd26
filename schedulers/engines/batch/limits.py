"""Caps on what a group of jobs may hold at once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import NamedTuple

from schedulers.engines.batch.jobs import Job, Run

JOBS = "jobs"  # counted like a resource


class Cap(NamedTuple):
    group: Hashable
    resource: str
    most: int
    reason: str


class Limits:
    """For one session."""

    def __init__(self, runs: Callable[[], Iterable[Run]], caps_of: Callable[[Job], list[Cap]]) -> None:
        self._runs, self._caps_of = runs, caps_of

    def exceeded(self, job: Job) -> str | None:
        """The reason of the first cap that starting the job would break."""
        if caps := self._caps_of(job):
            wanted = job.total | {JOBS: int(not job.runs)}
            for group, resource, most, reason in caps:
                if (more := wanted.get(resource, 0)) and self._held[group][resource] + more > most:
                    return reason
        return None

    def contested(self, own: Iterable[Job], others: Iterable[Job]) -> bool:
        """Whether jobs that the caps let start one by one would break one together."""
        wanted: dict[Hashable, Counter[str]] = defaultdict(Counter)
        mine, theirs = set[Cap](), set[Cap]()
        for jobs, caps in ((own, mine), (others, theirs)):
            for job in jobs:
                if (its := self._caps_of(job)) and not self.exceeded(job):
                    caps.update(its)
                    for group in {cap.group for cap in its}:
                        wanted[group].update(job.total | {JOBS: int(not job.runs)})
        return any(self._held[group][name] + wanted[group][name] > most for group, name, most, _ in mine & theirs)

    def charge(self, run: Run) -> None:
        if "_held" in vars(self):
            self._add(self._held, run)

    @cached_property
    def _held(self) -> dict[Hashable, Counter[str]]:
        held: dict[Hashable, Counter[str]] = defaultdict(Counter)
        for run in self._runs():
            self._add(held, run)
        return held

    def _add(self, held: dict[Hashable, Counter[str]], run: Run) -> None:
        total = run.total | {JOBS: int(run is next(iter(run.job.runs)))}
        for group in dict.fromkeys(cap.group for cap in self._caps_of(run.job)):
            held[group].update(total)
