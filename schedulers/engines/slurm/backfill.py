"""sched/backfill: a job may jump the queue if that delays no job with a reservation."""

from collections import Counter

from schedulers.cell import Rows
from schedulers.engines.batch.book import Book
from schedulers.engines.batch.jobs import Job
from schedulers.engines.batch.session import Session
from schedulers.engines.batch.timeline import Timeline
from schedulers.engines.slurm.settings import Backfill


def backfill(session: Session, book: Book, queue: list[Job], settings: Backfill, order: Rows | None) -> bool:
    """Returns whether it has stopped short of a job that might start."""
    jobs, room = _tested(queue, settings), session.room
    session.attempted.update(dict.fromkeys(jobs))
    fits = [room.may_fit(job) for job in jobs]
    if not any(fits):
        return False
    del jobs[len(fits) - fits[::-1].index(True) :]  # reservations after the last that fits would change nothing
    timeline = Timeline(room, book.runs, jobs, order, settings.resolution)
    started = reserved = 0
    for job, fitted in zip(jobs, fits, strict=False):
        if reason := session.limits.exceeded(job):
            session.hold_back(job, reason)
        elif fitted and timeline.may_start(job) and (plan := session.find(job, order)) and timeline.admit(job, plan):
            session.start(job, plan)
            if (started := started + 1) >= settings.max_job_start:
                return True
        elif reserved < settings.reservations:
            reserved += timeline.reserve(job, settings.window) is not None
    return bool(started) and len(queue) > len(fits)


def _tested(queue: list[Job], settings: Backfill) -> list[Job]:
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
