"""Gang scheduling, in Slurm's sense: the jobs of an oversubscribed partition take turns."""

import numpy as np

from schedulers.cell import Rows
from schedulers.engines.batch.jobs import Job, Run
from schedulers.engines.batch.room import Plan, Room, claims_of, cpu_of
from schedulers.engines.batch.session import Session


def take_turns(session: Session, runs: list[Run], queue: list[Job], depth: int, order: Rows | None) -> bool:
    """Whoever has waited longest runs, with all that fit beside it. Returns whether any turn changed."""
    runs = [run for run in runs if not run.leaving and run not in session.started]
    running = sorted((run for run in runs if not run.suspended), key=lambda run: -run.resumed)
    room, shared = session.room.copy(), session.room.copy()
    # A CPU may be promised to `depth` jobs. Memory is never shared.
    shared.free("cpu")[:] += (depth - 1) * session.view.cell.allocatable("cpu")
    for run in runs:
        (shared.take if run.suspended else room.give)(cpu_of(claims_of(run)))
    waiters: list[tuple[float, Run | Job]] = [(run.suspended_at or 0.0, run) for run in runs if run.suspended]
    waiters += [(job.submitted, job) for job in queue if not session.any_has_rules(job.parts)]
    resumed, newcomers = [], []
    for _, waiter in sorted(waiters, key=lambda each: each[0]):
        if isinstance(waiter, Run):
            if room.has(cpus := cpu_of(claims_of(waiter))):
                room.take(cpus)
                resumed.append(waiter)
        elif plan := _overlap(waiter, room, shared, order):
            room.take(plan)
            shared.take(plan)
            newcomers.append((waiter, plan))
    for run in running:
        if room.has(cpus := cpu_of(claims_of(run))):
            room.take(cpus)
        else:
            session.suspend(run, "Its time slice is over")
    for run in resumed:
        session.resume(run)
    for job, plan in newcomers:
        if not session.limits.exceeded(job):
            session.start(job, plan)
    return bool(resumed or newcomers)


def _overlap(job: Job, room: Room, shared: Room, order: Rows | None) -> Plan | None:
    both = room.copy()
    np.minimum(both.free("cpu"), shared.free("cpu"), out=both.free("cpu"))
    return both.fit(job.parts, job.pool, order)
