"""Pod counts, throughput and pods.csv."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NotRequired, TypedDict, cast

from apiserver.model.core.fit import was_rejected
from apiserver.model.core.pod import WORKLOAD, Pod, container_statuses
from apiserver.model.objects import EMPTY, condition_of
from apiserver.model.samples import Sample
from apiserver.model.use import ContainerExit
from emulator.measure.figure import Figure
from emulator.measure.meter import Meter, PodLife, Shared, ratio
from emulator.measure.meters.jobs import JobMeter
from emulator.measure.meters.waiting.bottleneck import BottleneckMeter
from emulator.measure.output.spool import spooled_table
from emulator.measure.statistics.rounding import to_microsecond
from emulator.spec.figures import DumpedPods, PodCounts
from emulator.spec.plan import Plan

_COHORT = ("created", "bound", "started", "succeeded", "failed", "pending", "running", "deleted")
_CAUSES = ("rejected", "evicted", "preempted", "oomKilled")
COUNTS = (*_COHORT, *_CAUSES, "onDeadNodes")
_DUMPED = ("atStart", "running", "succeeded", "failed", "deleted", "onDeadNodes")


class PodFigures(TypedDict):
    """The result's fields that come from PodMeter."""

    throughput: float | None
    pods: PodCounts
    dumpedPods: NotRequired[DumpedPods]


class PodMeter(Meter):
    """Gives `pods`, `dumpedPods`, `throughput` and pods.csv.

    Each pod of a measured job is one of succeeded, failed, pending, running and deleted (before it finished).
    Throughput and the causes count what happened in the measured time, whenever the pod's job was submitted.
    """

    position = 40
    shows = (
        Figure("throughput", "throughput (pods/s)", position=20),
        Figure("pods.pending", "pods left pending", position=60),
        Figure("pods.onDeadNodes", "pods on dead nodes", position=90, hides_zero=True),
        Figure("dumpedPods.atStart", "dumped pods running at start", position=91),
        Figure("dumpedPods.running", "dumped pods still running", position=91),
        Figure("dumpedPods.succeeded", "dumped pods succeeded", position=91, hides_zero=True),
        Figure("dumpedPods.failed", "dumped pods failed", position=91, hides_zero=True),
        Figure("dumpedPods.deleted", "dumped pods evicted or deleted", position=91, hides_zero=True),
        Figure("dumpedPods.onDeadNodes", "dumped pods on dead nodes", position=91, hides_zero=True),
    )
    samples = (ContainerExit,)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self.counts = dict.fromkeys((*COUNTS, "other"), 0)  # going by the pods' statuses
        self.unstarted = 0  # pods of all jobs, measured or not
        self.unfinished: dict[str, PodLife] = {}
        self._ended_with_its_service = shared.meter(JobMeter).ended_with_its_service
        self._ledger = shared.meter(BottleneckMeter).ledger
        self._running = self._starts = 0
        self._dumped: set[str] = set()  # the unfinished pods that were running at time 0
        self._dumped_ends: Counter[str] = Counter()
        self._on_dead_nodes: dict[str, PodLife] = {}
        self._oom_killed: set[str] = set()  # unfinished pods, whose statuses forget all but the last two exits
        self._rows = spooled_table("pods")

    def levels(self) -> dict[str, int]:
        """Return the numbers of pending and of running pods, over all jobs, measured or not."""
        if not self._on_dead_nodes:
            return {"pending": self.unstarted, "running": self._running}
        levels = Counter(pending=self.unstarted, running=self._running)
        _move_off_dead_nodes(levels, (life for life in self._on_dead_nodes.values() if not life.is_prefill))
        return {name: levels[name] for name in ("pending", "running")}

    def created(self, life: PodLife, now: float) -> None:
        self.unfinished[life.pod.uid] = life
        self.counts["created"] += life.measured
        self.counts["pending"] += life.measured
        self.unstarted += not life.is_prefill
        if life.predates_run and not (life.is_prefill or life.pod.finished or life.pod.terminating):
            self._dumped.add(life.pod.uid)

    def bound(self, life: PodLife, now: float) -> None:
        self.counts["bound"] += life.measured
        if life.on_dead_node:
            self.node_died_or_returned(life, now)

    def started(self, life: PodLife, now: float) -> None:
        if life.measured:
            self.counts["started"] += 1
            self.counts["pending"] -= 1
            self.counts["running"] += 1
        if not life.is_prefill:
            self.unstarted -= 1
            self._running += 1
            self._starts += self.plan.measures(now) and not life.predates_run

    def node_died_or_returned(self, life: PodLife, now: float) -> None:
        if life.on_dead_node:
            self._on_dead_nodes[life.pod.uid] = life
        else:
            del self._on_dead_nodes[life.pod.uid]

    def ended(self, life: PodLife, now: float) -> None:
        pod = life.pod
        del self.unfinished[pod.uid]
        self._on_dead_nodes.pop(pod.uid, None)
        # How a pod's containers exit after SIGTERM says nothing about its work, unless its kubelet gives a reason.
        is_deleted = not pod.finished or (pod.terminating and not (pod.reason or self._ended_with_its_service(pod)))
        if self._ledger:
            self._rows.add(_row(life, self._ledger.take_cells(pod.uid), is_deleted))
        if life.measured:
            self.counts["pending" if life.started is None else "running"] -= 1
            self.counts["deleted" if is_deleted else pod.phase.lower()] += 1
        elif pod.uid in self._dumped:
            self._dumped.remove(pod.uid)
            is_removed = is_deleted or (pod.phase == "Failed" and cause_of_end(pod) in ("evicted", "preempted"))
            self._dumped_ends["deleted" if is_removed else pod.phase.lower()] += 1
        if not life.is_prefill:
            self.unstarted -= life.started is None
            self._running -= life.started is not None
            if self.plan.measures(now) and not (life.predates_run and life.created == now and pod.finished):
                if pod.phase != "Succeeded" or pod.terminating:
                    self.counts[cause_of_end(pod)] += 1
                if _was_oom_killed(pod) and pod.uid not in self._oom_killed and not life.predates_run:
                    self.counts["oomKilled"] += 1
        self._oom_killed.discard(pod.uid)

    def sampled(self, sample: Sample) -> None:
        assert isinstance(sample, ContainerExit)
        life = self.unfinished.get(sample.pod)
        is_new = sample.reason == "OOMKilled" and sample.pod not in self._oom_killed
        if life and is_new and not life.is_prefill and self.plan.measures(sample.time):
            self._oom_killed.add(sample.pod)
            self.counts["oomKilled"] += 1

    def figures(self, end: float) -> PodFigures:
        counts = Counter(self.counts)
        _move_off_dead_nodes(counts, (life for life in self._on_dead_nodes.values() if life.measured))
        throughput = ratio(self._starts, self.plan.measured_until(end) - self.plan.warmup)
        found = PodFigures(throughput=throughput, pods=cast(PodCounts, {name: counts[name] for name in COUNTS}))
        if self._dumped or self._dumped_ends:
            fates = self._dumped_ends + Counter(_state_of(self.unfinished[uid]) for uid in self._dumped)
            fates["atStart"] = fates.total()
            found["dumpedPods"] = cast(DumpedPods, {name: fates[name] for name in _DUMPED})
        return found

    def files(self, end: float) -> dict[str, bytes]:
        assert self._ledger
        rows = [_row(life, self._ledger.cells_so_far(uid, end)) for uid, life in self.unfinished.items()]
        return {"pods.csv": self._rows.contents(rows)}


