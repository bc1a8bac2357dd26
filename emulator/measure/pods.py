"""Pod counts, throughput and pods.csv."""

from typing import Any

from apiserver.model.fit import was_rejected
from apiserver.model.objects import EMPTY, Obj, condition_of
from apiserver.model.pod import WORKLOAD, Pod, container_statuses
from apiserver.model.samples import Sample
from apiserver.model.use import ContainerExit
from emulator.measure.meter import Meter, PodLife, ratio, rounded
from emulator.measure.plan import Plan
from emulator.measure.result import TABLES
from emulator.measure.spool import Spool, csv_rows

COUNTS = (
    *("created", "bound", "started", "succeeded", "failed", "pending", "running", "deleted"),
    *("rejected", "evicted", "preempted", "oomKilled"),
)


class PodMeter(Meter):
    """Each created pod is one of succeeded, failed, pending, running and deleted (before it finished)."""

    samples = (ContainerExit,)

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.counts = dict.fromkeys((*COUNTS, "other"), 0)
        self.unfinished: dict[str, PodLife] = {}
        self._oom_killed: set[str] = set()  # unfinished pods, whose statuses forget all but the last two exits
        self._rows = Spool(csv_rows, [TABLES["pods"]])

    def created(self, life: PodLife, now: float) -> None:
        self.unfinished[life.pod.uid] = life
        self.counts["created"] += life.measured
        self.counts["pending"] += life.measured

    def bound(self, life: PodLife, now: float) -> None:
        self.counts["bound"] += life.measured

    def started(self, life: PodLife, now: float) -> None:
        if life.measured:
            self.counts["started"] += 1
            self.counts["pending"] -= 1
            self.counts["running"] += 1

    def ended(self, life: PodLife, now: float) -> None:
        pod = life.pod
        del self.unfinished[pod.uid]
        if self.plan.files:
            self._rows.add(_row(life))
        if life.measured:
            self.counts["pending" if life.started is None else "running"] -= 1
            self.counts[pod.phase.lower() if pod.finished else "deleted"] += 1
            if pod.phase != "Succeeded" or pod.terminating:
                self.counts[_cause_of_end(pod)] += 1
            if _was_oom_killed(pod) and pod.uid not in self._oom_killed:
                self.counts["oomKilled"] += 1
        self._oom_killed.discard(pod.uid)

    def sampled(self, sample: Sample) -> None:
        assert isinstance(sample, ContainerExit)
        life = self.unfinished.get(sample.pod)
        if life and sample.reason == "OOMKilled" and sample.pod not in self._oom_killed:
            self._oom_killed.add(sample.pod)
            self.counts["oomKilled"] += life.measured

    def figures(self, end: float) -> Obj:
        counts = {name: self.counts[name] for name in COUNTS}
        return {"throughput": ratio(counts["started"], end - self.plan.warmup), "pods": counts}

    def files(self, end: float) -> dict[str, bytes]:
        return {"pods.csv": self._rows.contents(map(_row, self.unfinished.values()))}


def _cause_of_end(pod: Pod) -> str:
    if was_rejected(pod):
        return "rejected"
    disruption = (condition_of(pod.raw, "DisruptionTarget") or {}).get("reason")
    if pod.reason == "Preempting" or disruption == "PreemptionByScheduler":
        return "preempted"
    return "evicted" if pod.reason == "Evicted" or disruption else "other"


def _was_oom_killed(pod: Pod) -> bool:
    """On the real clock, a pod's last status may overtake its kubelet's samples."""
    if pod.phase == "Succeeded" and "lastState" not in (pod.raw["status"].get("containerStatuses") or [EMPTY])[0]:
        return False
    for container in container_statuses(pod).values():
        for place in ("state", "lastState"):
            if ((container.get(place) or {}).get("terminated") or {}).get("reason") == "OOMKilled":
                return True
    return False


def _row(life: PodLife) -> tuple[Any, ...]:
    pod = life.pod
    reason = pod.reason or ("Deleted" if life.ended is not None and not pod.finished else "")
    if not reason and pod.phase == "Failed" and not pod.terminating and _was_oom_killed(pod):
        reason = "OOMKilled"
    return (
        *(pod.namespace, pod.name, pod.labels.get(WORKLOAD, ""), pod.job.partition("/")[2]),
        *(pod.shape.scheduler, pod.node),
        *map(rounded, (life.created, life.bound, life.started, life.ended)),
        *(pod.phase, reason),
    )
