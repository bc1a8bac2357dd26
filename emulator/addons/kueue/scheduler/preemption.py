"""Finds the workloads to evict so that a claim fits, by the classic search or by fair sharing."""

from collections.abc import Iterator
from typing import NamedTuple

from emulator.addons.kueue.api.configuration import INITIAL_SHARE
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
    FAIR_SHARING: "Fair Sharing within the cohort",
    WHILE_BORROWING: "reclamation within the cohort while borrowing",
}

Victims = dict[Workload, str]  # each with the reason for its preemption
_Candidates = dict[QuotaNode, list[Workload]]  # by queue, each with the next victim last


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


def find_victims(claim: Claim, short: list[FlavorResource], cache: UsageCache) -> Victims:
    """Return the victims among the users of `short`, or none if no allowed evictions make the claim fit.

    The cache is left as it was.
    """
    if not may_have_victims(claim.queue, claim.workload.priority, cache):
        return {}
    return (_FairSearch if cache.fair_strategies else _ClassicSearch)(claim, short, cache).run()


class _Search:
    """What both searches share. A victim's usage is left out of the cache until the search ends."""

    def __init__(self, claim: Claim, short: list[FlavorResource], cache: UsageCache) -> None:
        self._claim, self._short, self._cache, self._queue = claim, short, cache, claim.queue
        self._policy = claim.queue.spec.preemption
        self._own_path = list(claim.queue.path_to_root())
        self._victims: Victims = {}

    def _borrowers(self) -> list[ClusterQueue]:
        """Return the other queues that may lose workloads. Those of an inactive queue are never preempted."""
        if self._policy.reclaim_within_cohort == "Never":
            return []
        others = (each for each in self._cache.hierarchy.members[self._queue.root] if each is not self._queue)
        return [each for each in others if not each.inactive and self._borrows(each)]

    def _borrows(self, node: QuotaNode) -> bool:
        return any(map(node.borrows, self._short))

    def _preemptable(self, queue: ClusterQueue) -> Iterator[Workload]:
        own = self._claim.workload
        policy = self._policy.within_cluster_queue if queue is self._queue else self._policy.reclaim_within_cohort
        for other in queue.reserving if policy != "Never" else ():
            is_newer = policy == "LowerOrNewerEqualPriority" and other.rank[:2] > own.rank[:2]
            is_weaker = policy == "Any" or other.priority < own.priority or is_newer
            if is_weaker and other.reservation and any(key in other.reservation.usage for key in self._short):
                yield other

    def _order(self, workload: Workload, is_owed: bool = False) -> tuple[object, ...]:
        by_queue = workload in self._queue.reserving, not is_owed
        latest = -workload.since("QuotaReserved"), -workload.turn
        return not workload.holds("Evicted"), by_queue, workload.priority, latest

    def _forks(self, other: QuotaNode) -> tuple[QuotaNode, QuotaNode]:
        """Return the two children of the lowest common ancestor: on the claim's side, and on the other queue's."""
        theirs = next(node for node in other.path_to_root() if node.parent in self._own_path)
        return next(node for node in self._own_path if node.parent is theirs.parent), theirs

    def _take(self, workload: Workload, reason: str) -> None:
        self._victims[workload] = reason
        self._cache.charge(workload, -1)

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


