"""What preempt and reclaim share: which tasks can be evicted, and evicting for a whole job or not at all."""

from collections.abc import Callable, Hashable, Iterable

from apiserver.model.apis.volcano import PREEMPTABLE
from schedulers.engines.volcano import jobs
from schedulers.engines.volcano.actions.job_order import JobOrder
from schedulers.engines.volcano.jobs import Job, Task
from schedulers.engines.volcano.session import Session
from schedulers.node_info import NodeInfo

ByNode = dict[str, list[Task]]

_TRUE = ("1", "t", "T", "true", "TRUE", "True")  # as Go's ParseBool; any other text protects a pod


def starving(session: Session) -> JobOrder:
    return JobOrder(session.tiers, (job for job in session.candidates() if session.tiers.is_starving(job)))


def evictable(among: Iterable[Job]) -> ByNode:
    """Return the jobs' bound and running tasks that are not marked as protected, by node."""
    found: ByNode = {}
    for task in (task for job in among for task in job.tasks.values() if holds_room(task)):
        if task.pod.annotations.get(PREEMPTABLE, task.pod.labels.get(PREEMPTABLE, "true")) in _TRUE:
            found.setdefault(task.node, []).append(task)
    return found


def holds_room(task: Task) -> bool:
    return task.state is jobs.RUNNING or task.state is jobs.BOUND


def may_evict(task: Task) -> bool:
    return task.pod.shape.spec.get("preemptionPolicy") != "Never"


def evict_for_jobs(session: Session, in_order: list[Job], make_room: Callable[[Task], bool]) -> None:
    """Make room for each job's tasks while it starves, and undo that unless the job ends up pipelined.

    The jobs are of one queue. A job is skipped if nothing has changed since an equivalent job failed.
    """
    tiers, failed = session.tiers, set[Hashable]()
    for job in in_order:
        tasks, mark = session.tasks_of(job), session.mark()
        key: Hashable = job
        if not (tiers.has_users_plugins or job.ready):
            key = job.priority, job.min_member, *((task.pod.shape, task.role, task.nominated) for task in tasks)
        if key in failed:
            continue
        failed_kind = None
        while tasks and tiers.is_starving(job):
            task = tasks.pop()
            if (kind := (task.pod.shape, task.nominated)) != failed_kind and not make_room(task):
                failed_kind = kind
        if not tiers.is_pipelined(job):
            session.discard(mark)
        if session.mark() == mark:
            failed.add(key)
        else:
            failed.clear()


def evict_until(session: Session, task: Task, node: NodeInfo, victims: list[Task], action: str) -> bool:
    """Evict victims in order until the task has room, and pipeline it, or else evict none.

    To preempt is also to make room in the queue. No filter is run again, so nothing is evicted for a filter's sake.
    """
    mark, left = session.mark(), iter(victims)
    while not (session.nodes.will_fit(task.pod, node) and (action == "reclaim" or session.tiers.is_allocatable(task))):
        if (victim := next(left, None)) is None:
            session.discard(mark)
            return False
        session.evict(victim, action)
    nominates = any(step.task.requests or action == "reclaim" for step in session.steps[mark:])
    session.place(task, node, jobs.PIPELINED, nominates)
    return True
