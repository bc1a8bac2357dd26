"""Each of Kueue's ClusterQueues: how long its workloads waited, what it used, and what it borrowed."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from apiserver.model.change import Change
from apiserver.model.objects import EMPTY, condition_of
from apiserver.model.values.quantity import IN_THOUSANDTHS, parse_amount
from emulator.addons.kueue.api.names import CLUSTER_QUEUES, LOCAL_QUEUES, QUEUE_NAME, WORKLOADS
from emulator.addons.kueue.queue_rows import QUEUE_TABLES
from emulator.controllers.base.conditions import holds
from emulator.measure.evidence import Evidence
from emulator.measure.figure import Figure, time_summary
from emulator.measure.finding import Finding
from emulator.measure.meter import Meter, Shared, ratio
from emulator.measure.meters.waiting.bottleneck import BottleneckMeter
from emulator.measure.statistics.areas import Areas
from emulator.measure.statistics.censored import summarize
from emulator.spec.figures import Summary
from emulator.spec.plan import Plan

_Usage = dict[tuple[str, str], int]  # by flavor and resource


@dataclass(slots=True)
class _Queue:
    use: Areas
    borrowed: Areas
    nominal: _Usage = field(default_factory=dict)
    usage: Counter[tuple[str, str]] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)
    waits: "array[float]" = field(default_factory=lambda: array("d"))
    peaks: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))


@dataclass(slots=True)
class _Workload:
    created: float
    local_queue: str = ""
    was_admitted: bool = False
    is_pending: bool = False
    is_evicted: bool = False
    queue: str = ""
    usage: _Usage = field(default_factory=dict)


class Amount(TypedDict):
    """The mean over time and the peak of one resource, in cores for CPU."""

    mean: float | None
    max: float


class Queue(TypedDict):
    """The figures of one ClusterQueue."""

    workloads: int
    admitted: int
    neverAdmitted: int
    pending: int
    evicted: int
    preempted: int
    wait: Summary
    nominal: dict[str, float]
    use: dict[str, Amount]
    borrowed: dict[str, Amount]


class QueueFigures(TypedDict):
    """The result's fields that come from QueueMeter."""

    queues: NotRequired[dict[str, Queue]]


