"""The Coscheduling plugin of scheduler-plugins, whose gangs are declared by a PodGroup."""

from typing import NamedTuple

from apiserver.model.apis.gang_kinds import COSCHEDULING_GROUPS
from apiserver.model.apis.gangs import Gang, PodGroupSpec, amounts_of, coscheduling_gang, group_spec
from apiserver.model.core.pod import Pod
from apiserver.model.input.fields import Field
from apiserver.model.objects import Obj, parse_timestamp
from apiserver.model.values.quantity import Resources, format_amount
from schedulers.engines.kube.api import (
    Cycle,
    Diagnosis,
    Handle,
    Hints,
    NodeInfo,
    Nomination,
    PostFilter,
    PreFilter,
    QueueSort,
    Status,
    events,
    unresolvable,
)
from schedulers.engines.kube.plugins.gangs.gang_permit import GangPermit
from schedulers.engines.kube.state.gangs import Members, Placed

_FAILURES_REMEMBERED = 8


class _PodGroup(NamedTuple):
    spec: PodGroupSpec
    min_resources: Resources | None  # None if the field is left out
    created: float  # Unix time


def _parse_group(raw: Obj) -> _PodGroup:
    spec = group_spec(raw)
    min_resources = amounts_of(spec.min_resources) if "minResources" in raw["spec"] else None
    return _PodGroup(spec, min_resources, parse_timestamp(raw["metadata"]["creationTimestamp"]))


