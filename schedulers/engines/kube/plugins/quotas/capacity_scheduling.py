"""The CapacityScheduling plugin of scheduler-plugins, which gives each namespace an ElasticQuota."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from apiserver.model.apis.quota_kinds import ELASTIC_QUOTAS
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import container_resources
from apiserver.model.kinds import DISRUPTION_BUDGETS
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import Resources, add_resources, format_amount, parse_resources
from schedulers.cell import Cell
from schedulers.engines.kube.api import (
    Cycle,
    Diagnosis,
    Hints,
    NodeInfo,
    Nomination,
    PreFilter,
    Shape,
    Status,
    events,
    unschedulable,
)
from schedulers.engines.kube.framework.candidate import importance
from schedulers.engines.kube.plugins.quotas.preemption import QuotaPreemption

_ZERO_IF_LEFT_OUT = ("cpu", "memory", "ephemeral-storage")  # of a `max`; other resources are then unlimited


class _Quota(NamedTuple):
    namespace: str
    min: Resources
    max: Resources | None


class _State(NamedTuple):
    """What PreFilter works out. The two amounts have the pod's requests, and those of nominated pods that count."""

    quotas: dict[str, _Quota]  # by namespace
    in_quota: Resources
    in_all: Resources


class NamespaceUsage:
    """Follows a cell, and sums the requests of each namespace's placed pods."""

    def __init__(self, cell: Cell) -> None:
        self.used: dict[str, Resources] = defaultdict(dict)

    def count(self, pod: Pod, row: int, change: int) -> None:
        add_resources(self.used[pod.namespace], _request_of(pod.shape), change)


