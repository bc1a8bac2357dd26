"""Gang scheduling, in Slurm's sense: the jobs of an oversubscribed partition take turns."""

import numpy as np

from schedulers.cell import Rows
from schedulers.engines.batch.free_resources import FreeResources, Placement, allocations_of, cpu_of
from schedulers.engines.batch.jobs import Job, Run
from schedulers.engines.batch.session import Session


def take_turns(session: Session, runs: list[Run], queue: list[Job], depth: int, order: Rows | None) -> bool:
    """Run the job that has waited longest, and all that fit beside it. Return whether any job got a new turn."""
    runs = [run for run in runs if not run.leaving and run not in session.started]
    running = sorted((run for run in runs if not run.suspended), key=lambda run: -run.resumed)
    free, shared = session.free.copy(), session.free.copy()
    # A CPU may be promised to `depth` jobs. Memory is never shared.
    shared.of("cpu")[:] += (depth - 1) * session.view.cell.allocatable("cpu")
    for run in runs:
        (shared.take if run.suspended else free.give)(cpu_of(allocations_of(run)))
    waiters: list[tuple[float, Run | Job]] = [(run.suspended_at or 0.0, run) for run in runs if run.suspended]
    waiters += [(job.submitted, job) for job in queue if not session.any_has_rules(job.parts)]
    resumed, newcomers = [], []
    for _, waiter in sorted(waiters, key=lambda each: each[0]):
        if isinstance(waiter, Run):
            if free.has(cpus := cpu_of(allocations_of(waiter))):
                free.take(cpus)
                resumed.append(waiter)
        elif placement := _overlap(waiter, free, shared, order):
            free.take(placement)
            shared.take(placement)
            newcomers.append((waiter, placement))
    for run in running:
        if free.has(cpus := cpu_of(allocations_of(run))):
            free.take(cpus)
        else:
            session.suspend(run, "Its time slice is over")
    for run in resumed:
        session.resume(run)
    for job, placement in newcomers:
        if not session.limits.exceeded(job):
            session.start(job, placement)
    return bool(resumed or newcomers)


def _overlap(job: Job, free: FreeResources, shared: FreeResources, order: Rows | None) -> Placement | None:
    """Place a job on CPUs that are free in this time slice, and are not yet promised to `depth` jobs."""
    both = free.copy()
    np.minimum(both.of("cpu"), shared.of("cpu"), out=both.of("cpu"))
    return both.fit(job.parts, job.pool, order)
