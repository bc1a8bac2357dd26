"""Predicts free resources from the running jobs' time limits, and keeps reservations for backfill.

A reservation holds a start time, not particular nodes. The cluster's totals over time rule out most start times.
The rest are then checked node by node, unless all pods ask the same, in which case the totals are exact.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property
from heapq import heappop, heappush
from math import ceil, inf
from typing import NamedTuple

import numpy as np

from schedulers.cell import Rows
from schedulers.engines.batch.free_resources import FreeResources, Placement, allocations_of
from schedulers.engines.batch.jobs import Job, Run

_SOON = 1e-3  # seconds from now, at which a job that is overdue or leaving is expected to end


class Reservation(NamedTuple):
    """The span of time that is kept for a waiting job."""

    start: float
    end: float
    job: Job


class Profile:
    """The free amount of one resource, as a step function of time."""

    def __init__(self, now: float, free: int, releases: Iterable[tuple[float, int]]) -> None:
        self.times, self._free = [now], [free]
        for time, amount in releases:
            if time > self.times[-1]:
                self.times.append(time)
                self._free.append(self._free[-1])
            self._free[-1] += amount

    def allows(self, start: float, end: float, amount: int) -> bool:
        first = bisect_right(self.times, start) - 1
        if self._free[first] < amount:
            return False
        return min(self._free[first : bisect_left(self.times, end)], default=amount) >= amount

    def take(self, start: float, end: float, amount: int) -> None:
        for index in range(self._step_at(start), self._step_at(end) if end < inf else len(self.times)):
            self._free[index] -= amount

    def _step_at(self, time: float) -> int:
        index = bisect_left(self.times, time)
        if index == len(self.times) or self.times[index] != time:
            self.times.insert(index, time)
            self._free.insert(index, self._free[index - 1])
        return index


class Timeline:
    """The predicted free resources and the reservations of one backfill pass.

    `jobs` must hold every job that will be asked about. A caller that starts a job calls `admit` first, and then takes
    the job's resources out of `free`.
    """

    def __init__(
        self,
        free: FreeResources,
        runs: Iterable[Run],
        jobs: list[Job],
        order: Rows | None = None,
        resolution: float = 0.0,
    ) -> None:
        self._free, self._now, self._order, self._resolution = free, free.view.time, order, resolution
        self.reservations: list[Reservation] = []
        soon = self._now + _SOON
        ends = ((soon if run.leaving else max(run.ends, soon), run) for run in runs)
        self._ending = sorted((each for each in ends if each[0] < inf), key=lambda each: each[0])
        self._started: list[tuple[float, Placement]] = []
        ask, pool = jobs[0].parts[0].ask, jobs[0].pool
        self._alike = (
            all(len(job.parts) == 1 and job.parts[0].ask is ask and job.pool is pool for job in jobs)
            and all(run.ask is ask and not run.suspended for run in runs)
            and bool(free.eligible(ask, pool).all())
        )
        if self._alike:
            releases = ((end, len(run.pods)) for end, run in self._ending)
            self._profiles = {"pods": Profile(self._now, free.slots(ask, pool)[1], releases)}
        else:
            resources = dict.fromkeys(name for job in jobs for part in job.parts for name in part.ask.requests)
            self._profiles = {name: self._profile_of(name) for name in resources}

    def reserve(self, job: Job, window: float = inf) -> float | None:
        """Reserve and return the earliest start that delays no earlier reservation, or None if the window has none."""
        for start in self._profiles["pods"].times:
            if start > self._now + window:
                break
            end = start + job.limit
            if self._resolution and end < inf:
                end = ceil(end / self._resolution) * self._resolution
            wanted = Reservation(start, end, job)
            if self._totals_allow(job, start, end) and (
                self._alike or self._fits_node_by_node([*self.reservations, wanted])
            ):
                self.reservations.append(wanted)
                self._take(job, start, end)
                return start
        return None

    def may_start(self, job: Job) -> bool:
        """Return whether the totals alone allow the job to start now, which is quick to check."""
        return self._totals_allow(job, self._now, self._now + job.limit)

    def admit(self, job: Job, placement: Placement) -> bool:
        """Count the job as started now and return True, if all reserved jobs can still start on time."""
        end = self._now + job.limit
        if not self._alike:
            if not self._fits_node_by_node(self.reservations, (end, placement)):
                return False
            self._started.append((end, placement))
        self._take(job, self._now, end)
        return True

    @cached_property
    def _releases(self) -> list[tuple[float, Placement]]:
        return [(end, allocations_of(run)) for end, run in self._ending]

    def _profile_of(self, resource: str) -> Profile:
        releases = (
            (end, sum(allocation.total(resource) for allocation in placement)) for end, placement in self._releases
        )
        return Profile(self._now, int(np.maximum(self._free.of(resource), 0).sum()), releases)

    def _needs(self, job: Job) -> Iterable[tuple[str, int]]:
        return (("pods", len(job.waiting)),) if self._alike else job.total.items()

    def _totals_allow(self, job: Job, start: float, end: float) -> bool:
        return all(self._profiles[name].allows(start, end, amount) for name, amount in self._needs(job))

    def _take(self, job: Job, start: float, end: float) -> None:
        for name, amount in self._needs(job):
            self._profiles[name].take(start, end, amount)

    def _fits_node_by_node(
        self, reservations: list[Reservation], newcomer: tuple[float, Placement] | None = None
    ) -> bool:
        """Return whether each reserved job finds nodes at its start time."""
        free, releases = self._free.copy(), [*self._releases, *self._started]
        if newcomer:
            free.take(newcomer[1])
            releases.append(newcomer)
        ends = sorted((end, index) for index, (end, _) in enumerate(releases))
        for start, end, job in sorted(reservations, key=lambda each: each.start):
            while ends and ends[0][0] <= start:
                free.give(releases[heappop(ends)[1]][1])
            if (placement := free.fit(job.parts, job.pool, self._order)) is None:
                return False
            free.take(placement)
            heappush(ends, (end, len(releases)))
            releases.append((end, placement))
        return True