class _ClassicSearch(_Search):
    def run(self) -> Victims:
        candidates = sorted(self._candidates(), key=lambda each: self._order(each.workload, each.is_owed))
        for may_borrow in self._attempts([each for each in candidates if each.queue is not self._queue]):
            for workload, queue, reason, is_owed in candidates:
                if (may_borrow and reason == RECLAMATION and not is_owed) or not self._is_borrower(queue):
                    continue
                self._take(workload, reason)
                if self._cache.fits(self._claim, may_borrow):
                    return self._fewest(may_borrow)
            self._undo()
        return {}

    def _attempts(self, others: list[_Candidate]) -> tuple[bool, ...]:
        """Return whether the claim may borrow, for each attempt in turn."""
        only_reclaims = self._policy.borrow_within_cohort.policy == "Never"
        is_under_quota = all(self._queue.usage.get(key, 0) < self._queue.held[key] for key in self._short)
        if not others or (only_reclaims and not is_under_quota):
            return (True,)
        return (False, True) if only_reclaims and not any(each.is_owed for each in others) else (True, False)

    def _candidates(self) -> Iterator[_Candidate]:
        for workload in self._preemptable(self._queue):
            yield _Candidate(workload, self._queue, IN_QUEUE, False)
        borrowing, height = self._policy.borrow_within_cohort, self._height_within_quota()
        threshold = borrowing.max_priority_threshold
        for queue in filter(self._is_borrower, self._borrowers()):
            is_owed = height <= self._forks(queue)[0].height
            for workload in self._preemptable(queue):
                is_low = workload.priority < self._claim.workload.priority
                is_low &= borrowing.policy != "Never" and (threshold is None or workload.priority <= threshold)
                yield _Candidate(workload, queue, WHILE_BORROWING if is_low and not is_owed else RECLAMATION, is_owed)

    def _height_within_quota(self) -> int:
        """Return the height of the lowest subtree whose own quota has room for all of the claim."""
        usage = self._claim.usage
        for node in self._own_path:
            if not any(node.borrows(key, amount) for key, amount in usage.items()):
                break
            usage = {key: node.beyond_local(key, amount) for key, amount in usage.items()}
        return node.height

    def _is_borrower(self, queue: ClusterQueue) -> bool:
        """Whether the queue borrows what the claim lacks, as does each cohort between the two queues."""
        return all(self._borrows(node) for node in queue.path_to_root() if node not in self._own_path)


class _FairSearch(_Search):
    """The claim is charged while shares are compared, as if it had been admitted."""

    def run(self) -> Victims:
        left: _Candidates = {
            queue: sorted(self._preemptable(queue), key=self._order, reverse=True)
            for queue in (self._queue, *self._borrowers())
        }
        first, *second = self._cache.fair_strategies
        spared: _Candidates = {}
        self._queue.charge(self._claim.usage)
        fits = self._by_strategy(first, left, spared) or (bool(second) and self._one_of_each(spared))
        self._queue.charge(self._claim.usage, -1)
        if fits:
            return self._fewest(True)
        self._undo()
        return {}

    def _by_strategy(self, strategy: str, left: _Candidates, spared: _Candidates) -> bool:
        is_within_nominal = not self._borrows(self._queue)
        while queue := self._highest_share(self._queue.root, left):
            reason = IN_QUEUE if queue is self._queue else RECLAMATION if is_within_nominal else FAIR_SHARING
            while reason == FAIR_SHARING and left[queue] and not self._is_fair(left[queue][-1], queue, strategy):
                spared.setdefault(queue, []).insert(0, left[queue].pop())
            if not left[queue]:
                continue
            self._take(left[queue].pop(), reason)
            if self._fits():
                return True
        return False

    def _one_of_each(self, left: _Candidates) -> bool:
        """The second strategy takes at most one workload from a queue."""
        while queue := self._highest_share(self._queue.root, left):
            if self._is_fair(workload := left.pop(queue)[-1], queue, INITIAL_SHARE):
                self._take(workload, FAIR_SHARING)
                if self._fits():
                    return True
        return False

    def _highest_share(self, node: QuotaNode, left: _Candidates) -> QuotaNode | None:
        """Descend by the highest share, and return the queue reached that still has candidates."""
        if node not in self._own_path and not any(map(node.borrows, node.held)):
            return None
        if not node.children:
            return node if left.get(node) else None
        found = [(child, queue) for child in node.children if (queue := self._highest_share(child, left))]
        found.sort(key=lambda each: self._order(left[each[1]][-1]))
        return max(found, key=lambda each: (each[0].share(), bool(each[0].children)))[1] if found else None

    def _is_fair(self, workload: Workload, queue: QuotaNode, strategy: str) -> bool:
        ours, theirs = self._forks(queue)
        share = ours.share()
        if strategy == INITIAL_SHARE:
            return share < theirs.share()
        with self._cache.without([workload]):
            return share <= theirs.share()

    def _fits(self) -> bool:
        self._queue.charge(self._claim.usage, -1)
        fits = self._cache.fits(self._claim)
        self._queue.charge(self._claim.usage)
        return fits
