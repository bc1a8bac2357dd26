"""The action that evicts within a queue."""

from collections.abc import Callable, Hashable
from functools import partial
from itertools import islice
from math import inf

from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY, condition_of, parse_timestamp
from schedulers.engines.kube.framework.runtime.dry_run import dry_run_on
from schedulers.engines.volcano import jobs
from schedulers.engines.volcano.actions.evict import (
    ByNode,
    evict_for_jobs,
    evict_until,
    evictable,
    holds_room,
    may_evict,
    starving,
)
from schedulers.engines.volcano.config import DryRunSettings
from schedulers.engines.volcano.jobs import Job, Task
from schedulers.engines.volcano.nodes import EvictionNodes
from schedulers.engines.volcano.session import Session
from schedulers.node_info import NodeInfo

_ACTION = "preempt"
_PRIORITY_OFFSET = 2**31  # makes every priority positive, so that one more victim always raises the sum


def preempt(session: Session) -> None:
    """Evict within each queue: first other jobs' tasks for a starving job, and then tasks of that job itself."""
    for queue, in_queue in starving(session).by_queue():
        if candidates := evictable(queue.jobs.values()):
            evict_for_jobs(session, in_queue, partial(_make_room, session, candidates, False))
        _preempt_within_jobs(session, in_queue)


def _preempt_within_jobs(session: Session, in_order: list[Job]) -> None:
    """As upstream, this also pipelines what fits of a gang on idle room, which a later reclaim need not free."""
    without_room = set[Hashable]()
    for job in in_order:
        candidates = evictable([job])
        for task in reversed(session.tasks_of(job)):
            kind = task if candidates else (task.pod.shape, task.nominated)
            if kind in without_room or not _make_room(session, candidates, True, task):
                without_room.add(kind)
                break


def _make_room(session: Session, candidates: ByNode, within_job: bool, task: Task) -> bool:
    """Pipeline the task on the best node that has room or enough victims. Return whether there was one."""
    tiers = session.tiers
    if not may_evict(task) or not (candidates or tiers.is_allocatable(task)):
        return False
    session.attempt(task)
    nodes = session.nodes.for_eviction(task.pod)
    if task.nominated and not _may_preempt_again(task, session.cell.by_name.get(task.nominated), nodes):
        return False

    def victims_on(node: NodeInfo) -> list[Task]:
        found = [
            each
            for each in candidates.get(node.name, ())
            if holds_room(each) and (each.job is task.job) == within_job and (task.requests or not each.requests)
        ]
        return found and tiers.preemptable(task, tiers.in_victim_order(task, found))

    if session.config.dry_runs:
        return _evict_fewest(session, task, nodes, candidates, victims_on, session.config.dry_runs)
    in_order = nodes.best_first([*candidates, *session.nodes.releasing])
    return any(evict_until(session, task, node, victims_on(node), _ACTION) for node in in_order)


def _may_preempt_again(task: Task, node: NodeInfo | None, nodes: EvictionNodes) -> bool:
    """A task that has preempted does so again only if a filter refuses its node, and not while its victims end."""
    if node is None or node.node is None or nodes.is_feasible(node):
        return False
    return not nodes.has(node) or not any(
        pod.shape.priority < task.pod.shape.priority and _is_preempted(pod) for pod in node.pods.values()
    )


def _is_preempted(pod: Pod) -> bool:
    condition = condition_of(pod.raw, "DisruptionTarget") or EMPTY
    return pod.terminating and condition.get("reason") == "PreemptionByScheduler"


def _evict_fewest(
    session: Session,
    task: Task,
    nodes: EvictionNodes,
    candidates: ByNode,
    victims_on: Callable[[NodeInfo], list[Task]],
    settings: DryRunSettings,
) -> bool:
    """Compare some nodes from a random start, as kube-scheduler does, and evict the least important victims."""
    in_order = nodes.in_order(candidates)
    start = session.nodes.random.randrange(len(in_order) or 1)
    tried = ((n, _needed(session, task, nodes, n, victims_on(n))) for n in in_order[start:] + in_order[:start])
    found = list(islice((each for each in tried if each[1]), settings.wanted_of(len(nodes))))
    if found:
        node, victims = min(found, key=lambda each: _cost([victim.pod for victim in each[1]]))
        for victim in victims:
            session.evict(victim, _ACTION)
        session.place(task, node, jobs.PIPELINED, nominates=True)
    return bool(found)


def _needed(session: Session, task: Task, nodes: EvictionNodes, node: NodeInfo, victims: list[Task]) -> list[Task]:
    """Return the victims that must go for the task to pass every filter on the node, the most important first."""
    mark, taken = session.mark(), list[Task]()
    with dry_run_on(nodes.cycle, node, ()) as dry_run:

        def take(victim: Task) -> None:
            session.evict(victim, _ACTION)
            dry_run.remove(node.pods[victim.pod.uid])

        def fits() -> bool:
            has_room = session.tiers.is_allocatable(task) and session.nodes.will_fit(task.pod, node)
            return has_room and not dry_run.verdict()

        for earlier in (step.task for step in session.steps if step.cause and step.task.node == node.name):
            dry_run.remove(node.pods[earlier.pod.uid])
        for victim in victims:
            take(victim)
            taken.append(victim)
            if fits():
                break
        needed = []
        for victim in reversed(taken) if taken and fits() else ():
            session.take_back(victim)
            dry_run.add(node.pods[victim.pod.uid])
            if not fits():
                take(victim)
                needed.append(victim)
    session.discard(mark)
    return needed


def _cost(victims: list[Pod]) -> tuple[float, ...]:
    priorities = [pod.shape.priority for pod in victims]
    starts = (
        (pod.raw.get("status") or EMPTY).get("startTime") for pod in victims if pod.shape.priority == max(priorities)
    )
    earliest = min(map(parse_timestamp, filter(None, starts)), default=inf)
    return priorities[0], sum(each + _PRIORITY_OFFSET for each in priorities), len(victims), -earliest
