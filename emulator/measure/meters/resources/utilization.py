"""The share of each resource that is requested."""

from collections import defaultdict
from typing import TypedDict

from apiserver.model.change import Change
from apiserver.model.core.fit import was_rejected
from apiserver.model.core.gpus.values import ASSUMED_MEBIBYTES, GPU_MEMORY_LABEL
from apiserver.model.core.node import parse_node
from apiserver.model.core.pod import held
from apiserver.model.kinds import NODES
from apiserver.model.objects import EMPTY
from apiserver.model.values.quantity import Resources
from emulator.measure.figure import Figure
from emulator.measure.meter import Meter, PodLife, Shared, ratio
from emulator.measure.statistics.areas import Areas
from emulator.measure.styles import percent
from emulator.spec.figures import ByName
from emulator.spec.plan import Plan


class UtilizationFigures(TypedDict):
    """The result's fields that come from UtilizationMeter."""

    utilization: ByName


class UtilizationMeter(Meter):
    """Gives `utilization`. A pod counts only while its node exists, though it may remain until the pod GC finds it."""

    position = 60
    shows = (
        Figure("utilization", is_mean_over_time=True),
        Figure("utilization.*", "utilization, {}", percent, position=50),
    )
    watches = (NODES,)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self.allocatable, self.requested = Areas(plan.warmup), Areas(plan.warmup)
        self._nodes: dict[str, Resources] = {}
        self._added: dict[str, float] = {}  # the nodes that exist, with the time of their creation
        self._holding: dict[str, dict[str, Resources]] = defaultdict(dict)  # by node, and by the pod's key
        self._unsized: set[str] = set()  # the nodes that do not tell how much memory their GPUs have
        self._asks_gpu_memory = False

    def changed(self, change: Change) -> None:
        exists = change.type != "DELETED"
        if (gpus := change.parsed(parse_node).gpus) and gpus.healthy and not gpus.mebibytes:
            self._unsized.add(change.key)
        amounts = change.parsed(parse_node).allocatable if exists else EMPTY
        _move(self.allocatable, self._nodes, change.key, amounts, change.time)
        if exists != (change.key in self._added):
            for requests in self._holding[change.key].values():
                self.requested.step(requests, 1 if exists else -1, change.time)
            if exists:
                self._added[change.key] = change.time
            else:
                del self._added[change.key]

    def altered(self, life: PodLife, now: float) -> None:
        pod = life.pod
        if pod.node in self._added:
            _move(self.requested, self._holding[pod.node], pod.key, held(pod), now)
        else:
            self._holding[pod.node][pod.key] = held(pod)

    def bound(self, life: PodLife, now: float) -> None:
        pod = life.pod
        amounts = self._holding[pod.node][pod.key] = held(pod)
        if pod.node in self._added:
            self.requested.step(amounts, 1, now)
        if pod.shape.gpu and pod.node in self._unsized:
            self._asks_gpu_memory |= any(part.mebibytes for part in pod.shape.gpu.parts)

    def ended(self, life: PodLife, now: float) -> None:
        if life.bound is None:
            return
        pod = life.pod
        amounts = self._holding[pod.node].pop(pod.key)
        if pod.node in self._added:  # a pod that its kubelet rejects has never held anything
            never_held = life.started is None and was_rejected(pod)
            self.requested.step(amounts, -1, max(life.bound, self._added[pod.node]) if never_held else now)

    def figures(self, end: float) -> UtilizationFigures:
        return {"utilization": self.shares(self.requested, end)}

    def notes(self, end: float) -> list[str]:
        assumed = f"Pods asked for GPU memory on nodes that do not give theirs, so {ASSUMED_MEBIBYTES} MiB is assumed."
        return [f"{assumed} Label the nodes with {GPU_MEMORY_LABEL}."] if self._asks_gpu_memory else []

    def shares(self, areas: Areas, end: float) -> dict[str, float | None]:
        resources = sorted(self.allocatable.levels.keys() - {"pods"})
        return {name: ratio(areas.area(name, end), self.allocatable.area(name, end)) for name in resources}


def _move(areas: Areas, known: dict[str, Resources], key: str, amounts: Resources, now: float) -> None:
    if (before := known.get(key, EMPTY)) != amounts:
        areas.step(before, -1, now)
        areas.step(amounts, 1, now)
        known[key] = amounts
