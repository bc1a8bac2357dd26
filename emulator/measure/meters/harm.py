"""The pod-seconds that a run lost, by what they were lost to. Findings are ranked by them."""

from typing import TypedDict

from apiserver.model.samples import Sample
from apiserver.model.use import ContainerExit
from emulator.measure.figure import Figure
from emulator.measure.meter import Meter, PodLife, Shared
from emulator.measure.meters.conflicts import ConflictMeter
from emulator.measure.meters.faults import FaultMeter
from emulator.measure.meters.pods import PodMeter, cause_of_end
from emulator.measure.meters.waiting.bottleneck import BottleneckMeter
from emulator.spec.figures import PodSeconds
from emulator.spec.plan import Plan

_SERVICES = ("ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet")


class HarmFigures(TypedDict):
    """The result's field that comes from HarmMeter."""

    podSeconds: PodSeconds


class HarmMeter(Meter):
    """Gives `podSeconds`."""

    position = 96
    shows = (Figure("podSeconds"),)
    samples = (ContainerExit,)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._bottleneck, self._faults = shared.meter(BottleneckMeter), shared.meter(FaultMeter)
        self._unfinished, self._in_breach = shared.meter(PodMeter).unfinished, shared.meter(ConflictMeter).in_breach
        self._last_kills: dict[str, float] = {}  # by the pod's UID
        self._evicted = self._oom_killed = self._breached = 0.0

    def sampled(self, sample: Sample) -> None:
        assert isinstance(sample, ContainerExit)
        if sample.reason == "OOMKilled" and (life := self._unfinished.get(sample.pod)) and life.started is not None:
            if self.plan.measures(sample.time):
                self._oom_killed += sample.time - self._last_kills.get(sample.pod, life.started)
            self._last_kills[sample.pod] = sample.time

    def ended(self, life: PodLife, now: float) -> None:
        pod = life.pod
        if self._in_breach:
            self._breached += now - self._in_breach.pop(pod.key, now)
        if self._last_kills:
            self._last_kills.pop(pod.uid, None)
        if (pod.phase == "Succeeded" and not pod.terminating) or life.started is None or life.is_prefill:
            return
        is_service = pod.owner is not None and pod.owner["kind"] in _SERVICES  # it loses availability, and no work
        if not is_service and self.plan.measures(now) and cause_of_end(pod) == "evicted":
            self._evicted += now - life.started

    def figures(self, end: float) -> HarmFigures:
        by_cause, by_scheduler = self._bottleneck.seconds(end)
        return {
            "podSeconds": {
                "waiting": round(sum(by_cause.values()), 6),
                "forScheduler": {name: round(max(0.0, each), 6) for name, each in sorted(by_scheduler.items())},
                "evicted": round(self._evicted, 6),
                "oomKilled": round(self._oom_killed, 6),
                "inBreach": round(self._breached + sum(end - since for since in self._in_breach.values()), 6),
                "faults": self._faults.harm(end),
            }
        }
