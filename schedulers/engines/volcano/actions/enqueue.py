"""Moves jobs from Pending to Inqueue, which lets a Volcano Job's controller create its pods."""

from schedulers.engines.volcano.actions.job_order import JobOrder
from schedulers.engines.volcano.jobs import Job
from schedulers.engines.volcano.session import Session


def enqueue(session: Session) -> None:
    """Enqueue each Pending job whose `minResources` the plugins accept. A refused job does not block later jobs."""
    tiers, pending = session.tiers, [job for job in session.jobs if job.phase == "Pending"]
    for job in JobOrder(tiers, pending) if any(map(_has_minimum, pending)) else pending:
        if _has_minimum(job) and (refusal := tiers.why_not_enqueued(job)):
            job.why = refusal
        else:
            tiers.enqueued(job)
            session.enqueue(job)


def _has_minimum(job: Job) -> bool:
    return bool(job.spec and job.spec.min_resources)


def enqueue_all(session: Session) -> None:
    """Enqueue every Pending job, as Volcano does when the configuration has no enqueue action."""
    for job in session.jobs:
        if job.phase == "Pending":
            session.enqueue(job)
