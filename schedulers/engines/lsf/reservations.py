"""LSF's SLOT_RESERVE and BACKFILL."""

from math import inf

import numpy as np

from schedulers.cell import Rows
from schedulers.engines.batch.free_resources import Allocation, FreeResources, Placement
from schedulers.engines.batch.job_table import JobTable
from schedulers.engines.batch.jobs import Ask, Job, Span
from schedulers.engines.batch.session import Session
from schedulers.engines.batch.timeline import Timeline


class Reservations:
    """The slots that waiting jobs hold during one session, and the times at which those jobs should start."""

    def __init__(self, session: Session, table: JobTable) -> None:
        self._session, self._jobs = session, table
        self._held: dict[Job, Placement] = {}
        self._starts: dict[Job, float | None] = {}
        self.slots: dict[Job, float] = {}

    def collect(self, job: Job) -> None:
        """Reserve for the job as many of the slots that it needs as are free."""
        free = self._session.free
        before, whole = _free_slots(free), free.fit(job.parts, job.pool, partly=True) or []
        free.take(whole)
        begun = [
            Allocation(ask.requests, _nearest_to_fitting(free, ask, job)[: len(pods) - len(rows)])
            for (ask, pods), (_, rows, _) in zip(job.parts, whole, strict=True)
            if not isinstance(job.pool, Span)  # slots on other hosts are of no use to a job with span[]
        ]
        free.take(begun)
        self._held[job], self.slots[job] = whole + begun, before - _free_slots(free)

    def backfill(self, job: Job, order: Rows) -> None:
        """Start the job in reserved slots, if its run limit ends before their holders are expected to start."""
        session = self._session
        if job.limit == inf or not any(self.slots.values()):
            return
        lenders = [each for each, start in self._predicted().items() if start and session.now + job.limit <= start]
        for holder in lenders:
            session.free.give(self._held[holder])
        if lenders and (placement := session.find(job, order)):
            session.log("backfilling job %s into reserved slots", job.key)
            session.start(job, placement)
        for holder in lenders:
            self.collect(holder)

    def _predicted(self) -> dict[Job, float | None]:
        if len(self._starts) < len(self._held):
            free = self._session.free.copy()
            for placement in self._held.values():
                free.give(placement)
            timeline = Timeline(free, self._jobs.runs, list(self._held))
            self._starts = {job: timeline.reserve(job) for job in self._held}
        return self._starts


def _free_slots(free: FreeResources) -> float:
    return int(np.maximum(free.of("cpu"), 0).sum()) / 1000


def _nearest_to_fitting(free: FreeResources, ask: Ask, job: Job) -> Rows:
    """Return the hosts that are large enough for a pod and have some of its slots free, the freest first."""
    cpus = free.of("cpu")
    rows = np.flatnonzero((FreeResources.when_empty(free.view).slots(ask, job.pool)[0] > 0) & (cpus > 0))
    return rows[np.argsort(-cpus[rows], kind="stable")]
