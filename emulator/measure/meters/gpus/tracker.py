"""Follows the GPUs and the pods that wait for them, and sums the idle GPUs over time."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from apiserver.model.apis.offer import reserved_pods
from apiserver.model.change import Change
from apiserver.model.core.gpus.values import WHOLE
from apiserver.model.core.node import Toleration, parse_node
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import Shape, shape_of
from apiserver.model.kinds import NODES, OFFERS
from apiserver.model.objects import Obj
from apiserver.model.samples import Hold, Sample, Turn
from emulator.measure.meter import Meter, PodLife, Shared, ratio, rounded
from emulator.measure.meters.gangs import GangMeter
from emulator.measure.meters.gpus.demands import Cause, Demand, Demands, Devices, pod_specs
from emulator.measure.meters.gpus.gang_holds import GangHolds
from emulator.measure.meters.gpus.history import History
from emulator.measure.meters.gpus.idleness import Idleness
from emulator.measure.meters.gpus.names import CAUSES
from emulator.measure.meters.gpus.supply import Supply
from emulator.measure.meters.waiting.bottleneck import BottleneckMeter, refusal_of
from emulator.measure.meters.waiting.causes import NO_ROOM, QUOTA
from emulator.spec.figures import Gpus
from emulator.spec.plan import Plan

# A queue may add tolerations when it admits a pod, so a taint is no reason yet for a pod that a quota holds back.
_ANY_TAINT = (Toleration("", "Exists", "", "", None),)


@dataclass(slots=True)
class _Job:
    """The waiting GPU pods of one job. A scheduler's verdict on one of them holds for all."""

    pods: dict[str, Pod] = field(default_factory=dict)  # by UID
    verdict: str | None = None


