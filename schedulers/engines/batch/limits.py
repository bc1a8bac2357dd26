"""Caps on what a group of jobs may hold at once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import NamedTuple

from apiserver.model.values.quantity import Resources
from schedulers.engines.batch.jobs import Job, Run

JOBS = "jobs"  # counted like a resource


class Cap(NamedTuple):
    """The most that a group of jobs may hold of one resource, and the pending reason of a job that would pass it."""

    group: Hashable
    resource: str
    most: float
    reason: str


class Limits:
    """Checks jobs against their caps during one session."""

    def __init__(self, runs: Callable[[], Iterable[Run]], caps_of: Callable[[Job], list[Cap]]) -> None:
        self._runs, self._caps_of = runs, caps_of

    def wanted(self, job: Job) -> Resources:
        """Return what a waiting job would add to each of its groups."""
        return job.total | {JOBS: int(not job.runs)}

    def used(self, run: Run) -> Resources:
        return run.total | {JOBS: int(run is next(iter(run.job.runs)))}

    def exceeded(self, job: Job, instead: Resources | None = None) -> str | None:
        """Return the reason of the first cap that starting the job would break, or None.

        `instead` has amounts that are better known than what the job asks for.
        """
        if caps := self._caps_of(job):
            wanted = self.wanted(job) | (instead or {})
            for group, resource, most, reason in caps:
                if (more := wanted.get(resource, 0)) and self._held[group][resource] + more > most:
                    return reason
        return None

    def contested(self, own: Iterable[Job], others: Iterable[Job]) -> bool:
        """Return whether this replica's and others' jobs, each within its caps alone, would break a cap together."""
        wanted: dict[Hashable, Counter[str]] = defaultdict(Counter)
        mine, theirs = set[Cap](), set[Cap]()
        for jobs, caps in ((own, mine), (others, theirs)):
            for job in jobs:
                if (its := self._caps_of(job)) and not self.exceeded(job):
                    caps.update(its)
                    for group in {cap.group for cap in its}:
                        wanted[group].update(self.wanted(job))
        return any(self._held[group][name] + wanted[group][name] > most for group, name, most, _ in mine & theirs)

    def charge(self, run: Run) -> None:
        """Count a run that has just started. If the totals are not yet computed, they will include it anyway."""
        if "_held" in vars(self):
            self._add(self._held, run)

    @cached_property
    def _held(self) -> dict[Hashable, Counter[str]]:
        held: dict[Hashable, Counter[str]] = defaultdict(Counter)
        for run in self._runs():
            self._add(held, run)
        return held

    def _add(self, held: dict[Hashable, Counter[str]], run: Run) -> None:
        total = self.used(run)
        for group in dict.fromkeys(cap.group for cap in self._caps_of(run.job)):
            held[group].update(total)
