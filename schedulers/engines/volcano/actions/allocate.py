"""The two actions that place tasks on room that is free, or soon will be."""

from apiserver.model.core.shape import Shape
from schedulers.engines.volcano import jobs
from schedulers.engines.volcano.actions.job_order import JobOrder
from schedulers.engines.volcano.jobs import Job, Task
from schedulers.engines.volcano.session import Session


def allocate(session: Session) -> None:
    """Place tasks that have requests.

    A job's turn lasts until it is ready, and after that each turn places one task.
    """
    tiers, left, failed_roles = session.tiers, dict[Job, list[Task]](), dict[Job, set[str]]()
    order = JobOrder(tiers, (job for job in session.candidates() if len(job.pending) > job.best_effort))
    for job in order:
        if tiers.is_overused(job.queue):
            job.why = job.why or f"queue {job.queue.name} is overused"
            continue
        tasks = left.pop(job, None) or session.tasks_of(job, best_effort=False)
        mark, failed = session.mark(), failed_roles.pop(job, None) or set()
        if _place_until_ready(session, job, tasks, failed) or tiers.is_ready(job):
            session.commit(job)
            if tasks:
                left[job], failed_roles[job] = tasks, failed
                order.requeue(job)
        elif not tiers.is_pipelined(job):
            session.discard(mark)


def backfill(session: Session) -> None:
    """Place the tasks that have no requests, one by one. Their queues' quotas have no part in it."""
    for step in [step for step in session.steps if step.task.state is jobs.PIPELINED and not step.task.requests]:
        session.take_back(step.task)
    for _, in_queue in JobOrder(session.tiers, (job for job in session.candidates() if job.best_effort)).by_queue():
        for job in in_queue:
            for task in reversed(session.tasks_of(job, best_effort=True)):
                session.place_on_best(task)
            if session.tiers.is_ready(job):
                session.commit(job)


def _place_until_ready(session: Session, job: Job, tasks: list[Task], failed_roles: set[str]) -> bool:
    """Return True once a placement leaves the job ready. A role is given up when one of its tasks fits nowhere."""
    tiers, unplaceable = session.tiers, set[Shape]()
    while tasks:
        task = tasks.pop()
        if not tiers.is_allocatable(task):
            job.why = f"queue {job.queue.name} resource quota insufficient"
        elif task.role and task.role in failed_roles:
            continue
        elif task.pod.shape in unplaceable or not session.place_on_best(task):
            unplaceable.add(task.pod.shape)
            failed_roles.add(task.role)
            if not _can_still_be_ready(job, failed_roles):
                break
        elif tiers.is_ready(job):
            return True
    return False


def _can_still_be_ready(job: Job, failed_roles: set[str]) -> bool:
    """Return whether the job's other tasks are worth trying, as upstream's NeedContinueAllocating."""
    if job.min_member >= len(job.tasks):
        return False
    if (minimums := job.role_minimums()) is None:
        return job.ready + sum(task.role not in failed_roles for task in job.pending.values()) >= job.min_member
    return all(job.in_role(role, *jobs.READY) >= minimums[role] for role in failed_roles if role in minimums)
