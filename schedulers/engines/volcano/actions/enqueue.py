"""From Pending to Inqueue, which lets a Volcano Job's controller create its pods."""

from schedulers.engines.volcano.actions.turns import Turns
from schedulers.engines.volcano.session import Session


def enqueue(session: Session) -> None:
    tiers, pending = session.tiers, [job for job in session.jobs if job.phase == "Pending"]
    for job in Turns(tiers, pending) if any(job.min_resources for job in pending) else pending:
        if job.min_resources and (refusal := tiers.why_not_enqueued(job)):
            job.why = refusal
        else:
            tiers.enqueued(job)
            job.enter("Inqueue")


def enqueue_all(session: Session) -> None:
    """What happens when the configuration has no enqueue action."""
    for job in session.jobs:
        if job.phase == "Pending":
            job.enter("Inqueue")