class CapacityScheduling(PreFilter, QuotaPreemption):
    """Lets a namespace borrow the unused `min` of others up to its `max`, and preempts borrowers to restore a `min`."""

    watches = (ELASTIC_QUOTAS, DISRUPTION_BUDGETS)

    def pre_filter(self, cycle: Cycle) -> Status | None:
        pod, state = cycle.pod, self._state_for(cycle.pod)
        cycle.state[self] = state
        if pod.namespace not in state.quotas:
            return None
        rejected = f"Pod {pod.key} is rejected in PreFilter because"
        if self._over_max(state.quotas[pod.namespace], state.in_quota):
            return unschedulable(f"{rejected} ElasticQuota {pod.namespace} is more than Max")
        if self._over_all_mins(state, state.in_all):
            return unschedulable(f"{rejected} total ElasticQuota used is more than min")
        return None

    def remedy(self, cycle: Cycle) -> str:
        state, namespace = cycle.state[self], cycle.pod.namespace
        quota = state.quotas[namespace]
        if over := self._over_max(quota, state.in_quota):
            what, limit, wanted = f"the max of the ElasticQuota in {namespace}", quota.max, state.in_quota
        else:
            over, what = self._over_all_mins(state, state.in_all), "the sum of all ElasticQuotas' min"
            limit, wanted = _sum(each.min for each in state.quotas.values()), state.in_all
        parts = (
            f"{name} from {format_amount(name, limit.get(name, 0))} to {format_amount(name, amount)} "
            f"({format_amount(name, amount - wanted.get(name, 0))} is in use)"
            for name, amount in sorted(over.items())
        )
        return f"raise {what}: {', '.join(parts)}"

    def hints(self) -> Hints:
        return {events.POD_DELETED: events.always, ELASTIC_QUOTAS: events.always}

    def potential_victims(self, cycle: Cycle, node: NodeInfo) -> list[Pod]:
        pod, state = cycle.pod, cycle.state[self]
        quotas, lower = state.quotas, (each for each in node.pods.values() if each.shape.priority < pod.shape.priority)
        if pod.namespace not in quotas:
            return [each for each in lower if each.namespace not in quotas]
        if self._over_min(quotas[pod.namespace], state.in_quota):
            return [each for each in lower if each.namespace == pod.namespace]
        found: list[Pod] = []
        for other in sorted(node.pods.values(), key=importance, reverse=True):
            quota = quotas.get(other.namespace)
            if quota and other.namespace != pod.namespace and self._over_min(quota, removed=found):
                found.append(other)
        return found

    def is_hopeless(self, cycle: Cycle, removed: Sequence[Pod]) -> bool:
        request = _request_of(cycle.shape)
        return self._refuses(cycle.pod, cycle.state[self]._replace(in_quota=request, in_all=request), removed)

    def is_over_quota(self, cycle: Cycle, removed: Sequence[Pod]) -> bool:
        return self._refuses(cycle.pod, cycle.state[self], removed)

    def waits_for(self, cycle: Cycle, terminating: Pod) -> bool:
        state, is_lower = cycle.state[self], terminating.shape.priority < cycle.shape.priority
        own, other = state.quotas.get(cycle.pod.namespace), state.quotas.get(terminating.namespace)
        if own is other:
            return is_lower
        return bool(own and other and not self._over_min(own, state.in_quota) and self._over_min(other))

    async def post_filter(self, cycle: Cycle, diagnosis: Diagnosis) -> Nomination:
        if self not in cycle.state:  # an earlier plugin has ended PreFilter
            cycle.state[self] = self._state_for(cycle.pod)
        return await super().post_filter(cycle, diagnosis)

    def _state_for(self, pod: Pod) -> _State:
        # Of several quotas in one namespace, the first counts.
        quotas = {each.namespace: each for each in reversed(self.handle.catalog.all_parsed(ELASTIC_QUOTAS, _parse))}
        state = _State(quotas, dict(_request_of(pod.shape)), dict(_request_of(pod.shape)))
        for nominees in self.handle.index.nominations.by_node.values():
            for other in nominees.values():
                if other.uid == pod.uid or other.namespace not in quotas:
                    continue
                if other.namespace != pod.namespace:
                    if not self._over_min(quotas[other.namespace]):
                        add_resources(state.in_all, _request_of(other.shape))
                elif other.shape.priority >= pod.shape.priority:
                    add_resources(state.in_quota, _request_of(other.shape))
                    add_resources(state.in_all, _request_of(other.shape))
        return state

    def _refuses(self, pod: Pod, state: _State, removed: Sequence[Pod]) -> bool:
        if (quota := state.quotas.get(pod.namespace)) is None:
            return False
        return bool(self._over_max(quota, state.in_quota, removed) or self._over_all_mins(state, state.in_all, removed))

    def _used(self, namespace: str, removed: Sequence[Pod]) -> Resources:
        used = dict(self.handle.cell.follower(NamespaceUsage).used[namespace])
        for pod in removed:
            if pod.namespace == namespace:
                add_resources(used, _request_of(pod.shape), -1)
        return used

    def _used_with(self, quota: _Quota, wanted: Resources, removed: Sequence[Pod]) -> Resources:
        """Return the amounts that upstream's cmp2 compares: of extended resources, only those that are wanted."""
        used = self._used(quota.namespace, removed)
        return {name: used.get(name, 0) + wanted.get(name, 0) for name in (*_ZERO_IF_LEFT_OUT, *wanted)}

    def _over_min(self, quota: _Quota, wanted: Resources | None = None, removed: Sequence[Pod] = ()) -> bool:
        used = self._used(quota.namespace, removed) if wanted is None else self._used_with(quota, wanted, removed)
        return bool(_over(used, quota.min))

    def _over_max(self, quota: _Quota, wanted: Resources, removed: Sequence[Pod] = ()) -> Resources:
        if quota.max is None:
            return {}
        over = _over(self._used_with(quota, wanted, removed), quota.max)
        return {name: amount for name, amount in over.items() if name in quota.max or name in _ZERO_IF_LEFT_OUT}

    def _over_all_mins(self, state: _State, wanted: Resources, removed: Sequence[Pod] = ()) -> Resources:
        used = _sum([wanted, *(self._used(namespace, removed) for namespace in state.quotas)])
        return _over(used, _sum(each.min for each in state.quotas.values()))


def _parse(raw: Obj) -> _Quota:
    spec = raw.get("spec") or EMPTY
    most = parse_resources(spec["max"]) if "max" in spec else None
    return _Quota(raw["metadata"]["namespace"], parse_resources(spec.get("min")), most)


@lru_cache(maxsize=4096)
def _request_of(shape: Shape) -> Resources:
    """Return upstream's computePodResourceRequest, which takes a sidecar for a plain init container."""
    request = _sum(map(container_resources, shape.spec["containers"]))
    for container in shape.spec.get("initContainers") or ():
        request |= {name: max(each, request.get(name, 0)) for name, each in container_resources(container).items()}
    return _sum([request, parse_resources(shape.spec.get("overhead"))])


def _sum(parts: Iterable[Resources]) -> Resources:
    total: Resources = {}
    for part in parts:
        add_resources(total, part)
    return total


def _over(used: Resources, limit: Resources) -> Resources:
    return {name: amount for name, amount in used.items() if amount > limit.get(name, 0)}
