"""The work that pods had done when they were preempted."""

from collections import defaultdict
from typing import TypedDict

from apiserver.model.core.pod import REVOKED, WORKLOAD, Pod
from apiserver.model.objects import condition_of
from emulator.measure.figure import Figure
from emulator.measure.meter import Meter, PodLife, Shared
from emulator.measure.meters.jobs import NO_WORKLOAD
from emulator.measure.meters.pods import cause_of_end
from emulator.measure.meters.waiting.bottleneck import BottleneckMeter
from emulator.measure.styles import seconds
from emulator.spec.figures import LostWork
from emulator.spec.plan import Plan


class LostWorkFigures(TypedDict):
    """The result's field that comes from LostWorkMeter."""

    lostWork: dict[str, LostWork]


class LostWorkMeter(Meter):
    """Gives `lostWork`. Kueue preempts by suspending a job or by deleting its pods, and both count too."""

    position = 95
    shows = (
        Figure("lostWork.*.pods"),
        Figure("lostWork.*.seconds", style=seconds),
        Figure("lostWork.*.cpuSeconds", "CPU-seconds of {} lost to preemption", hides_zero=True),
    )

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._has_suspended_owner = shared.meter(BottleneckMeter).uncreated.has_suspended_owner
        self._suspended: set[str] = set()  # the UIDs of pods that are terminating because their job was suspended
        self._lost = defaultdict(_nothing, {name: _nothing() for name in plan.workloads})

    def terminating(self, life: PodLife, now: float) -> None:
        if self._has_suspended_owner(life.pod):
            self._suspended.add(life.pod.uid)

    def ended(self, life: PodLife, now: float) -> None:
        pod = life.pod
        if pod.phase == "Succeeded" and not pod.terminating:
            return
        was_suspended = pod.uid in self._suspended or (not pod.finished and self._has_suspended_owner(pod))
        self._suspended.discard(pod.uid)
        if life.started is None or life.is_prefill or not self.plan.measures(now):
            return
        if was_suspended or _was_preempted(pod):
            lost, ran = self._lost[pod.labels.get(WORKLOAD) or NO_WORKLOAD], now - life.started
            lost["pods"] += 1
            lost["seconds"] += ran
            lost["cpuSeconds"] += ran * pod.shape.requests.get("cpu", 0) / 1000

    def figures(self, end: float) -> LostWorkFigures:
        return {"lostWork": {name: _rounded(each) for name, each in self._lost.items()}}


def _was_preempted(pod: Pod) -> bool:
    cause = cause_of_end(pod)
    is_revoked = cause == "evicted" and REVOKED in pod.annotations
    return cause == "preempted" or is_revoked or bool(condition_of(pod.raw, "TerminationTarget"))


def _nothing() -> LostWork:
    return LostWork(pods=0, seconds=0.0, cpuSeconds=0.0)


def _rounded(lost: LostWork) -> LostWork:
    return LostWork(pods=lost["pods"], seconds=round(lost["seconds"], 6), cpuSeconds=round(lost["cpuSeconds"], 6))
