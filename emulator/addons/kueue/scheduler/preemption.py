"""Finds the workloads to evict so that a claim fits, by the classic search or by fair sharing."""

from collections.abc import Iterator
from typing import NamedTuple

from emulator.addons.kueue.api.configuration import FINAL_SHARE
from emulator.addons.kueue.api.status import FlavorResource
from emulator.addons.kueue.quota.queues import ClusterQueue
from emulator.addons.kueue.quota.tree import QuotaNode
from emulator.addons.kueue.quota.usage_cache import Claim, UsageCache
from emulator.addons.kueue.quota.workload import Workload

IN_QUEUE = "InClusterQueue"
RECLAMATION = "InCohortReclamation"
FAIR_SHARING = "InCohortFairSharing"
WHILE_BORROWING = "InCohortReclaimWhileBorrowing"
CAUSES = {
    IN_QUEUE: "prioritization in the ClusterQueue",
    RECLAMATION: "reclamation within the cohort",
    FAIR_SHARING: "fair sharing within the cohort",
    WHILE_BORROWING: "reclamation within the cohort while borrowing",
}

Victims = dict[Workload, str]  # each with the reason for its preemption


class _Candidate(NamedTuple):
    workload: Workload
    queue: ClusterQueue
    reason: str
    is_owed: bool  # the claim fits the quota of a subtree that this queue lies outside of


def preempts_while_borrowing(queue: ClusterQueue, cache: UsageCache) -> bool:
    policy = queue.spec.preemption
    is_fair = bool(cache.fair_strategies) and policy.reclaim_within_cohort != "Never"
    return is_fair or policy.borrow_within_cohort.policy != "Never"


def may_have_victims(queue: ClusterQueue, priority: int, cache: UsageCache) -> bool:
    """Return False only if the queue certainly may preempt nobody. This is quicker than a search."""
    policy = queue.spec.preemption
    above = priority + (policy.within_cluster_queue != "LowerPriority")
    if policy.within_cluster_queue != "Never" and min(queue.priorities, default=above) < above:
        return True
    return policy.reclaim_within_cohort != "Never" and any(
        other is not queue
        and any(map(other.borrows, other.usage))
        and (policy.reclaim_within_cohort == "Any" or min(other.priorities, default=priority) < priority)
        for other in cache.hierarchy.members[queue.root]
    )


def find_victims(claim: Claim, cache: UsageCache) -> Victims:
    """Return the victims, or none if no allowed evictions make the claim fit. The cache is left as it was."""
    if not may_have_victims(claim.queue, claim.workload.priority, cache):
        return {}
    return _Search(claim, cache).fair() if cache.fair_strategies else _Search(claim, cache).classic()


