"""Slurm's sched/backfill: a job may jump the queue if that delays no job with a reservation."""

from collections import Counter

from schedulers.cell import Rows
from schedulers.engines.batch.job_table import JobTable
from schedulers.engines.batch.jobs import Job
from schedulers.engines.batch.session import Session
from schedulers.engines.batch.timeline import Timeline
from schedulers.engines.slurm.settings import Backfill


def backfill(session: Session, table: JobTable, queue: list[Job], settings: Backfill, order: Rows | None) -> bool:
    """Run one backfill pass. Return whether it has stopped short of a job that might start."""
    jobs, free = _tested(queue, settings), session.free
    session.attempted.update(dict.fromkeys(jobs))
    fits = [free.may_fit(job) for job in jobs]
    if not any(fits):
        return False
    del jobs[len(fits) - fits[::-1].index(True) :]  # reservations after the last job that fits would change nothing
    timeline = Timeline(free, table.runs, jobs, order, settings.resolution)
    started = reserved = 0
    for job, fitted in zip(jobs, fits, strict=False):
        if reason := session.limits.exceeded(job):
            session.hold_back(job, reason)
        elif (
            fitted
            and timeline.may_start(job)
            and (placement := session.find(job, order))
            and timeline.admit(job, placement)
        ):
            session.log("backfilling job %s", job.key)
            session.start(job, placement)
            if (started := started + 1) >= settings.max_job_start:
                return True
        elif reserved < settings.reservations and (start := timeline.reserve(job, settings.window)) is not None:
            session.log("reserved a start at %.3f for job %s", start, job.key)
            reserved += 1
    return bool(started) and len(queue) > len(fits)


def _tested(queue: list[Job], settings: Backfill) -> list[Job]:
    """Return the jobs that a pass considers, within bf_max_job_user, bf_max_job_part and bf_max_job_test."""
    if min(settings.max_job_user, settings.max_job_part) >= len(queue):
        return queue[: settings.max_job_test]
    users: Counter[str] = Counter()
    partitions: Counter[str] = Counter()
    tested = []
    for job in queue:
        if users[job.user] < settings.max_job_user and partitions[job.queue] < settings.max_job_part:
            users[job.user] += 1
            partitions[job.queue] += 1
            tested.append(job)
    return tested[: settings.max_job_test]
