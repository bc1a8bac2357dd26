"""Chooses a flavor for each resource of each pod set, and says why none will do."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from apiserver.model.core.gpus.values import SHARE_RESOURCES
from apiserver.model.core.node import tolerated
from apiserver.model.core.shape import Shape, effective_requests
from apiserver.model.values.quantity import GPU, Resources, format_amount, parse_amount
from apiserver.model.values.selectors import Selector, matches
from emulator.addons.kueue.api.status import Usage
from emulator.addons.kueue.quota.queues import ClusterQueue, Flavor
from emulator.addons.kueue.quota.usage_cache import Claim, UsageCache
from emulator.addons.kueue.quota.workload import PodSet, Workload
from emulator.addons.kueue.scheduler.preemption import Victims, find_victims, may_have_victims, preempts_while_borrowing


class Mode(IntEnum):
    """How a workload could get its quota, from best to worst."""

    FIT = 0
    PREEMPT = 1
    NO_VICTIMS = 2  # it would take preemption, and nobody may be preempted
    NO_FIT = 3


class _Verdict(NamedTuple):
    mode: Mode
    borrowing: int = 0  # the height of the cohort that it borrows from


@dataclass(slots=True)
class Nomination:
    """The flavors chosen for a workload, and the preemptions that it needs to get them."""

    claim: Claim
    mode: Mode = Mode.FIT
    borrowing: int = 0
    flavors: dict[str, dict[str, str]] = field(default_factory=dict)  # by pod set and resource
    message: str = ""
    victims: Victims = field(default_factory=dict)


def requests_of(pod_set: PodSet, queue: ClusterQueue, excluded: tuple[str, ...]) -> Resources:
    requests = {
        name: amount * pod_set.size
        for name, amount in _charged(pod_set.shape, queue).items()
        if (name != "pods" or name in queue.flavors) and not name.startswith(excluded)
    }
    for name, count in pod_set.devices:
        requests[name] = requests.get(name, 0) + parse_amount(name, count * pod_set.size)
    return requests


def _charged(shape: Shape, queue: ClusterQueue) -> Resources:
    """Return a pod's requests. A share counts as a part of a GPU, unless the queue has quota in the pod's own terms."""
    if shape.gpu is None:
        return shape.requests
    if not SHARE_RESOURCES.isdisjoint(queue.flavors):
        written = {name: amount for name, amount in effective_requests(shape.spec).items() if amount}
        if not SHARE_RESOURCES.isdisjoint(written.keys() & queue.flavors.keys()):
            return {"pods": 1} | written
    return shape.requests | {GPU: shape.gpu.nominal}


def quick_refusal(queue: ClusterQueue, cache: UsageCache) -> Callable[[Workload], bool]:
    """Return a quick test for workloads that ask for more than any flavor has free, and may preempt nobody."""
    room = [
        (name, max((queue.available((flavor.name, name)) for flavor in flavors), default=0))
        for name, flavors in queue.flavors.items()
        if not name.startswith(cache.excluded)
    ]
    may_preempt = lru_cache(lambda priority: may_have_victims(queue, priority, cache))

    def is_hopeless(workload: Workload) -> bool:
        _, size, shape, _, _ = workload.pod_sets[0]
        requests = _charged(shape, queue) if shape.gpu else shape.requests
        for name, most in room:
            if requests.get(name, 0) * size > max(0, most):
                return not may_preempt(workload.priority)
        return False

    return is_hopeless


def nominate(workload: Workload, queue: ClusterQueue, cache: UsageCache) -> Nomination:
    nomination = Nomination(Claim(workload, queue, {}, []))
    messages = []
    for pod_set in workload.pod_sets:
        if reasons := _Chooser(nomination, pod_set, cache).assign():
            messages.append(f"couldn't assign flavors to pod set {pod_set.name}: {', '.join(sorted(reasons))}")
        if nomination.mode == Mode.NO_FIT:
            break
    nomination.message = "; ".join(messages)
    if nomination.mode in (Mode.PREEMPT, Mode.NO_VICTIMS):
        nomination.victims = find_victims(nomination.claim, cache)
        nomination.mode = Mode.PREEMPT if nomination.victims else Mode.NO_VICTIMS
    return nomination


class _Chooser:
    """Chooses the flavors of one pod set, and adds them to the nomination."""

    def __init__(self, nomination: Nomination, pod_set: PodSet, cache: UsageCache) -> None:
        self._nomination, self._pod_set, self._cache = nomination, pod_set, cache
        self._claim, self._queue = nomination.claim, nomination.claim.queue
        self._reasons: list[str] = []

    def assign(self) -> list[str]:
        """Choose the flavors, and return the reasons why the pod set does not fit without preemption."""
        nomination, queue, reasons = self._nomination, self._queue, []
        requests = requests_of(self._pod_set, queue, self._cache.excluded) if self._pod_set.size else {}
        chosen = nomination.flavors[self._pod_set.name] = {}
        for resource in requests:
            if resource in chosen:
                continue
            if (flavors := queue.flavors.get(resource)) is None:
                nomination.mode = Mode.NO_FIT
                return [f"resource {resource} unavailable in ClusterQueue"]
            group = {name: amount for name, amount in requests.items() if queue.flavors.get(name) is flavors}
            flavor, verdict = self._choose(flavors, group)
            nomination.mode = max(nomination.mode, verdict.mode)
            nomination.borrowing = max(nomination.borrowing, verdict.borrowing)
            if flavor is None:
                return self._reasons
            reasons += self._reasons if verdict.mode != Mode.FIT else []
            chosen.update(dict.fromkeys(group, flavor.name))
            claim = self._claim_with(flavor, group)
            self._claim.usage.update(claim.usage)
            self._claim.placed[:] = claim.placed
        return reasons

    def _choose(self, flavors: list[Flavor], requests: Resources) -> tuple[Flavor | None, _Verdict]:
        rules, self._reasons = self._queue.spec.flavor_fungibility, []
        usable: list[tuple[Flavor, _Verdict]] = []
        for flavor in flavors:
            if mismatch := self._mismatch(flavor, flavors):
                self._reasons.append(mismatch)
                continue
            mode, borrowing = verdict = self._judge(flavor, requests, has_rivals=len(flavors) > 1)
            may_stop = mode == Mode.FIT or (mode == Mode.PREEMPT and rules.when_can_preempt == "MayStopSearch")
            if may_stop and (not borrowing or rules.when_can_borrow == "MayStopSearch"):
                return flavor, verdict
            if mode != Mode.NO_FIT:
                usable.append((flavor, verdict))
        if not usable:
            return None, _Verdict(Mode.NO_FIT)
        if rules.preference == "PreemptionOverBorrowing":
            return min(usable, key=lambda each: (each[1].mode == Mode.NO_VICTIMS, each[1].borrowing, each[1].mode))
        return min(usable, key=lambda each: each[1])

    def _mismatch(self, flavor: Flavor, rivals: list[Flavor]) -> str:
        shape = self._pod_set.shape
        for taint in flavor.taints:
            if taint.effect != "PreferNoSchedule" and not tolerated(taint, shape.tolerations + flavor.tolerations):
                return f"untolerated taint {{{taint.key} {taint.value} {taint.effect} <nil>}} in flavor {flavor.name}"

        def allows(selector: Selector) -> bool:
            return matches(tuple(each for each in selector if each.key in flavor.labels), flavor.labels)

        selector, terms = shape.node_affinity
        if not allows(selector) or (terms and not any(allows(term.labels) for term in terms)):
            return f"flavor {flavor.name} doesn't match node affinity"
        return self._topology_mismatch(flavor, rivals)

    def _topology_mismatch(self, flavor: Flavor, rivals: list[Flavor]) -> str:
        request = self._pod_set.topology
        if request is None:
            is_barred = flavor.topology and not self._queue.only_topology
            return f'Flavor "{flavor.name}" supports only TopologyAwareScheduling' if is_barred else ""
        if not flavor.topology:
            # A group without any topology, such as one for licences, has no say in placement.
            is_aside = self._queue.has_topology and not any(each.topology for each in rivals)
            return "" if is_aside else f'Flavor "{flavor.name}" does not support TopologyAwareScheduling'
        named = [
            each for each in (request.required or request.preferred, request.pod_set_slice_required_topology) if each
        ]
        if any(level not in flavor.levels for level in named):
            return f'Flavor "{flavor.name}" does not contain the requested level'
        if named != sorted(named, key=flavor.levels.index):
            return f"podset slice topology {named[1]} is above the podset topology {named[0]}"
        return ""

    def _judge(self, flavor: Flavor, requests: Resources, has_rivals: bool) -> _Verdict:
        claim = self._claim_with(flavor, requests)
        modes = [self._judge_resource(flavor.name, name, amount) for name, amount in requests.items()]
        mode = max(modes)
        if mode == Mode.FIT and flavor.topology and isinstance(fault := self._cache.place(claim.placed), str):
            mode = Mode.PREEMPT
            self._reasons.append(fault)
        if mode == Mode.NO_FIT:
            return _Verdict(mode)
        victims: Victims = {}
        if mode == Mode.PREEMPT and has_rivals and not (victims := find_victims(claim, self._cache)):
            mode = Mode.NO_VICTIMS
        with self._cache.without(victims):
            borrowing = max(self._queue.lender_of(key, amount).height for key, amount in claim.usage.items())
        return _Verdict(mode, borrowing)

    def _judge_resource(self, flavor: str, resource: str, request: int) -> Mode:
        queue, key = self._queue, (flavor, resource)
        earlier = self._claim.usage.get(key, 0)
        amount, available = earlier + request, max(0, queue.available(key))
        if amount <= available:
            return Mode.FIT
        if amount > (capacity := queue.capacity(key)):
            before, now, most = (format_amount(resource, each) for each in (earlier, request, capacity))
            self._reasons.append(
                f"insufficient quota for {resource} in flavor {flavor}, previously considered podsets requests "
                f"({before}) + current podset request ({now}) > maximum capacity ({most})"
            )
            return Mode.NO_FIT
        lacking = format_amount(resource, amount - available)
        self._reasons.append(f"insufficient unused quota for {resource} in flavor {flavor}, {lacking} more needed")
        is_owed = amount <= queue.held[key] or queue.lender_of(key, amount).parent is not None
        return Mode.PREEMPT if is_owed or preempts_while_borrowing(queue, self._cache) else Mode.NO_FIT

    def _claim_with(self, flavor: Flavor, requests: Resources) -> Claim:
        """Return a claim for these resources alone, including what earlier pod sets take of them."""
        claim, pod_set = self._claim, self._pod_set
        usage: Usage = {
            (flavor.name, name): claim.usage.get((flavor.name, name), 0) + n for name, n in requests.items()
        }
        needs_room = flavor.topology and not any(each is pod_set for each, _ in claim.placed)
        return Claim(
            claim.workload, claim.queue, usage, [*claim.placed, (pod_set, flavor)] if needs_room else claim.placed
        )
