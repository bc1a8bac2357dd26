"""Chooses a flavor for each resource of each pod set, and says why none will do."""

from dataclasses import dataclass, field
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from apiserver.model.core.node import tolerated
from apiserver.model.values.quantity import Resources, add_resources, format_amount
from apiserver.model.values.selectors import Selector, matches
from emulator.addons.kueue.api.status import FlavorResource
from emulator.addons.kueue.quota.queues import ClusterQueue, Flavor
from emulator.addons.kueue.quota.requests import requests_of
from emulator.addons.kueue.quota.usage_cache import Claim, UsageCache
from emulator.addons.kueue.quota.workload import PodSet, Workload
from emulator.addons.kueue.scheduler.preemption import Victims, find_victims, preempts_while_borrowing

Flavors = dict[str, dict[str, str]]  # by pod set and resource
Progress = dict[tuple[str, str], int]  # by pod set and resource: the index of the flavor with which a search goes on


class Mode(IntEnum):
    """How a workload could get its quota, from best to worst."""

    FIT = 0
    RECLAIM = 1  # it preempts in other queues only. This tells flavors apart, and a nomination says PREEMPT
    PREEMPT = 2
    NO_VICTIMS = 3  # it would take preemption, and nobody may be preempted
    NO_FIT = 4


class Refusal(IntEnum):
    """Why a workload gets no flavor, from the mildest cause up. The names are reasons of `QuotaReserved`."""

    TopologyPlacementFailed = 0
    WaitingForQuota = 1
    ExceedsMaxQuota = 2
    NoMatchingFlavor = 3
    Misconfigured = 4


class _Verdict(NamedTuple):
    mode: Mode
    borrowing: int = 0  # the height of the cohort that it borrows from
    refusal: Refusal = Refusal.WaitingForQuota


@dataclass(slots=True)
class Nomination:
    """The flavors chosen for a workload, and the preemptions that it needs to get them."""

    claim: Claim
    pod_sets: tuple[PodSet, ...]  # with the sizes that would be admitted
    mode: Mode = Mode.FIT
    refusal: Refusal = Refusal.WaitingForQuota
    borrowing: int = 0
    flavors: Flavors = field(default_factory=dict)
    reasons: dict[str, list[str]] = field(default_factory=dict)  # by pod set: why it does not fit as things are
    short: list[FlavorResource] = field(default_factory=list)  # what only preemption can free
    victims: Victims = field(default_factory=dict)
    progress: Progress = field(default_factory=dict)  # empty if no flavor is left to try
    delayed: list[str] = field(default_factory=list)  # the pod sets that get their domains once nodes are provisioned

    @property
    def message(self) -> str:
        return self.claim.workload.fault or "; ".join(
            f"couldn't assign flavors to pod set {name}: {', '.join(sorted(reasons))}"
            for name, reasons in self.reasons.items()
        )