class GpuTracker(Meter):
    """Each hook first sums the time since the last change, and then applies its own."""

    watches = (OFFERS,)
    samples = (Hold, Turn)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._lives, self._uncreated = shared.lives, shared.meter(BottleneckMeter).uncreated
        self._supply, self._demands = Supply(), Demands()
        self._idleness = Idleness(self._supply)
        self._holds = GangHolds(self._supply, shared.meter(GangMeter).of_all_gangs())
        self._history = History(plan, self._supply, self._totals) if plan.files else None
        self._jobs: dict[str, _Job] = defaultdict(_Job)
        self._waiting: dict[str, Pod] = {}  # by UID
        self._unclaimed = lru_cache(4096)(self._demands_of)
        self._now = self._waited = 0.0
        self._idle = np.zeros(len(Cause))  # thousandths times seconds

    def catch_up(self, supply: Iterable[Change], now: float) -> None:
        """Take in what has happened before the cluster's first GPU came."""
        for change in supply:
            self.supply_changed(change, now)
        for life in (life for life in self._lives.values() if life.ended is None):
            self.created(life, now)
            (self.still_unbound if life.bound is None else self.bound)(life, now)
        self._uncreated.report_quota_to(self._quota_changed, now)

    def supply_changed(self, change: Change, now: float) -> None:
        self._advance(now)
        if change.resource == NODES:
            self._supply.cell.set_node(change.key, None if change.type == "DELETED" else change.parsed(parse_node))
        else:
            self._supply.changed_rows.update(self._supply.claimed.changed(change))

    def created(self, life: PodLife, now: float) -> None:
        self._holds.created(life.pod)

    def still_unbound(self, life: PodLife, now: float) -> None:
        pod = life.pod
        if (pod.shape.gpu or "resourceClaims" in pod.shape.spec) and not pod.terminating:
            self._advance(now)
            self._wait(pod)
            if verdict := refusal_of(pod):
                self._judge(pod.job, verdict)

    def bound(self, life: PodLife, now: float) -> None:
        self.terminating(life, now)
        self.altered(life, now)

    def altered(self, life: PodLife, now: float) -> None:
        self._advance(now)
        self._supply.cell.observe(life.pod.uid, life.pod)
        self._holds.bound(life.pod)

    def terminating(self, life: PodLife, now: float) -> None:
        self._advance(now)
        if pod := self._waiting.pop(life.pod.uid, None):
            self._demands.set(pod.uid, ())
            self._holds.release(pod.uid)
            del self._jobs[pod.job].pods[pod.uid]
            if not self._jobs[pod.job].pods:
                del self._jobs[pod.job]

    def ended(self, life: PodLife, now: float) -> None:
        self.terminating(life, now)
        self._supply.cell.observe(life.pod.uid, None)
        self._holds.ended(life.pod)

    def changed(self, change: Change) -> None:
        for key, node in reserved_pods(change.object).items() if change.type != "MODIFIED" else ():
            if life := self._lives.get(key):
                self._hold(life.pod.uid, node, change.time, np.inf if change.type == "ADDED" else change.time)

    def sampled(self, sample: Sample) -> None:
        if isinstance(sample, Hold):
            self._hold(sample.uid, sample.node, sample.time, sample.until)
        elif isinstance(sample, Turn):
            for job in sample.without_room if self._holds.has_gangs else ():
                self._advance(sample.start)
                self._judge(job, NO_ROOM)

    def summary(self, end: float) -> Gpus:
        self._advance(end)
        capacity, allocated = self._allocation()
        idle = {name: round(each / WHOLE / (self._waited or 1), 6) for name, each in _by_name(self._idle).items()}
        return {
            "count": capacity // WHOLE,
            "allocated": ratio(allocated, capacity),
            "unallocated": ratio(capacity - allocated, capacity),
            "waitedSeconds": round(self._waited, 6),
            "idle": round(sum(idle.values()), 6),
            "idleSeconds": round(float(self._idle.sum()) / WHOLE, 6),
            "idleBecause": idle,
        }

    def files(self, end: float) -> dict[str, bytes]:
        self._advance(end)
        return self._history.files(end) if self._history else {}

    def _advance(self, now: float) -> None:
        while (expiry := self._holds.next_expiry()) and expiry[0] < now:
            self._sum_until(expiry[0])
            self._holds.release(expiry[1])
        self._sum_until(now)

    def _sum_until(self, now: float) -> None:
        if now <= self._now:
            return
        if self._history and now > self._history.grid.next_due:
            self._history.grid.advance(now)
        if self._demands and (seconds := now - max(self._now, self.plan.warmup)) > 0:
            self._waited += seconds
            self._idle += seconds * self._idle_now()
        self._now = now

    def _idle_now(self) -> NDArray[np.float64]:
        idle = self._idleness.by_cause(self._demands.least()).copy()
        idle[Cause.GANG] += self._holds.on_nodes + self._holds.reserved
        return idle

    def _allocation(self) -> tuple[int, int]:
        """Return the thousandths that exist, and those that bound pods and allocated claims hold."""
        capacity = int(self._supply.capacity().sum())
        return capacity, capacity - int(self._supply.free(slice(None)).sum()) - self._holds.reserved

    def _totals(self) -> Obj:
        """Return one row of gpus.csv, whose columns add up to the cluster's GPUs."""
        capacity, allocated = self._allocation()
        idle = self._idle_now() if self._demands else np.zeros(len(Cause))
        used = allocated - self._holds.on_nodes * bool(self._demands)
        totals = {"allocated": used, **_by_name(idle), "notWanted": capacity - used - float(idle.sum())}
        return {name: rounded(each / WHOLE) for name, each in totals.items()}

    def _wait(self, pod: Pod) -> None:
        self._waiting[pod.uid] = self._jobs[pod.job].pods[pod.uid] = pod
        verdict = self._jobs[pod.job].verdict
        if pod.shape.gated or verdict == QUOTA:
            cause = Cause.QUOTA
        else:
            cause = Cause.GANG if verdict and self._holds.lacks_members(pod.uid) else Cause.SCHEDULER
        self._demands.set(pod.uid, self._wanted(pod.namespace, pod.shape, cause))

    def _judge(self, name: str, verdict: str) -> None:
        if (job := self._jobs.get(name)) and job.verdict != verdict:
            job.verdict = verdict
            for pod in job.pods.values():
                self._wait(pod)

    def _hold(self, uid: str, node: str, now: float, until: float) -> None:
        if pod := self._waiting.get(uid):
            self._advance(now)
            self._holds.release(uid)
            if until > now and node:
                self._holds.reserve(pod, node, until)
                self._judge(pod.job, NO_ROOM)

    def _quota_changed(self, uid: str, owner: Obj | None, now: float) -> None:
        """Note that a quota keeps an object from creating pods, or that it no longer does."""
        self._advance(now)
        namespace, specs = (owner["metadata"].get("namespace", ""), pod_specs(owner["spec"])) if owner else ("", ())
        self._demands.set(uid, tuple(d for spec in specs for d in self._wanted(namespace, shape_of(spec), Cause.QUOTA)))

    def _wanted(self, namespace: str, shape: Shape, cause: Cause) -> tuple[Demand, ...]:
        if "resourceClaims" not in shape.spec:
            return self._unclaimed(shape, cause)
        return self._demands_of(shape, cause, self._supply.claimed.wanted_by(namespace, shape.spec))

    def _demands_of(self, shape: Shape, cause: Cause, claimed: Iterable[Devices] = ()) -> tuple[Demand, ...]:
        demands = (Demand.of(shape, each, cause) for each in (*([Devices(shape.gpu)] if shape.gpu else ()), *claimed))
        return tuple(each._replace(tolerations=_ANY_TAINT) if cause is Cause.QUOTA else each for each in demands)


def _by_name(amounts: NDArray[np.float64]) -> dict[str, float]:
    return dict(zip(CAUSES, amounts.tolist(), strict=True))
