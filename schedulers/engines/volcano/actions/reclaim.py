"""The action that evicts across queues."""

from functools import partial

from schedulers.engines.volcano import jobs
from schedulers.engines.volcano.actions.evict import ByNode, evict_for_jobs, evict_until, evictable, may_evict, starving
from schedulers.engines.volcano.jobs import Task
from schedulers.engines.volcano.session import Session


def reclaim(session: Session) -> None:
    """Evict running tasks of other, reclaimable queues for the starving jobs of queues that are not overused."""
    for queue, in_queue in starving(session).by_queue():
        if session.tiers.is_overused(queue):
            continue
        others = (each for each in session.cache.queues.values() if each is not queue and each.raw and each.reclaimable)
        if candidates := evictable(job for other in others for job in other.jobs.values()):
            evict_for_jobs(session, in_queue, partial(_make_room, session, candidates))


def _make_room(session: Session, candidates: ByNode, task: Task) -> bool:
    """Take the first node on which that works. As upstream, nodes are not scored, and one needs a candidate."""
    tiers = session.tiers
    if not (may_evict(task) and tiers.is_preemptive(task)):
        return False
    session.attempt(task)
    for node in session.nodes.for_eviction(task.pod).in_order(candidates):
        if running := [each for each in candidates[node.name] if each.state is jobs.RUNNING]:
            victims = tiers.reclaimable(task, tiers.in_victim_order(task, running))
            if evict_until(session, task, node, victims, "reclaim"):
                return True
    return False