class FlavorAssigner:
    """Assigns flavors to one workload by quota. `progress` resumes an earlier search, and `only` repeats one."""

    def __init__(
        self, workload: Workload, queue: ClusterQueue, cache: UsageCache, progress: Progress, only: Flavors | None
    ) -> None:
        self._workload, self._queue, self._cache, self._progress, self._only = workload, queue, cache, progress, only
        self._rules = queue.spec.flavor_fungibility
        self.trials: dict[tuple[FlavorResource, int], Victims] = {}  # the victims for an amount of one resource

    def assign(self, pod_sets: tuple[PodSet, ...]) -> Nomination:
        nomination = Nomination(Claim(self._workload, self._queue, {}, []), pod_sets)
        groups: dict[object, list[PodSet]] = {}
        for index, pod_set in enumerate(pod_sets):
            groups.setdefault(pod_set.group or index, []).append(pod_set)
        if not all(self._assign_group(nomination, members) for members in groups.values()):
            nomination.mode = Mode.NO_FIT
        return nomination

    def _assign_group(self, nomination: Nomination, members: list[PodSet]) -> bool:
        """Give pod sets that share a topology domain the same flavors, and return whether each resource has one."""
        queue, usage = self._queue, nomination.claim.usage
        asked = [requests_of(each, queue, self._cache.accounting) for each in members]
        total: Resources = dict.fromkeys((name for each in asked for name in each), 0)
        for each in asked:
            add_resources(total, each)
        chosen: dict[str, tuple[Flavor, _Verdict, int]] = {}
        reasons: list[str] = []
        for resource in total:
            if resource in chosen:
                continue
            found, why = self._search(nomination, members, resource, total)
            if not found:
                nomination.reasons.update({each.name: why for each in members})
                return False
            chosen |= found
            reasons += why
        for pod_set, requests in zip(members, asked, strict=True):
            flavors = nomination.flavors[pod_set.name] = {}
            if reasons:
                nomination.reasons[pod_set.name] = list(reasons)
            for name, amount in requests.items():
                flavor, verdict, resume_at = chosen[name]
                flavors[name], key = flavor.name, (flavor.name, name)
                usage[key] = usage.get(key, 0) + amount
                nomination.borrowing = max(nomination.borrowing, verdict.borrowing)
                if verdict.mode != Mode.FIT:
                    nomination.mode = Mode.PREEMPT
                    nomination.short.append(key)
                if resume_at:
                    nomination.progress[pod_set.name, name] = resume_at
            picked = (chosen[name][0] for name in requests or chosen)
            if queue.has_topology and pod_set.size and (placed := next((f for f in picked if f.topology), None)):
                if placed.name in queue.provisioned_flavors:
                    nomination.delayed.append(pod_set.name)
                else:
                    nomination.claim.placed.append((pod_set, placed))
        return True

    def _search(
        self, nomination: Nomination, members: list[PodSet], resource: str, total: Resources
    ) -> tuple[dict[str, tuple[Flavor, _Verdict, int]], list[str]]:
        """Find the flavor for the resource's group. Return it by resource, and why the flavors tried do not fit."""
        if (flavors := self._queue.flavors.get(resource)) is None:
            nomination.refusal = Refusal.NoMatchingFlavor
            return {}, [f"resource {resource} unavailable in ClusterQueue"]
        requests = {name: amount for name, amount in total.items() if self._queue.flavors.get(name) is flavors}
        reasons: list[str] = []
        best: tuple[_Verdict, Flavor, dict[str, _Verdict]] | None = None
        mildest = Refusal.NoMatchingFlavor
        tried = self._progress.get((members[0].name, resource), 0)
        for flavor in flavors[tried:]:
            tried += 1
            if mismatch := self._mismatch(members, resource, flavor, flavors):
                reasons.append(mismatch)
                continue
            verdicts = {name: self._judge(nomination, (flavor.name, name), n, reasons) for name, n in requests.items()}
            worst = max(verdicts.values(), key=self._preference)
            if worst.mode == Mode.NO_FIT:
                mildest = min(mildest, max(each.refusal for each in verdicts.values()))
                continue
            if (may_stop := self._may_stop(worst)) or not best or self._preference(worst) < self._preference(best[0]):
                best = worst, flavor, verdicts
            if may_stop:
                break
        if best is None:
            nomination.refusal = mildest
            return {}, reasons
        worst, flavor, verdicts = best
        found = {name: (flavor, verdict, tried % len(flavors)) for name, verdict in verdicts.items()}
        return found, [] if worst.mode == Mode.FIT else reasons

    def _preference(self, verdict: _Verdict) -> tuple[int, ...]:
        """The lowest is preferred."""
        if self._rules.preference == "PreemptionOverBorrowing":
            return max(verdict.mode, Mode.PREEMPT), verdict.borrowing, verdict.mode
        return verdict

    def _may_stop(self, verdict: _Verdict) -> bool:
        worst_allowed = Mode.PREEMPT if self._rules.when_can_preempt == "MayStopSearch" else Mode.FIT
        may_borrow = self._rules.when_can_borrow == "MayStopSearch"
        return verdict.mode <= worst_allowed and (may_borrow or not verdict.borrowing)

    def _mismatch(self, members: list[PodSet], resource: str, flavor: Flavor, rivals: list[Flavor]) -> str:
        if self._only and all(self._only[each.name].get(resource) != flavor.name for each in members):
            return f"skipping flavor {flavor.name} as it is not found in the nomination mapping for resource {resource}"
        for pod_set in members:
            if fault := _topology_mismatch(pod_set, flavor, rivals, self._queue) or _node_mismatch(pod_set, flavor):
                return fault
        return ""

    def _judge(self, nomination: Nomination, key: FlavorResource, request: int, reasons: list[str]) -> _Verdict:
        queue, (flavor, resource) = self._queue, key
        earlier = nomination.claim.usage.get(key, 0)
        amount, available = earlier + request, max(0, queue.available(key))
        lender = queue.lender_of(key, amount)
        if amount <= available:
            return _Verdict(Mode.FIT, lender.height)
        if amount > (capacity := queue.capacity(key)):
            before, now, most = (format_amount(resource, each) for each in (earlier, request, capacity))
            reasons.append(
                f"insufficient quota for {resource} in flavor {flavor}, previously considered podsets requests "
                f"({before}) + current podset request ({now}) > maximum capacity ({most})"
            )
            return _Verdict(Mode.NO_FIT, refusal=Refusal.ExceedsMaxQuota)
        lacking = format_amount(resource, amount - available)
        reasons.append(f"insufficient unused quota for {resource} in flavor {flavor}, {lacking} more needed")
        if not (amount <= queue.held[key] or lender.parent or preempts_while_borrowing(queue, self._cache)):
            return _Verdict(Mode.NO_FIT)
        victims = find_victims(Claim(self._workload, queue, {key: amount}, []), [key], self._cache)
        self.trials[key, amount] = victims
        if not victims:
            return _Verdict(Mode.NO_VICTIMS, lender.height)
        with self._cache.without(victims):
            height = queue.lender_of(key, amount).height
        return _Verdict(Mode.PREEMPT if any(each in queue.reserving for each in victims) else Mode.RECLAIM, height)