class _Search:
    def __init__(self, claim: Claim, cache: UsageCache) -> None:
        self._claim, self._cache, self._queue = claim, cache, claim.queue
        self._policy = claim.queue.spec.preemption
        self._own_path = list(claim.queue.path_to_root())
        crowded = [flavor.name for _, flavor in claim.placed] if isinstance(cache.place(claim.placed), str) else []
        self._short: list[FlavorResource] = [
            key for key, amount in claim.usage.items() if amount > claim.queue.available(key) or key[0] in crowded
        ]
        self._victims: Victims = {}

    def classic(self) -> Victims:
        candidates = sorted(self._candidates(), key=self._order)
        others = [each for each in candidates if each.queue is not self._queue]
        only_reclaims = self._policy.borrow_within_cohort.policy == "Never"
        is_under_quota = all(self._queue.usage.get(key, 0) < self._queue.held[key] for key in self._short)
        attempts: tuple[bool, ...] = (True, False)
        if not others or (only_reclaims and not is_under_quota and not any(each.is_owed for each in others)):
            attempts = (True,)
        elif only_reclaims and not any(each.is_owed for each in others):
            attempts = (False, True)
        for may_borrow in attempts:
            for workload, queue, reason, is_owed in candidates:
                if (may_borrow and reason == RECLAMATION and not is_owed) or not self._is_borrower(queue):
                    continue
                if self._evict(workload, reason, may_borrow):
                    return self._fewest(may_borrow)
            self._undo()
        return {}

    def fair(self) -> Victims:
        left: dict[QuotaNode, list[Workload]] = {}
        for each in sorted(
            self._candidates(), key=lambda each: self._order(each._replace(is_owed=False)), reverse=True
        ):
            left.setdefault(each.queue, []).append(each.workload)
        for strategy in self._cache.fair_strategies:
            spared: dict[QuotaNode, list[Workload]] = {}
            while queue := self._highest_share(left):
                workload = left[queue].pop()
                if queue is not self._queue and not self._is_fair(workload, queue, strategy):
                    spared.setdefault(queue, []).append(workload)
                elif self._evict(workload, IN_QUEUE if queue is self._queue else FAIR_SHARING, True):
                    return self._fewest(True)
            left = {queue: workloads[::-1] for queue, workloads in spared.items()}
        self._undo()
        return {}

    def _candidates(self) -> Iterator[_Candidate]:
        policy, borrowing = self._policy, self._policy.borrow_within_cohort
        for workload in self._preemptable(self._queue, policy.within_cluster_queue):
            yield _Candidate(workload, self._queue, IN_QUEUE, False)
        lenders = [self._queue.lender_of(key, amount) for key, amount in self._claim.usage.items()]
        height = max((lender.height for lender in lenders), default=0)
        for queue in self._cache.hierarchy.members[self._queue.root] if policy.reclaim_within_cohort != "Never" else ():
            if queue is self._queue or not self._is_borrower(queue):
                continue
            is_owed = height <= self._forks(queue)[0].height
            for workload in self._preemptable(queue, policy.reclaim_within_cohort):
                threshold = borrowing.max_priority_threshold
                is_low = workload.priority < self._claim.workload.priority
                is_low &= borrowing.policy != "Never" and (threshold is None or workload.priority <= threshold)
                yield _Candidate(workload, queue, WHILE_BORROWING if is_low and not is_owed else RECLAMATION, is_owed)

    def _preemptable(self, queue: ClusterQueue, policy: str) -> Iterator[Workload]:
        own = self._claim.workload
        for other in queue.reserving if policy != "Never" else ():
            is_newer = policy == "LowerOrNewerEqualPriority" and other.rank > own.rank
            is_weaker = policy == "Any" or other.priority < own.priority or is_newer
            if is_weaker and other.reservation and any(key in other.reservation.usage for key in self._short):
                yield other

    def _order(self, candidate: _Candidate) -> tuple[object, ...]:
        workload = candidate.workload
        by_queue = candidate.queue is self._queue, not candidate.is_owed
        return workload.is_admitted, by_queue, workload.priority, -workload.since("QuotaReserved"), -workload.arrival

    def _forks(self, other: QuotaNode) -> tuple[QuotaNode, QuotaNode]:
        """Return the two children of the lowest common ancestor: on the claim's side, and on the other queue's."""
        theirs = next(node for node in other.path_to_root() if node.parent in self._own_path)
        return next(node for node in self._own_path if node.parent is theirs.parent), theirs

    def _is_borrower(self, queue: ClusterQueue) -> bool:
        """Whether the queue borrows what the claim lacks, as does each cohort between the two queues."""
        return all(any(map(node.borrows, self._short)) for node in queue.path_to_root() if node not in self._own_path)

    def _highest_share(self, left: dict[QuotaNode, list[Workload]]) -> QuotaNode | None:
        """Descend from the root by the highest share, and return the queue reached that still has candidates."""
        self._queue.charge(self._claim.usage)
        paths = {
            queue: [node.share() for node in queue.path_to_root()][::-1]
            for queue, workloads in left.items()
            if workloads and all(node in self._own_path or node.share() for node in queue.path_to_root())
        }
        self._queue.charge(self._claim.usage, -1)
        return max(paths, key=lambda queue: (paths[queue], queue is not self._queue), default=None)

    def _is_fair(self, workload: Workload, queue: QuotaNode, strategy: str) -> bool:
        ours, theirs = self._forks(queue)
        self._queue.charge(self._claim.usage)
        share = ours.share()
        self._queue.charge(self._claim.usage, -1)
        if strategy != FINAL_SHARE:
            return share < theirs.share()
        with self._cache.without([workload]):
            is_within = share <= theirs.share()
        return is_within

    def _evict(self, workload: Workload, reason: str, may_borrow: bool) -> bool:
        """Take the workload as a victim, and return whether the claim then fits."""
        self._victims[workload] = reason
        self._cache.charge(workload, -1)
        return self._cache.fits(self._claim, may_borrow)

    def _fewest(self, may_borrow: bool) -> Victims:
        """Spare each victim that the claim fits without, and return the rest."""
        for workload in list(self._victims)[-2::-1]:
            self._cache.charge(workload, 1)
            if self._cache.fits(self._claim, may_borrow):
                del self._victims[workload]
            else:
                self._cache.charge(workload, -1)
        return self._undo()

    def _undo(self) -> Victims:
        victims, self._victims = self._victims, {}
        for workload in victims:
            self._cache.charge(workload, 1)
        return victims
