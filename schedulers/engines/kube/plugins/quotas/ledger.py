"""What the pods of each of Koordinator's quotas request and use, and what each quota may use as a result."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from apiserver.model.apis.koordinator.quota import DEFAULT, SYSTEM, Quota, parse_quota
from apiserver.model.apis.koordinator.reservation import RESERVE_POD
from apiserver.model.apis.quota_kinds import KOORDINATOR_QUOTAS
from apiserver.model.core.pod import FINISHED_PHASES, Pod
from apiserver.model.core.shape import shape_of
from apiserver.model.input.fields import Field
from apiserver.model.kinds import PODS
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import Resources, add_resources
from schedulers.cell import Cell
from schedulers.engines.kube.api import Handle
from schedulers.engines.kube.plugins.quotas.tree import Member, QuotaTree, masked, member_of

_UNLIMITED = {"cpu": (2**63 - 1) // 5, "memory": (2**63 - 1) // 5}


class Balance(NamedTuple):
    """The state of all quotas, by name. A parent's amounts include those of its descendants."""

    used: dict[str, Resources]
    non_preemptible: dict[str, Resources]
    request: dict[str, Resources]
    limit: dict[str, Resources]  # the runtime quota, or the max without enableRuntimeQuota


class MemberUsage:
    """Follows a cell, and sums the requests of its pods. The room that Reservations hold counts towards no quota."""

    def __init__(self, cell: Cell) -> None:
        self.used: dict[Member, Resources] = defaultdict(dict)

    def count(self, pod: Pod, row: int, change: int) -> None:
        if RESERVE_POD not in pod.annotations:
            add_resources(self.used[member_of(pod.namespace, pod.labels)], pod.shape.requests, change)


class Ledger:
    """Upstream's GroupQuotaManager. Every pod that has not ended requests quota, whether or not it has a node."""

    def __init__(self, args: Field, handle: Handle) -> None:
        self._handle = handle
        self.has_runtime = args["enableRuntimeQuota"].flag(True)
        self._scales_min = args["enableMinQuotaScale"].flag(True)
        self._built_in = [
            Quota(name, {}, {resource: each.amount(resource) for resource, each in args[key].items()} or _UNLIMITED, {})
            for name, key in ((DEFAULT, "defaultQuotaGroupMax"), (SYSTEM, "systemQuotaGroupMax"))
        ]
        self.on_change: Callable[[], None] = lambda: None
        self._tree, self._tree_version = QuotaTree(self._built_in), 0
        self._requested: dict[Member, Resources] = defaultdict(dict)
        self._counted: dict[str, tuple[Member, Resources]] = {}  # by the pod's key
        for key, pod in handle.catalog.objects[PODS].items():
            self._pod_changed(key, pod)
        handle.catalog.listeners[PODS].append(self._pod_changed)

    @property
    def tree(self) -> QuotaTree:
        catalog = self._handle.catalog
        if self._tree_version != (version := catalog.versions[KOORDINATOR_QUOTAS]):
            quotas = catalog.all_parsed(KOORDINATOR_QUOTAS, parse_quota)
            self._tree, self._tree_version = QuotaTree([*self._built_in, *quotas]), version
        return self._tree

    def quota_of(self, pod: Pod) -> Quota:
        return self.tree.quota_of(member_of(pod.namespace, pod.labels))

    def balance(self, incoming: Pod | None = None) -> Balance:
        """Return the state of the quotas. The incoming pod requests quota, even if the watch has yet to show it."""
        tree, cell = self.tree, self._handle.cell
        by_member = cell.follower(MemberUsage).used
        used, requested = tree.own(by_member), tree.own(self._requested)
        if incoming:
            quota = self.quota_of(incoming)
            own = requested[quota.name]
            for name, amount in masked(incoming.shape.requests, quota).items():
                own[name] = max(own.get(name, 0), used[quota.name].get(name, 0) + amount)
        requests = tree.requests(requested)
        if self.has_runtime:
            names = {name for each in tree.quotas.values() for name in each.max}
            total = {name: int(cell.allocatable(name).sum()) for name in names}
            for first in (DEFAULT, SYSTEM):
                add_resources(total, used[first], -1)
            limits = tree.runtimes(total, requests, self._scales_min)
        else:
            limits = {name: each.max for name, each in tree.quotas.items()}
        fixed = tree.own({member: amount for member, amount in by_member.items() if not member.is_preemptible})
        return Balance(tree.with_descendants(used), tree.with_descendants(fixed), requests, limits)

    def close(self) -> None:
        self._handle.catalog.listeners[PODS].remove(self._pod_changed)

    def _pod_changed(self, key: str, pod: Obj | None) -> None:
        if before := self._counted.pop(key, None):
            add_resources(self._requested[before[0]], before[1], -1)
        if pod and (pod.get("status") or EMPTY).get("phase") not in FINISHED_PHASES:
            member = member_of(pod["metadata"]["namespace"], pod["metadata"].get("labels") or EMPTY)
            self._counted[key] = member, (requests := shape_of(pod["spec"]).requests)
            add_resources(self._requested[member], requests)
        self.on_change()
