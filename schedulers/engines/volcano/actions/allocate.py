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
    tiers, left = session.tiers, dict[Job, list[Task]]()
    order = JobOrder(tiers, session.candidates())
    for job in order:
        if tiers.is_overused(job.queue):
            job.why = job.why or f"queue {job.queue.name} is overused"
            continue
        tasks = left.pop(job, None) or session.tasks_of(job, best_effort=False)
        mark = session.mark()
        if _place_until_ready(session, job, tasks):
            if tasks:
                left[job] = tasks
                order.requeue(job)
        elif not tiers.is_pipelined(job):
            session.discard(mark)


def backfill(session: Session) -> None:
    """Place the tasks that have no requests."""
    for job in JobOrder(session.tiers, (job for job in session.candidates() if job.best_effort)):
        mark = session.mark()
        for task in reversed(session.tasks_of(job, best_effort=True)):
            session.place_on_best(task)
        if not session.tiers.is_ready(job):
            session.discard(mark)


def _place_until_ready(session: Session, job: Job, tasks: list[Task]) -> bool:
    tiers, unplaceable = session.tiers, set[Shape]()
    while tasks:
        task = tasks.pop()
        if task.pod.shape in unplaceable:
            continue
        if not tiers.is_allocatable(task):
            job.why = f"queue {job.queue.name} resource quota insufficient"
        elif not session.place_on_best(task):
            unplaceable.add(task.pod.shape)
            can_reach = job.ready + job.states[jobs.PIPELINED] + job.best_effort + len(tasks) >= job.min_member
            if not (can_reach or tiers.is_pipelined(job)):
                break
        elif tiers.is_ready(job):
            return True
    return False