def _move_off_dead_nodes(counts: Counter[str], lives: Iterable[PodLife]) -> None:
    """Count a pod on a dead node as pending until it is evicted, and as deleted afterwards, as it can never end."""
    for life in lives:
        counts["pending" if life.started is None else "running"] -= 1
        counts.update(("onDeadNodes", "deleted" if life.pod.terminating else "pending"))


def _state_of(life: PodLife) -> str:
    return "onDeadNodes" if life.on_dead_node else "deleted" if life.pod.terminating else "running"


def cause_of_end(pod: Pod) -> str:
    if was_rejected(pod):
        return "rejected"
    disruption = (condition_of(pod.raw, "DisruptionTarget") or {}).get("reason")
    if pod.reason == "Preempting" or disruption == "PreemptionByScheduler":
        return "preempted"
    return "evicted" if pod.reason == "Evicted" or disruption else "other"


def _was_oom_killed(pod: Pod) -> bool:
    """Look for an OOM kill in the pod's status, which on the real clock may arrive before the kubelet's samples."""
    if pod.phase == "Succeeded" and "lastState" not in (pod.raw["status"].get("containerStatuses") or [EMPTY])[0]:
        return False
    for container in container_statuses(pod).values():
        for place in ("state", "lastState"):
            if ((container.get(place) or {}).get("terminated") or {}).get("reason") == "OOMKilled":
                return True
    return False


def _row(life: PodLife, waits: tuple[Any, ...], is_deleted: bool = False) -> tuple[Any, ...]:
    pod = life.pod
    phase, reason = pod.phase, pod.reason
    if is_deleted:
        phase, reason = "Pending" if life.started is None else "Running", reason or "Deleted"
    elif life.on_dead_node and life.ended is None:
        phase, reason = "Unknown", "NodeLost"
    elif not reason and phase == "Failed" and _was_oom_killed(pod):
        reason = "OOMKilled"
    return (
        pod.namespace,
        pod.name,
        pod.labels.get(WORKLOAD, ""),
        pod.job.partition("/")[2],
        pod.shape.scheduler,
        pod.node,
        to_microsecond(life.created),
        to_microsecond(life.bound),
        to_microsecond(life.started),
        to_microsecond(life.ended),
        phase,
        reason,
        pod.uid,
        f"{pod.owner['kind']}/{pod.owner['name']}" if pod.owner else "",
        to_microsecond(life.deleted),
        *waits,
    )