class Coscheduling(QueueSort, PreFilter, PostFilter, GangPermit):
    """Starts a PodGroup's pods together. Upstream retries a rejected gang at once; here it waits for a change."""

    arguments = ("permitWaitingTimeSeconds", "podGroupBackoffSeconds", "podGroupRejectPercentage")
    watches = (COSCHEDULING_GROUPS,)

    def __init__(self, args: Field, handle: Handle) -> None:
        super().__init__(args, handle)
        self._default_timeout = args["permitWaitingTimeSeconds"].integer(60) or 60
        self._backoff = args["podGroupBackoffSeconds"].integer(0, most=2**31)
        self._tolerated_percent = args["podGroupRejectPercentage"].integer(10, most=100)

    def gang_of(self, pod: Pod) -> Gang | None:
        return coscheduling_gang(pod)

    def permit_timeout(self, gang: Gang) -> float:
        group = self._group(gang)
        return float((group and group.spec.schedule_timeout_seconds) or self._default_timeout)

    def minimum(self, gang: Gang) -> int | None:
        group = self._group(gang)
        return group.spec.min_member if group else None

    def sort_key(self, pod: Pod, queued_at: float) -> tuple[float, float, float]:
        gang, context = coscheduling_gang(pod), self.handle.context
        if not (gang and context and (group := self._group(gang))):
            return -pod.shape.priority, queued_at, 0.0
        now = context.clock.now()
        epoch = round(context.clock.unix_time() - now, 3)
        return -pod.shape.priority, group.created - epoch, self.handle.gangs.place_in_queue(gang, now)

    def pre_filter(self, cycle: Cycle) -> Status | None:
        if not (gang := coscheduling_gang(cycle.pod)) or not self.handle.context:
            return None
        if why := self._refusal(cycle.pod, gang):
            self.handle.gangs.of(gang).parked[cycle.pod.uid] = cycle.pod
            return unresolvable(why)
        return None

    async def post_filter(self, cycle: Cycle, diagnosis: Diagnosis) -> Nomination | None:
        gang, context = coscheduling_gang(cycle.pod), self.handle.context
        if not (gang and context and (minimum := self.minimum(gang))):
            return None
        members = self.handle.gangs.of(gang)
        if (minimum - self.placed(members)) * 100 <= self._tolerated_percent * minimum:
            return None
        message = (
            f"PodGroup {gang.group} gets rejected due to Pod {cycle.pod.name} is unschedulable even after PostFilter"
        )
        is_own_refusal = diagnosis.plugins == [self.name]
        if not is_own_refusal:
            members.failed_in = [*members.failed_in[-_FAILURES_REMEMBERED:], self._state(members)]
            members.failure = message
            members.failed_beside_holds = any(uid not in members.pods for uid in self.handle.cell.assumed)
            if self._backoff:
                members.backs_off_until = context.clock.now() + self._backoff
                context.clock.call_at(members.backs_off_until, self._end_backoff, members)
        self._reject_waiting(members, "optimistic rejection in PostFilter")
        return None if is_own_refusal else Nomination(None, message)

    def unreserve(self, cycle: Cycle, node: NodeInfo) -> None:
        super().unreserve(cycle, node)
        if (gang := coscheduling_gang(cycle.pod)) and (members := self.handle.gangs.by_gang.get(gang)):
            self._reject_waiting(members, "rejection in Unreserve")

    def hints(self) -> Hints:
        return {events.ANY_EVENT: self._may_pass_now, events.UNPLACED_POD_ADDED: self._has_new_sibling}

    def _refusal(self, pod: Pod, gang: Gang) -> str | None:
        """Return why PreFilter rejects the pod, or None if it passes."""
        members, group = self.handle.gangs.of(gang), self._group(gang)
        assert self.handle.context
        if group is None:
            return f'PodGroup not found: "{gang.name}"'
        if self.handle.context.clock.now() < members.backs_off_until:
            return f"podGroup {gang.group} failed recently"
        if members.size < (minimum := group.spec.min_member):
            counts = f"current pods number: {members.size}, minMember of group: {minimum}"
            return f"pre-filter pod {pod.name} cannot find enough sibling pods, {counts}"
        if members.failed_in and self._state(members) in members.failed_in:
            return members.failure
        if group.min_resources is None or self.placed(members):
            return None
        return self._resource_gap(group.min_resources | {"pods": minimum})

    def _resource_gap(self, wanted: Resources) -> str | None:
        """Return what `minResources` lacks. As upstream, it is compared only with the sum of all nodes' free room."""
        cell, gaps = self.handle.cell, []
        for name, amount in sorted(wanted.items()):
            if (gap := amount - int((cell.allocatable(name) - cell.requested(name)).clip(0).sum())) > 0:
                gaps.append(f"{name}:{format_amount(name, gap)}")
        return f"resource gap: map[{' '.join(gaps)}]" if gaps else None

    def _state(self, members: Members) -> object:
        """Return a fingerprint of everything that the outcome of the gang's attempt depends on."""
        others = sum(version for kind, version in self.handle.catalog.versions.items() if kind != COSCHEDULING_GROUPS)
        cluster = self.handle.cell.follower(Placed).state_beside(members.gang)
        group = self._group(members.gang)
        return cluster, others, members.revision, group and (group.spec, group.min_resources)

    def _group(self, gang: Gang) -> _PodGroup | None:
        return self.handle.catalog.parsed(gang.resource, gang.group, _parse_group)

    def _reject_waiting(self, members: Members, message: str) -> None:
        if members.is_being_rejected or not self.handle.waiting:
            return
        members.is_being_rejected = True
        for uid in list(members.pods):
            if waiting := self.handle.waiting.get(uid):
                waiting.reject(self.name, message)
        members.is_being_rejected = False

    def _end_backoff(self, members: Members) -> None:
        members.backs_off_until = 0.0
        for pod in list(members.pods.values()):
            if pod.uid not in self.handle.cell.pods and not self._refusal(pod, members.gang):
                self.handle.activate(pod)

    def _has_new_sibling(self, pod: Pod, old: None, new: Pod) -> bool:
        gang = coscheduling_gang(pod)
        return gang is not None and gang == coscheduling_gang(new) and not self._refusal(pod, gang)

    def _may_pass_now(self, pod: Pod, old: object, new: object) -> bool:
        if not (gang := coscheduling_gang(pod)):
            return True
        if old is None and isinstance(new, Pod) and "affinity" not in pod.shape.spec:
            return False  # a newly placed pod only takes room away
        members = self.handle.gangs.of(gang)
        was_only_held = isinstance(old, Pod) and not old.raw["spec"].get("nodeName")
        if was_only_held and members.failed_in and not members.failed_beside_holds:
            return False
        if isinstance(new, dict) and isinstance(old, dict) and new["kind"] == "PodGroup" and old["spec"] == new["spec"]:
            return False
        return not (self._is_far_too_large(members) or self._refusal(pod, gang))

    def _is_far_too_large(self, members: Members) -> bool:
        """Return whether the gang has failed before, and would be rejected again even if it got all the free room."""
        cell, minimum = self.handle.cell, self.minimum(members.gang) or 0
        shapes = [pod.shape for uid, pod in members.pods.items() if uid not in cell.pods]
        if not (members.failed_in and shapes) or self.handle.index.has_pods_below(max(s.priority for s in shapes)):
            return False
        needed = minimum - minimum * self._tolerated_percent // 100 - self.placed(members)
        for name in shapes[0].requests:
            least = min(shape.requests.get(name, 0) for shape in shapes)
            if least and int(((cell.allocatable(name) - cell.requested(name)).clip(0) // least).sum()) < needed:
                # The gang is then retried when an assumed pod's room is released.
                members.failed_beside_holds |= bool(cell.assumed)
                return True
        return False