class QueueMeter(Meter):
    """Gives `queues`, if the run has a ClusterQueue."""

    position = 150
    shows = (
        *time_summary("queues.*.wait"),
        Figure("queues.*.use", is_mean_over_time=True),
        Figure("queues.*.borrowed", is_mean_over_time=True),
    )
    tables = QUEUE_TABLES
    watches = (CLUSTER_QUEUES, LOCAL_QUEUES, WORKLOADS)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._bottleneck = shared.meter(BottleneckMeter)
        self._bottleneck.count_as_queued(QUEUE_NAME)
        self._queues: dict[str, _Queue] = defaultdict(lambda: _Queue(Areas(plan.warmup), Areas(plan.warmup)))
        self._targets: dict[str, str] = {}  # the ClusterQueue of each LocalQueue
        self._workloads: dict[str, _Workload] = {}
        self._given_up: dict[str, list[float]] = defaultdict(list)  # by LocalQueue: waits that a deletion ended

    def changed(self, change: Change) -> None:
        spec = change.object["spec"]
        if change.resource == WORKLOADS:
            self._workload_changed(change)
        elif change.resource == LOCAL_QUEUES:
            self._targets[change.key] = spec["clusterQueue"]
        elif not change.previous or change.previous["spec"] != spec:
            self._queues[change.key].nominal = {
                (flavor["name"], each["name"]): parse_amount(each["name"], each["nominalQuota"])
                for group in spec.get("resourceGroups", ())
                for flavor in group["flavors"]
                for each in flavor["resources"]
            }
            self._step(self._queues[change.key], change.time)

    def figures(self, end: float) -> QueueFigures:
        pending = Counter[str | None]()
        never: dict[str | None, list[float]] = defaultdict(list)
        for key, waits in self._given_up.items():
            never[self._targets.get(key)] += waits
        for each in self._workloads.values():
            pending[self._targets.get(each.local_queue)] += each.is_pending
            if not each.was_admitted and self.plan.measures(each.created):
                never[self._targets.get(each.local_queue)].append(max(0.0, end - each.created))
        queues = {
            name: self._summary(self._queues[name], pending[name], never[name], end) for name in sorted(self._queues)
        }
        return {"queues": queues} if queues else {}

    def notes(self, end: float) -> list[str]:
        lost = sum(
            w.is_pending and self._targets.get(w.local_queue) not in self._queues for w in self._workloads.values()
        )
        return [f"Kueue workloads that wait for a queue that does not exist: {lost:,}."] if lost else []

    @staticmethod
    def findings(evidence: Evidence) -> Iterable[Finding]:
        if "queues" not in evidence.result and not evidence.notes("Kueue"):
            return ()
        from emulator.addons.kueue.findings import of_queues

        return of_queues(evidence)

    def _workload_changed(self, change: Change) -> None:
        from emulator.addons.kueue.api.status import reserved_quota

        obj, now = change.object, change.time
        workload = self._workloads.get(change.key) or self._workloads.setdefault(change.key, _Workload(now))
        is_over, is_measured = change.type == "DELETED" or holds(obj, "Finished"), self.plan.measures(workload.created)
        admission = None if is_over else obj.get("status", EMPTY).get("admission")
        workload.local_queue = f"{obj['metadata']['namespace']}/{obj['spec'].get('queueName', '')}"
        if change.type == "ADDED" and not obj["spec"].get("queueName"):  # as with manageJobsWithoutQueueName
            for owner in obj["metadata"].get("ownerReferences") or ():
                self._bottleneck.uncreated.count_as_queued(owner["uid"], now)
        is_admitted = bool(admission) and holds(obj, "Admitted")
        workload.is_pending = not (is_over or is_admitted) and obj["spec"]["active"]
        usage = reserved_quota(obj["spec"]["podSets"], obj["status"]) if admission else {}
        if admission:
            workload.queue = admission["clusterQueue"]
            queue = self._queues[workload.queue]
            if is_measured and is_admitted and not workload.was_admitted:
                queue.waits.append(now - workload.created)
            if is_measured and holds(obj, "Evicted") and not workload.is_evicted:
                queue.counts["evicted"] += 1
                queue.counts["preempted"] += (condition_of(obj, "Evicted") or EMPTY)["reason"] == "Preempted"
            workload.was_admitted, workload.is_evicted = workload.was_admitted or is_admitted, holds(obj, "Evicted")
        if usage != workload.usage:
            queue = self._queues[workload.queue]
            queue.usage.subtract(workload.usage)
            queue.usage.update(usage)
            workload.usage = usage
            self._step(queue, now)
        if change.type == "DELETED":
            del self._workloads[change.key]
            if is_measured and not workload.was_admitted:
                self._given_up[workload.local_queue].append(now - workload.created)

    def _step(self, queue: _Queue, now: float) -> None:
        use, borrowed = Counter[str](), Counter[str]()
        for key, amount in queue.usage.items():
            use[key[1]] += amount
            borrowed[key[1]] += max(0, amount - queue.nominal.get(key, 0))
        for name, areas, levels in (("use", queue.use, use), ("borrowed", queue.borrowed, borrowed)):
            if now > self.plan.warmup:
                queue.peaks[name] |= Counter(areas.levels)
            areas.step({key: level - areas.levels.get(key, 0) for key, level in levels.items()}, 1, now)

    def _summary(self, queue: _Queue, pending: int, never: list[float], end: float) -> Queue:
        nominal = Counter[str]()
        for (_, resource), amount in queue.nominal.items():
            nominal[resource] += amount
        units = {resource: 1000 if resource in IN_THOUSANDTHS else 1 for resource in nominal}

        def amounts(areas: Areas, earlier_peaks: Counter[str]) -> dict[str, Amount]:
            peaks, span = earlier_peaks | Counter(areas.levels), end - self.plan.warmup
            return {
                resource: {"mean": ratio(areas.area(resource, end) / unit, span), "max": peaks[resource] / unit}
                for resource, unit in units.items()
            }

        return {
            "workloads": len(queue.waits) + len(never),
            "admitted": len(queue.waits),
            "neverAdmitted": len(never),
            "pending": pending,
            "evicted": queue.counts["evicted"],
            "preempted": queue.counts["preempted"],
            "wait": summarize(queue.waits, never),
            "nominal": {resource: nominal[resource] / unit for resource, unit in units.items()},
            "use": amounts(queue.use, queue.peaks["use"]),
            "borrowed": amounts(queue.borrowed, queue.peaks["borrowed"]),
        }
