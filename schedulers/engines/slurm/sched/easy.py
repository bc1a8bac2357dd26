"""Backfill as the literature has it: a reservation guarantees a start time, and holds no particular nodes."""

from schedulers.engines.batch.timeline import Timeline
from schedulers.engines.slurm.sched.allocator import Allocator
from schedulers.engines.slurm.sched.backfill import tested
from schedulers.engines.slurm.sched.terms import Terms
from schedulers.engines.slurm.select.selector import placement_of
from schedulers.engines.slurm.settings import Backfill


def easy_backfill(allocator: Allocator, queue: list[Terms], config: Backfill) -> bool:
    """Run one pass over jobs that hold what their pods request. Return whether it has left one that might start."""
    session, entries = allocator.session, tested(allocator, queue, config)
    free, is_cut = session.free, len(entries) < len(queue)
    fits = [free.may_fit(terms.job) for terms in entries]
    if not any(fits):
        return False
    del entries[len(fits) - fits[::-1].index(True) :]  # reservations after the last job that fits would change nothing
    timeline = Timeline(free, allocator.jobs.runs, [terms.job for terms in entries], None, config.resolution)
    started = reserved = 0
    for terms, fitted in zip(entries, fits, strict=False):
        job = terms.job
        if allocator.is_limited(terms):
            continue
        found = allocator.room.select(job, terms.demand) if fitted and timeline.may_start(job) else None
        if found and allocator.is_limited_on(terms, found):
            continue
        if found and timeline.admit(job, placement_of(free, job, found.layout)) and allocator.start(terms, found):
            session.log("backfilling job %s", job.key)
            if (started := started + 1) >= config.max_job_start:
                return True
        elif reserved < config.reservations and (start := timeline.reserve(job, config.window)) is not None:
            session.log("reserved a start at %.3f for job %s", start, job.key)
            reserved += 1
    return bool(started) and is_cut
