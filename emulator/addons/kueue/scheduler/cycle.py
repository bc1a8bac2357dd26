"""One admission cycle over one cohort tree: take each queue's head, nominate, order, and decide."""

from collections.abc import Iterator
from functools import partial
from typing import Protocol

from emulator.addons.kueue.api.status import Usage
from emulator.addons.kueue.quota.queues import ClusterQueue
from emulator.addons.kueue.quota.tree import QuotaNode
from emulator.addons.kueue.quota.usage_cache import UsageCache
from emulator.addons.kueue.quota.workload import Workload
from emulator.addons.kueue.scheduler.flavors import Mode, Nomination, nominate, quick_refusal

_NO_LONGER_FITS = "Workload no longer fits after processing another workload"
_OVERLAPS = "Workload has overlapping preemption targets with another workload"
_BLOCKED = "waiting for all admitted workloads to be in PodsReady condition"


class Outcomes(Protocol):
    """What a cycle may do to workloads. The Workload controller carries it out."""

    def blocks_admission(self) -> bool: ...

    def admit(self, nomination: Nomination) -> None: ...

    def preempt(self, victim: Workload, reason: str, nomination: Nomination) -> None: ...

    def keep_waiting(self, workload: Workload, reason: str, message: str) -> None: ...


class Cycle:
    """Decides once about the head of each ClusterQueue in a tree."""

    def __init__(self, cache: UsageCache, outcomes: Outcomes) -> None:
        self._cache, self._outcomes = cache, outcomes
        self._holds: list[tuple[ClusterQueue, Usage]] = []  # room kept, for this cycle, for heads that must wait
        self._victims: dict[Workload, None] = {}
        self._has_moved = False

    def run(self, root: QuotaNode) -> bool:
        """Return whether any queue got a new head. If none did, another cycle would end the same way."""
        contenders = []
        for queue in self._cache.hierarchy.members[root]:
            if not queue.is_strict:
                queue.waiting.park_hopeless(partial(quick_refusal, queue, self._cache))
            if head := queue.waiting.head():
                nomination = nominate(head, queue, self._cache)
                if nomination.mode == Mode.NO_FIT:
                    self._set_aside(nomination)
                else:
                    contenders.append(nomination)
        for nomination in _fair_order(contenders, root) if self._cache.fair_strategies else _classic_order(contenders):
            self._decide(nomination)
        for queue, usage in self._holds:
            queue.charge(usage, -1)
        return self._has_moved

    def _decide(self, nomination: Nomination) -> None:
        claim, victims, outcomes = nomination.claim, nomination.victims, self._outcomes
        if nomination.mode == Mode.NO_VICTIMS:
            if self._cache.fair_strategies or claim.queue.spec.preemption.reclaim_within_cohort != "Any":
                self._hold(claim.queue, _room_to_keep(nomination))
            self._set_aside(nomination)
        elif any(victim in self._victims for victim in victims):
            outcomes.keep_waiting(claim.workload, "Pending", _OVERLAPS)
        elif not self._still_fits(nomination):
            if not self._has_moved:  # otherwise the next cycle finds a better reason at once
                outcomes.keep_waiting(claim.workload, "Pending", _NO_LONGER_FITS)
        elif victims:
            self._victims.update(dict.fromkeys(victims))
            self._hold(claim.queue, claim.usage)
            for victim, reason in victims.items():
                outcomes.preempt(victim, reason, nomination)
            message = f"{nomination.message}. Pending the preemption of {len(victims)} workload(s)"
            outcomes.keep_waiting(claim.workload, "Pending", message)
        elif outcomes.blocks_admission():
            outcomes.keep_waiting(claim.workload, "Waiting", _BLOCKED)
        else:
            outcomes.admit(nomination)
            self._has_moved = True

    def _still_fits(self, nomination: Nomination) -> bool:
        """Only a preemptor may count on quota that victims have yet to give back."""
        with self._cache.without([*self._victims, *nomination.victims] if nomination.victims else ()):
            fits = self._cache.fits(nomination.claim)
        return fits

    def _hold(self, queue: ClusterQueue, usage: Usage) -> None:
        queue.charge(usage)
        self._holds.append((queue, usage))

    def _set_aside(self, nomination: Nomination) -> None:
        """Park a workload that does not fit. The head of a StrictFIFO queue stays, and blocks that queue."""
        head, queue = nomination.claim.workload, nomination.claim.queue
        for workload in [head] if queue.is_strict else queue.waiting.park(head):
            self._outcomes.keep_waiting(workload, "Pending", nomination.message)
        self._has_moved |= not queue.is_strict


def _room_to_keep(nomination: Nomination) -> Usage:
    queue, kept = nomination.claim.queue, {}
    for key, amount in nomination.claim.usage.items():
        nominal, limit, _ = queue.quotas[key]
        unused = nominal - queue.usage.get(key, 0)
        most = unused if not nomination.borrowing else amount if limit is None else unused + limit
        kept[key] = max(0, min(amount, most))
    return kept


def _classic_order(contenders: list[Nomination]) -> list[Nomination]:
    return sorted(contenders, key=lambda each: (each.borrowing, each.claim.workload.rank))


def _fair_order(contenders: list[Nomination], root: QuotaNode) -> Iterator[Nomination]:
    """Yield the contenders by fair share. Each is chosen afresh, as admitting the last one may change the shares."""
    left: dict[QuotaNode, Nomination] = {each.claim.queue: each for each in contenders}
    while winner := _winner(root, left):
        yield left.pop(winner.claim.queue)


def _winner(node: QuotaNode, contenders: dict[QuotaNode, Nomination]) -> Nomination | None:
    """Return the contender under this node that would leave its branch with the lowest share."""
    if not node.children:
        return contenders.get(node)
    finalists = [(child, found) for child in node.children if (found := _winner(child, contenders))]
    return min(finalists, key=lambda each: _share_if_admitted(*each))[1] if finalists else None


def _share_if_admitted(node: QuotaNode, nomination: Nomination) -> tuple[float, tuple[int, float, int]]:
    claim = nomination.claim
    claim.queue.charge(claim.usage)
    share = node.share()
    claim.queue.charge(claim.usage, -1)
    return share, claim.workload.rank
