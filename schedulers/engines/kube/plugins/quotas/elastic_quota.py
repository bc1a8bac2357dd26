"""Koordinator's ElasticQuota plugin, which admits a pod while its quota is within its runtime quota."""

from collections.abc import Sequence
from typing import NamedTuple

from apiserver.model.apis.koordinator.quota import DEFAULT, PREEMPTIBLE, Quota
from apiserver.model.apis.koordinator.reservation import RESERVE_POD
from apiserver.model.apis.quota_kinds import KOORDINATOR_QUOTAS
from apiserver.model.core.pod import Pod
from apiserver.model.input.fields import Field
from apiserver.model.kinds import DISRUPTION_BUDGETS, PODS
from apiserver.model.values.quantity import Resources, add_resources, format_amount
from schedulers.engines.kube.api import Cycle, Handle, Hints, NodeInfo, PreFilter, Status, events, unschedulable
from schedulers.engines.kube.plugins.quotas.ledger import Balance, Ledger
from schedulers.engines.kube.plugins.quotas.monitor import QuotaMonitor
from schedulers.engines.kube.plugins.quotas.preemption import QuotaPreemption
from schedulers.engines.kube.plugins.quotas.tree import exceeded, masked


class _Check(NamedTuple):
    """One limit that a pod must stay within."""

    quota: Quota
    heading: str  # the start of upstream's message
    used: Resources
    limit: Resources
    is_min: bool = False

    def with_request(self, request: Resources) -> Resources:
        return {name: self.used.get(name, 0) + request.get(name, 0) for name in self.used | request}


class ElasticQuota(PreFilter, QuotaPreemption):
    """Shares the cluster out over a tree of quotas. A pod preempts only in its own quota, and loans are revoked."""

    arguments = (
        *("delayEvictTime", "revokePodInterval", "defaultQuotaGroupMax", "systemQuotaGroupMax", "quotaGroupNamespace"),
        *("monitorAllQuotas", "enableCheckParentQuota", "enableRuntimeQuota", "enableMinQuotaScale"),
        "disableDefaultQuotaPreemption",
    )
    watches = (KOORDINATOR_QUOTAS, PODS, DISRUPTION_BUDGETS)

    def __init__(self, args: Field, handle: Handle) -> None:
        super().__init__(args, handle)
        self._ledger = Ledger(args, handle)
        self._checks_parents = args["enableCheckParentQuota"].flag()
        self._spares_default = args["disableDefaultQuotaPreemption"].flag(True)
        delay = args["delayEvictTime"].duration(120.0) + args["revokePodInterval"].duration(1.0)
        revokes = args["monitorAllQuotas"].flag() and self._ledger.has_runtime
        context = handle.context
        self._monitor = context and QuotaMonitor(context, handle, self._ledger, delay if revokes else None)

    def start(self) -> None:
        if self._monitor:
            self._monitor.start()

    def stop(self) -> None:
        self._ledger.close()
        if self._monitor:
            self._monitor.stop()

    def pre_filter(self, cycle: Cycle) -> Status | None:
        if not (check := self._failed_check(cycle)):
            return None
        request = self._request(cycle.pod)
        limit, used = ("min", "nonPreemptibleUsed") if check.is_min else ("runtime", "used")
        return unschedulable(
            f"{check.heading}, {limit}: {_listed(check.limit)}, {used}: {_listed(check.used)}, pod's request: "
            f"{_listed(request)}, exceedDimensions: [{' '.join(exceeded(check.with_request(request), check.limit))}]"
        )

    def remedy(self, cycle: Cycle) -> str:
        check = self._failed_check(cycle)
        assert check
        quota, needed = check.quota, check.with_request(self._request(cycle.pod))
        over = {name: needed[name] for name in exceeded(needed, check.limit)}
        if check.is_min:
            return f"raise the min of the ElasticQuota {quota.name} to {_listed(over)}, or let the pod be preemptible"
        for each in self._ledger.tree.path(quota):
            if exceeded(over, each.max):
                return f"raise the max of the ElasticQuota {each.name} to {_listed(over)}"
        has = _listed({name: check.limit[name] for name in over})
        return (
            f"add nodes, or raise the min or the shared weight of the ElasticQuota {quota.name}: "
            f"beside what other quotas request its share is {has}, and it needs {_listed(over)}"
        )

    def hints(self) -> Hints:
        """A change of a runtime quota shows as a change of the ElasticQuota, whose annotation has it."""
        return {events.POD_DELETED: events.always, KOORDINATOR_QUOTAS: events.always}

    def potential_victims(self, cycle: Cycle, node: NodeInfo) -> list[Pod]:
        if self._spares_default and self._ledger.quota_of(cycle.pod).name == DEFAULT:
            return []
        lower = (each for each in node.pods.values() if self.waits_for(cycle, each))
        return [each for each in lower if _is_preemptible(each) and RESERVE_POD not in each.annotations]

    def is_over_quota(self, cycle: Cycle, removed: Sequence[Pod]) -> bool:
        name, balance, request = self._ledger.quota_of(cycle.pod).name, self._balance(cycle), self._request(cycle.pod)
        used = dict(balance.used[name])
        for pod in removed:
            add_resources(used, pod.shape.requests, -1)
        return bool(exceeded({key: used.get(key, 0) + each for key, each in request.items()}, balance.limit[name]))

    def waits_for(self, cycle: Cycle, terminating: Pod) -> bool:
        quota_of = self._ledger.quota_of
        return terminating.shape.priority < cycle.shape.priority and quota_of(terminating) is quota_of(cycle.pod)

    def _balance(self, cycle: Cycle) -> Balance:
        balance: Balance = cycle.state.get(self) or cycle.state.setdefault(self, self._ledger.balance(cycle.pod))
        return balance

    def _request(self, pod: Pod) -> Resources:
        return masked(pod.shape.requests, self._ledger.quota_of(pod))

    def _failed_check(self, cycle: Cycle) -> _Check | None:
        quota, balance, request = self._ledger.quota_of(cycle.pod), self._balance(cycle), self._request(cycle.pod)
        name = quota.name
        checks = [_Check(quota, f"Insufficient quotas, quotaName: {name}", balance.used[name], balance.limit[name])]
        if not _is_preemptible(cycle.pod):
            heading = f"Insufficient non-preemptible quotas, quotaName: {name}"
            checks.append(_Check(quota, heading, balance.non_preemptible[name], quota.min, is_min=True))
        names = [name]
        for parent in self._ledger.tree.path(quota)[1:] if self._checks_parents else ():
            names.insert(0, parent.name)
            used = {key: amount for key, amount in balance.used[parent.name].items() if key in request}
            heading = f"Insufficient quotas, quotaNameTopo: [{' '.join(names)}]"
            checks.append(_Check(parent, heading, used, balance.limit[parent.name]))
        return next((each for each in checks if exceeded(each.with_request(request), each.limit)), None)


def _is_preemptible(pod: Pod) -> bool:
    return pod.labels.get(PREEMPTIBLE) != "false"


def _listed(amounts: Resources) -> str:
    return ",".join(sorted(f"{name}:{format_amount(name, each)}" for name, each in amounts.items())) or "<empty>"
