"""The share of each resource that is requested."""

from collections import defaultdict
from typing import TypedDict

from apiserver.model.change import Change
from apiserver.model.core.fit import was_rejected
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

    def changed(self, change: Change) -> None:
        exists = change.type != "DELETED"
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

    def shares(self, areas: Areas, end: float) -> dict[str, float | None]:
        resources = sorted(self.allocatable.levels.keys() - {"pods"})
        return {name: ratio(areas.area(name, end), self.allocatable.area(name, end)) for name in resources}


def _move(areas: Areas, known: dict[str, Resources], key: str, amounts: Resources, now: float) -> None:
    if (before := known.get(key, EMPTY)) != amounts:
        areas.step(before, -1, now)
        areas.step(amounts, 1, now)
        known[key] = amounts