def _node_mismatch(pod_set: PodSet, flavor: Flavor) -> str:
    shape = pod_set.shape
    for taint in flavor.taints:
        if taint.effect != "PreferNoSchedule" and not tolerated(taint, shape.tolerations + flavor.tolerations):
            return f"untolerated taint {{{taint.key} {taint.value} {taint.effect} <nil>}} in flavor {flavor.name}"

    def allows(selector: Selector) -> bool:
        return matches(tuple(each for each in selector if each.key in flavor.labels), flavor.labels)

    selector, terms = shape.node_affinity
    if flavor.labels and (not allows(selector) or (terms and not any(allows(term.labels) for term in terms))):
        return f"flavor {flavor.name} doesn't match node affinity"
    return ""


def _topology_mismatch(pod_set: PodSet, flavor: Flavor, rivals: list[Flavor], queue: ClusterQueue) -> str:
    request = pod_set.topology
    if request is None:
        is_barred = flavor.topology and not queue.only_topology
        return f'Flavor "{flavor.name}" supports only TopologyAwareScheduling' if is_barred else ""
    if not flavor.topology:
        # A group without any topology, such as one for licences, has no say in placement.
        is_aside = queue.has_topology and not any(each.topology for each in rivals)
        return "" if is_aside else f'Flavor "{flavor.name}" does not support TopologyAwareScheduling'
    named = [each for each in (request.required or request.preferred, *dict(request.slices)) if each]
    if any(level not in flavor.levels for level in named):
        return f'Flavor "{flavor.name}" does not contain the requested level'
    for outer, inner in pairwise(named):
        if flavor.levels.index(inner) < flavor.levels.index(outer):
            return f"podset slice topology {inner} is above the podset topology {outer}"
    return ""
