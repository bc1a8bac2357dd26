"""Finds the way in which a workload could be admitted: whole or in part, at once or by preemption."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache as remembered

from emulator.addons.kueue.quota.queues import ClusterQueue
from emulator.addons.kueue.quota.requests import pod_requests
from emulator.addons.kueue.quota.usage_cache import Claim, Misfit, UsageCache
from emulator.addons.kueue.quota.workload import PodSet, Workload
from emulator.addons.kueue.scheduler.flavors import FlavorAssigner, Flavors, Mode, Nomination, Progress, Refusal
from emulator.addons.kueue.scheduler.preemption import find_victims, may_have_victims


def nominate(
    workload: Workload,
    queue: ClusterQueue,
    cache: UsageCache,
    progress: Progress | None = None,
    only: Flavors | None = None,
) -> Nomination:
    """Try the whole workload, and then the largest part of it that `minCount` allows."""
    if workload.fault:
        return Nomination(Claim(workload, queue, {}, []), workload.pod_sets, Mode.NO_FIT, Refusal.Misconfigured)
    assigner = FlavorAssigner(workload, queue, cache, progress or {}, only)
    whole = _attempt(assigner, workload.pod_sets, cache)
    if whole.mode <= Mode.PREEMPT or not (spare := sum(each.spare for each in workload.pod_sets)):
        return whole

    def without(pods: int) -> Nomination:
        """Each pod set gives up its part of the pods, rounded down."""
        smaller = tuple(each._replace(size=each.size - each.spare * pods // spare) for each in workload.pod_sets)
        return _attempt(assigner, smaller, cache)

    fewest = bisect_left(range(spare + 1), True, key=lambda pods: without(pods).mode <= Mode.PREEMPT)
    return without(fewest) if fewest <= spare else whole


def quick_refusal(queue: ClusterQueue, cache: UsageCache) -> Callable[[Workload], bool]:
    """Return a quick test for workloads that ask for more than any flavor has free, and may preempt nobody."""
    room = [
        (name, max(0, max((queue.available((flavor.name, name)) for flavor in flavors), default=0)))
        for name, flavors in queue.flavors.items()
    ]
    may_preempt = remembered(lambda priority: may_have_victims(queue, priority, cache))

    def is_hopeless(workload: Workload) -> bool:
        pod_set = workload.pod_sets[0]
        requests, least = pod_requests(pod_set.shape, queue, cache.accounting), pod_set.size - pod_set.spare
        for name, most in room:
            if requests.get(name, 0) * least > most:
                return not may_preempt(workload.priority)
        return False

    return is_hopeless


def _attempt(assigner: FlavorAssigner, pod_sets: tuple[PodSet, ...], cache: UsageCache) -> Nomination:
    nomination = assigner.assign(pod_sets)
    claim = nomination.claim
    if claim.placed and nomination.mode != Mode.NO_FIT:
        _check_topology(nomination, cache)
    if nomination.mode == Mode.PREEMPT:
        is_known = len(claim.usage) == 1 and not claim.placed  # the assigner has searched for just this claim
        nomination.victims = (
            assigner.trials[next(iter(claim.usage.items()))]
            if is_known
            else find_victims(claim, nomination.short, cache)
        )
        if not nomination.victims:
            nomination.mode = Mode.NO_VICTIMS
    return nomination


def _check_topology(nomination: Nomination, cache: UsageCache) -> None:
    """Pods that find no room on the nodes may preempt, if they would have room without any admitted workload."""
    placed = nomination.claim.placed
    if nomination.mode == Mode.FIT:
        if not isinstance(misfit := cache.place(placed), Misfit):
            return
        nomination.reasons.setdefault(misfit.pod_set, []).append(misfit.cause)
    with cache.topology.emptied():
        if isinstance(cache.place(placed), Misfit):
            nomination.mode, nomination.refusal = Mode.NO_FIT, Refusal.TopologyPlacementFailed
        else:
            nomination.mode = Mode.PREEMPT
    for pod_set, _ in placed:
        nomination.short += [(flavor, name) for name, flavor in nomination.flavors[pod_set.name].items()]
