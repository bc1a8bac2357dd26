"""The two actions that evict for starving jobs: preempt within a queue, and reclaim across queues."""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from apiserver.model.apis.volcano import PREEMPTABLE
from schedulers.cell import NodeInfo
from schedulers.engines.volcano import jobs
from schedulers.engines.volcano.actions.job_order import JobOrder
from schedulers.engines.volcano.jobs import Job, Queue, Task
from schedulers.engines.volcano.session import Session

_ByNode = dict[str, list[Task]]


class _VictimRules(NamedTuple):
    """How one action finds its victims."""

    action: str
    candidates: _ByNode  # the tasks that might be evicted, by node
    may_evict: Callable[[Task, Task], bool]  # takes the task to place and a candidate
    choose: Callable[[Task, list[Task]], list[Task]]  # the plugins' choice among one node's candidates


def preempt(session: Session) -> None:
    """Evict within each queue: first other jobs' tasks for a starving job, and then tasks of that job itself."""
    tiers, starving = session.tiers, _starving(session)
    candidates: dict[Queue, _ByNode] = {}
    failed: set[Hashable] = set()
    for job in JobOrder(tiers, starving):
        if job.queue not in candidates:
            candidates[job.queue] = _by_node(job.queue.jobs.values())
        rules = _VictimRules(
            "preempt", candidates[job.queue], lambda task, victim: victim.job is not task.job, tiers.preemptable
        )
        _evict_for_job(session, job, rules, failed)
    for job in starving:
        rules = _VictimRules("preempt", _by_node([job]), lambda *_: True, tiers.preemptable)
        for task in reversed(session.tasks_of(job)) if rules.candidates else ():
            if not _make_room(session, task, rules):
                break


def reclaim(session: Session) -> None:
    """Evict running tasks of other, reclaimable queues for the starving jobs of queues that are not overused."""
    tiers = session.tiers
    candidates: dict[Queue, _ByNode] = {}
    failed: set[Hashable] = set()
    for job in JobOrder(tiers, _starving(session)):
        if tiers.is_overused(job.queue):
            continue
        if job.queue not in candidates:
            others = (queue for queue in session.cache.queues.values() if queue is not job.queue)
            candidates[job.queue] = _by_node(
                each for q in others if q.raw and q.reclaimable for each in q.jobs.values()
            )
        rules = _VictimRules(
            "reclaim", candidates[job.queue], lambda _, victim: victim.state is jobs.RUNNING, tiers.reclaimable
        )
        _evict_for_job(session, job, rules, failed)


def _starving(session: Session) -> list[Job]:
    return [job for job in session.candidates() if session.tiers.is_starving(job)]


def _by_node(among: Iterable[Job]) -> _ByNode:
    found: _ByNode = {}
    for task in (task for job in among for task in job.tasks.values() if _can_be_evicted(task)):
        if task.pod.tag(PREEMPTABLE).lower() not in ("false", "f", "0"):
            found.setdefault(task.node, []).append(task)
    return found


def _can_be_evicted(task: Task) -> bool:
    return task.state is jobs.RUNNING or task.state is jobs.BOUND


def _evict_for_job(session: Session, job: Job, rules: _VictimRules, failed: set[Hashable]) -> None:
    """Evict for the job's tasks, and undo the evictions unless the job ends up pipelined.

    `failed` holds the keys of jobs for which nothing could be done, so that equivalent jobs are skipped.
    """
    tiers, tasks, mark = session.tiers, session.tasks_of(job), session.mark()
    is_unique = tiers.has_users_plugins or job.ready
    equivalence_key = (
        job if is_unique else (job.queue, job.priority, job.min_member, *((t.pod.shape, t.role) for t in tasks))
    )
    if not rules.candidates or equivalence_key in failed:
        return
    failed_shape = None
    while tasks and tiers.is_starving(job):
        task = tasks.pop()
        if task.pod.shape is not failed_shape and not _make_room(session, task, rules):
            failed_shape = task.pod.shape
    if not tiers.is_pipelined(job):
        session.discard(mark)
    if session.mark() == mark:
        failed.add(equivalence_key)
    else:
        failed.clear()


def _make_room(session: Session, task: Task, rules: _VictimRules) -> bool:
    """Pipeline the task on some node, with evictions if they are needed. Return whether that succeeded."""
    if task.pod.shape.spec.get("preemptionPolicy") == "Never":
        return False
    if rules.action == "reclaim" and not session.tiers.is_allocatable(task):
        return False
    session.attempt(task)
    # A gang may need idle room as well as the room of its victims.
    if session.tiers.is_allocatable(task) and (node := session.nodes.best(task.pod)[0]):
        session.place(task, node, jobs.PIPELINED)
        return True
    return any(_evict_on_node(session, task, node, rules) for node in session.nodes.ranked(task.pod, rules.candidates))


def _evict_on_node(session: Session, task: Task, node: NodeInfo, rules: _VictimRules) -> bool:
    """Evict the least important candidates until the task fits the node and its queue, or else evict none."""
    tiers, mark = session.tiers, session.mark()
    candidates = [
        victim
        for victim in rules.candidates[node.name]
        if _can_be_evicted(victim) and rules.may_evict(task, victim) and (task.requests or not victim.requests)
    ]
    candidates.sort(key=lambda victim: (victim.job.priority, victim.priority, -victim.number))
    for victim in rules.choose(task, candidates) if candidates else ():
        session.evict(victim, rules.action)
        if session.nodes.will_fit(task.pod, node) and tiers.is_allocatable(task):
            session.place(task, node, jobs.PIPELINED)
            return True
    session.discard(mark)
    return False
