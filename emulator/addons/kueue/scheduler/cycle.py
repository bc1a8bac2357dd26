"""One admission cycle over one cohort tree: take each queue's head, nominate, order, and decide."""

from collections.abc import Iterator
from functools import partial
from typing import Protocol

from emulator.addons.kueue.api.status import Spread, Usage
from emulator.addons.kueue.quota.queues import ClusterQueue
from emulator.addons.kueue.quota.tree import QuotaNode
from emulator.addons.kueue.quota.usage_cache import Misfit, UsageCache
from emulator.addons.kueue.quota.workload import PodSet, Workload
from emulator.addons.kueue.scheduler.flavors import Mode, Nomination, Progress
from emulator.addons.kueue.scheduler.nomination import nominate, quick_refusal

_NO_LONGER_FITS = "Workload no longer fits after processing another workload"
_OVERLAPS = "Workload has overlapping preemption targets with another workload"
_FITS_LATER = f"{_OVERLAPS}, but will fit after these preemptions complete"
_BLOCKED = "waiting for all admitted workloads to be in PodsReady condition"

Spreads = list[tuple[PodSet, Spread]]


class Outcomes(Protocol):
    """What a cycle may do to workloads."""

    def blocks_admission(self) -> bool: ...

    def admit(self, nomination: Nomination, spreads: Spreads) -> None: ...

    def preempt(self, victim: Workload, reason: str, nomination: Nomination) -> None: ...

    def keep_waiting(self, workload: Workload, reason: str, message: str, plain: str = "Pending") -> None: ...


class Searches:
    """How far the heads have come through their flavors, in one tree's consecutive cycles."""

    def __init__(self) -> None:
        self.progress: dict[Workload, Progress] = {}
        self.tried: set[object] = {frozenset()}  # the states of `progress` since a queue last moved

    def is_new(self) -> bool:
        """Note the state, and return whether no cycle has begun in it since a queue last moved."""
        state = frozenset((workload, *each) for workload, steps in self.progress.items() for each in steps.items())
        is_new = state not in self.tried
        self.tried.add(state)
        return is_new


