"""The two actions that evict for starving jobs: preempt within a queue, and reclaim across queues."""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from apiserver.model.apis.volcano import PREEMPTABLE
from schedulers.cell import NodeInfo
from schedulers.engines.volcano import jobs
from schedulers.engines.volcano.actions.turns import Turns
from schedulers.engines.volcano.jobs import Job, Queue, Task
from schedulers.engines.volcano.session import Session

_ByNode = dict[str, list[Task]]


class _Hunt(NamedTuple):
    action: str
    prey: _ByNode
    is_fair_game: Callable[[Task, Task], bool]  # given the task and a victim
    choose: Callable[[Task, list[Task]], list[Task]]


def preempt(session: Session) -> None:
    tiers, starving = session.tiers, _starving(session)
    prey: dict[Queue, _ByNode] = {}
    in_vain: set[Hashable] = set()
    for job in Turns(tiers, starving):
        if job.queue not in prey:
            prey[job.queue] = _by_node(job.queue.jobs.values())
        hunt = _Hunt("preempt", prey[job.queue], lambda task, victim: victim.job is not task.job, tiers.preemptable)
        _feed(session, job, hunt, in_vain)
    for job in starving:
        hunt = _Hunt("preempt", _by_node([job]), lambda *_: True, tiers.preemptable)
        for task in reversed(session.tasks_of(job)) if hunt.prey else ():
            if not _make_room(session, task, hunt):
                break


def reclaim(session: Session) -> None:
    tiers = session.tiers
    prey: dict[Queue, _ByNode] = {}
    in_vain: set[Hashable] = set()
    for job in Turns(tiers, _starving(session)):
        if tiers.is_overused(job.queue):
            continue
        if job.queue not in prey:
            others = (queue for queue in session.book.queues.values() if queue is not job.queue)
            prey[job.queue] = _by_node(each for q in others if q.raw and q.reclaimable for each in q.jobs.values())
        hunt = _Hunt("reclaim", prey[job.queue], lambda _, victim: victim.state is jobs.RUNNING, tiers.reclaimable)
        _feed(session, job, hunt, in_vain)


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


def _feed(session: Session, job: Job, hunt: _Hunt, in_vain: set[Hashable]) -> None:
    """The evictions stand only if the job ends up pipelined. A like job need not fail the same way again."""
    tiers, tasks, mark = session.tiers, session.tasks_of(job), session.mark()
    is_unique = tiers.has_users_plugins or job.ready
    likeness = job if is_unique else (job.queue, job.priority, job.min_member, *((t.pod.shape, t.role) for t in tasks))
    if not hunt.prey or likeness in in_vain:
        return
    hopeless = None
    while tasks and tiers.is_starving(job):
        task = tasks.pop()
        if task.pod.shape is not hopeless and not _make_room(session, task, hunt):
            hopeless = task.pod.shape
    if not tiers.is_pipelined(job):
        session.discard(mark)
    if session.mark() == mark:
        in_vain.add(likeness)
    else:
        in_vain.clear()


def _make_room(session: Session, task: Task, hunt: _Hunt) -> bool:
    if task.pod.shape.spec.get("preemptionPolicy") == "Never":
        return False
    if hunt.action == "reclaim" and not session.tiers.is_allocatable(task):
        return False
    session.attempt(task)
    # A gang may need free room beside that of its victims.
    if session.tiers.is_allocatable(task) and (node := session.room.best(task.pod)[0]):
        session.place(task, node, jobs.PIPELINED)
        return True
    return any(_clear(session, task, node, hunt) for node in session.room.ranked(task.pod, hunt.prey))


def _clear(session: Session, task: Task, node: NodeInfo, hunt: _Hunt) -> bool:
    """Evict the least important until the task fits the node and its queue, or else evict none."""
    tiers, mark = session.tiers, session.mark()
    candidates = [
        victim
        for victim in hunt.prey[node.name]
        if _can_be_evicted(victim) and hunt.is_fair_game(task, victim) and (task.requests or not victim.requests)
    ]
    candidates.sort(key=lambda victim: (victim.job.priority, victim.priority, -victim.number))
    for victim in hunt.choose(task, candidates) if candidates else ():
        session.evict(victim, hunt.action)
        if session.room.will_fit(task.pod, node) and tiers.is_allocatable(task):
            session.place(task, node, jobs.PIPELINED)
            return True
    session.discard(mark)
    return False
