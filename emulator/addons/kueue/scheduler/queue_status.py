"""The status of ClusterQueues and LocalQueues, written in batches."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.objects import EMPTY, Obj, condition_of
from apiserver.model.values.quantity import format_amount
from emulator.addons.kueue.api.names import CLUSTER_QUEUES, LOCAL_QUEUES
from emulator.addons.kueue.api.status import Usage
from emulator.addons.kueue.quota.queues import ClusterQueue
from emulator.addons.kueue.quota.usage_cache import UsageCache
from emulator.addons.kueue.quota.workload import Workload
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.retries import send_once

BATCH_SECONDS = 0.1
BUSY_BATCH_SECONDS = 1.0
BUSY_WORKLOADS = 200

_MOST_SHARE = 2**63 - 1


@dataclass(slots=True)
class _Tally:
    pending: int = 0
    reserving: int = 0
    usage: Usage = field(default_factory=lambda: defaultdict(int))
    unchecked: dict[Workload, None] = field(default_factory=dict)  # those that have quota, and are not admitted yet


class QueueStatus:
    """Counts each queue's workloads and usage, and writes the statuses that have changed."""

    def __init__(self, context: Context, caches: Caches, cache: Callable[[], UsageCache]) -> None:
        self._context, self._cache = context, cache
        self._cluster, self._local = caches.watch(CLUSTER_QUEUES), caches.watch(LOCAL_QUEUES)
        self._tallies: dict[str, _Tally] = defaultdict(_Tally)  # by LocalQueue
        self._local_queues_of: dict[str, list[str]] = {}  # the LocalQueues of each ClusterQueue
        self._workloads = 0
        self._touched: dict[tuple[str, str], None] = {}

    def count(self, workload: Workload, times: int) -> None:
        tally = self._tallies[workload.local_queue]
        self._workloads += times
        tally.pending += workload.is_pending * times
        self._touch(LOCAL_QUEUES, workload.local_queue)
        if workload.reservation:
            tally.reserving += times
            if times < 0:
                tally.unchecked.pop(workload, None)
            elif not workload.holds("Admitted"):
                tally.unchecked[workload] = None
            for key, amount in workload.reservation.usage.items():
                tally.usage[key] += amount * times
            self._touch(CLUSTER_QUEUES, workload.reservation.queue)
        elif local := self._local.get(workload.local_queue):
            self._touch(CLUSTER_QUEUES, local["spec"]["clusterQueue"])

    def touch_all(self) -> None:
        self._local_queues_of = {}
        for key, local in self._local.items():
            self._local_queues_of.setdefault(local["spec"]["clusterQueue"], []).append(key)
            self._touch(LOCAL_QUEUES, key)
        for name in self._cluster:
            self._touch(CLUSTER_QUEUES, name)

    def _touch(self, resource: str, key: str) -> None:
        if not self._touched:
            self._context.clock.call_later(
                BUSY_BATCH_SECONDS if self._workloads > BUSY_WORKLOADS else BATCH_SECONDS, self._flush
            )
        self._touched[resource, key] = None

    def _flush(self) -> None:
        touched, self._touched, queues = self._touched, {}, self._cache().hierarchy.queues
        for resource, key in touched:
            if resource == LOCAL_QUEUES and (obj := self._local.get(key)):
                status = self._of_local(obj, self._tallies[key], queues.get(obj["spec"]["clusterQueue"]))
            elif resource == CLUSTER_QUEUES and key in queues and (obj := self._cluster.get(key)):
                status = self._of_cluster(obj, queues[key])
            else:
                continue
            send_once(self._context.client, requests.patch_status(resource, obj, status))

    def _of_cluster(self, obj: Obj, queue: ClusterQueue) -> Obj:
        tallies = [self._tallies[key] for key in self._local_queues_of.get(queue.name, ())]
        unchecked = {workload: None for each in tallies for workload in each.unchecked}
        total = _Tally(sum(each.pending for each in tallies), len(queue.reserving), queue.usage, unchecked)
        status, share = _counts(total, queue, shows_borrowing=True), None
        if self._cache().fair_strategies:
            is_unbounded, value = queue.share()
            share = {"weightedShare": _MOST_SHARE if is_unbounded else math.ceil(min(value, _MOST_SHARE))}
        return status | {"fairSharing": share, "conditions": self._active(obj, queue.inactive)}

    def _of_local(self, obj: Obj, tally: _Tally, queue: ClusterQueue | None) -> Obj:
        fault = None
        if obj["spec"]["stopPolicy"] != "None":
            fault = "Stopped", "LocalQueue is stopped"
        elif queue is None or queue.inactive:
            reason = "ClusterQueueIsInactive" if queue else "ClusterQueueDoesNotExist"
            fault = reason, "Can't submit new workloads to clusterQueue"
        return _counts(tally, queue, shows_borrowing=False) | {"conditions": self._active(obj, fault)}

    def _active(self, obj: Obj, fault: tuple[str, str] | None) -> list[Obj]:
        reason, message = fault or ("Ready", "Can admit new workloads")
        old, status = condition_of(obj, "Active") or EMPTY, str(fault is None)
        since = old["lastTransitionTime"] if old.get("status") == status else self._context.clock.timestamp()
        return [{"type": "Active", "status": status, "reason": reason, "message": message, "lastTransitionTime": since}]


def _counts(tally: _Tally, queue: ClusterQueue | None, shows_borrowing: bool) -> Obj:
    reserved = used = _by_flavor(tally.usage, queue, shows_borrowing)
    if tally.unchecked:
        admitted = Counter(tally.usage)
        for workload in tally.unchecked:
            admitted.subtract(workload.reservation.usage if workload.reservation else {})
        used = _by_flavor(admitted, queue, shows_borrowing)
    return {
        "pendingWorkloads": tally.pending,
        "reservingWorkloads": tally.reserving,
        "admittedWorkloads": tally.reserving - len(tally.unchecked),
        "flavorsReservation": reserved,
        "flavorsUsage": used,
    }


def _by_flavor(usage: Usage, queue: ClusterQueue | None, shows_borrowing: bool) -> list[Obj]:
    by_flavor: dict[str, list[Obj]] = defaultdict(list)
    for (flavor, name), quota in sorted(queue.quotas.items()) if queue else ():
        used = usage.get((flavor, name), 0)
        borrowed = {"borrowed": format_amount(name, max(0, used - quota.nominal))} if shows_borrowing else {}
        by_flavor[flavor].append({"name": name, "total": format_amount(name, used), **borrowed})
    return [{"name": name, "resources": resources} for name, resources in by_flavor.items()]