class Cycle:
    """Decides once about the head of each ClusterQueue in a tree."""

    def __init__(self, cache: UsageCache, outcomes: Outcomes, searches: Searches) -> None:
        self._cache, self._outcomes, self._searches = cache, outcomes, searches
        self._holds: list[tuple[ClusterQueue, Usage, Spreads]] = []  # kept, for this cycle, for heads that must wait
        self._victims: dict[Workload, None] = {}
        self._has_moved = False

    def run(self, root: QuotaNode) -> bool:
        """Return whether another cycle could end in another way."""
        heads = []
        progress, self._searches.progress = self._searches.progress, {}
        for queue in self._cache.hierarchy.members[root]:
            if not queue.is_strict:
                queue.waiting.park_hopeless(partial(quick_refusal, queue, self._cache))
            if head := queue.waiting.head():
                heads.append(nominate(head, queue, self._cache, progress.get(head)))
        for nomination in _fair_order(heads, root) if self._cache.fair_strategies else _classic_order(heads):
            self._decide(nomination, has_rivals=len(heads) > 1)
        for queue, usage, spreads in self._holds:
            queue.charge(usage, -1)
            self._cache.topology.charge(spreads, -1)
        if self._has_moved:
            self._searches.tried.clear()
        return self._searches.is_new()

    def _decide(self, nomination: Nomination, has_rivals: bool) -> None:
        workload, queue, *_ = nomination.claim
        overlaps = any(victim in self._victims for victim in nomination.victims)
        if overlaps or self._has_lost_its_nodes(nomination):
            with self._cache.removed(self._victims if overlaps else ()):
                nomination = nominate(workload, queue, self._cache, only=nomination.flavors)
        if nomination.mode >= Mode.NO_VICTIMS:
            if nomination.mode == Mode.NO_VICTIMS and queue.spec.preemption.reclaim_within_cohort != "Any":
                self._keep_room(nomination)
            self._set_aside(nomination)
            return
        spreads = self._room_for(nomination)
        if overlaps and nomination.mode == Mode.FIT:
            self._wait_for_victims(nomination, spreads or [], _FITS_LATER)
        elif any(victim in self._victims for victim in nomination.victims):
            self._skip(nomination, _OVERLAPS)
        elif spreads is None:
            self._skip(nomination, _NO_LONGER_FITS)
        elif nomination.victims:
            # The other heads may choose otherwise once they see the victims as evicted.
            self._has_moved |= has_rivals and not all(victim.holds("Evicted") for victim in nomination.victims)
            self._victims.update(dict.fromkeys(nomination.victims))
            for victim, reason in nomination.victims.items():
                self._outcomes.preempt(victim, reason, nomination)
            message = f"{nomination.message}. Pending the preemption of {len(nomination.victims)} workload(s)"
            self._wait_for_victims(nomination, spreads, message)
        elif self._outcomes.blocks_admission():
            self._outcomes.keep_waiting(workload, "WaitingForPodsReady", _BLOCKED, "Waiting")
        else:
            queue.waiting.forget_preemptor(workload)
            self._outcomes.admit(nomination, spreads)
            self._has_moved = True

    def _has_lost_its_nodes(self, nomination: Nomination) -> bool:
        """Whether the quota is still there, and earlier heads have taken the room in the topology."""
        claim = nomination.claim
        if not claim.placed or nomination.mode > Mode.PREEMPT:
            return False
        with self._cache.without(self._victims | nomination.victims):
            has_quota = self._cache.fits(claim._replace(placed=[]))
        with self._cache.without(nomination.victims):
            return has_quota and isinstance(self._cache.place(claim.placed), Misfit)

    def _room_for(self, nomination: Nomination) -> Spreads | None:
        """Return the pods' domains, or None if the claim does not fit once this cycle's victims have gone."""
        claim = nomination.claim
        with self._cache.without(nomination.victims if claim.placed else ()):
            spreads = self._cache.place(claim.placed)
        with self._cache.without(self._victims | nomination.victims):
            fits = self._cache.fits(claim._replace(placed=[]))
            if isinstance(spreads, Misfit):
                spreads = self._cache.place(claim.placed)
        return spreads if fits and not isinstance(spreads, Misfit) else None

    def _hold(self, queue: ClusterQueue, usage: Usage, spreads: Spreads) -> None:
        queue.charge(usage)
        self._cache.topology.charge(spreads, 1)
        self._holds.append((queue, usage, spreads))

    def _keep_room(self, nomination: Nomination) -> None:
        """Keep borrowers off the quota of a head that could not take it back from them."""
        queue, kept = nomination.claim.queue, {}
        for key, amount in nomination.claim.usage.items():
            nominal, limit, _ = queue.quotas[key]
            unused = nominal - queue.usage.get(key, 0)
            most = unused if not nomination.borrowing else amount if limit is None else unused + limit
            kept[key] = max(0, min(amount, most))
        spreads: Spreads | Misfit = []
        if nomination.claim.placed:
            with self._cache.topology.emptied():
                spreads = self._cache.place(nomination.claim.placed)
        self._hold(queue, kept, [] if isinstance(spreads, Misfit) else spreads)

    def _wait_for_victims(self, nomination: Nomination, spreads: Spreads, message: str) -> None:
        workload, queue, usage, _ = nomination.claim
        self._hold(queue, usage, spreads)
        if not queue.is_strict:
            queue.waiting.preemptor = workload
        self._outcomes.keep_waiting(workload, "WaitingForPreemptedWorkloads", message)

    def _skip(self, nomination: Nomination, message: str) -> None:
        self._note_progress(nomination)
        if not self._has_moved:  # otherwise the next cycle finds a better reason at once
            self._outcomes.keep_waiting(nomination.claim.workload, "WaitingForQuota", message)

    def _set_aside(self, nomination: Nomination) -> None:
        """Park a workload that fits no flavor. The head of a StrictFIFO queue stays, and blocks that queue."""
        head, queue, *_ = nomination.claim
        stays = self._note_progress(nomination) or queue.is_strict
        message = nomination.message
        for workload in [head] if stays else queue.waiting.park(head):
            self._outcomes.keep_waiting(workload, nomination.refusal.name, message)
        self._has_moved |= not stays

    def _note_progress(self, nomination: Nomination) -> bool:
        """Have the next cycle go on with the flavors that are left, and return whether any are."""
        if nomination.progress:
            self._searches.progress[nomination.claim.workload] = nomination.progress
        return bool(nomination.progress)


def _classic_order(heads: list[Nomination]) -> list[Nomination]:
    return sorted(heads, key=lambda each: (each.borrowing, each.claim.workload.rank))


def _fair_order(heads: list[Nomination], root: QuotaNode) -> Iterator[Nomination]:
    """Yield the heads by fair share. Each is chosen afresh, as admitting the last one may change the shares."""
    left: dict[QuotaNode, Nomination] = {each.claim.queue: each for each in heads}
    while winner := _winner(root, left):
        yield left.pop(winner.claim.queue)


def _winner(node: QuotaNode, heads: dict[QuotaNode, Nomination]) -> Nomination | None:
    """Return the head under this node that would leave its branch with the lowest share."""
    if not node.children:
        return heads.get(node)
    finalists = [(child, found) for child in node.children if (found := _winner(child, heads))]
    return min(finalists, key=lambda each: _standing_if_admitted(*each))[1] if finalists else None


def _standing_if_admitted(node: QuotaNode, nomination: Nomination) -> tuple[object, ...]:
    """A branch that need not borrow what the head asks for goes first, whatever else it borrows."""
    claim = nomination.claim
    claim.queue.charge(claim.usage)
    borrows, share = any(amount and node.borrows(key) for key, amount in claim.usage.items()), node.share()
    claim.queue.charge(claim.usage, -1)
    return borrows, share, claim.workload.rank
