"""The share of each resource that is requested."""

from apiserver.model.change import Change
from apiserver.model.fit import was_rejected
from apiserver.model.kinds import NODES
from apiserver.model.node import parse_node
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.pod import held
from apiserver.model.quantity import Resources
from emulator.measure.areas import Areas
from emulator.measure.meter import Meter, PodLife, ratio
from emulator.measure.plan import Plan


class UtilizationMeter(Meter):
    watches = (NODES,)

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.allocatable, self.requested = Areas(plan.warmup), Areas(plan.warmup)
        self._nodes: dict[str, Resources] = {}
        self._holding: dict[str, Resources] = {}  # by the pod's key

    def changed(self, change: Change) -> None:
        amounts = EMPTY if change.type == "DELETED" else change.parsed(parse_node).allocatable
        _move(self.allocatable, self._nodes, change.key, amounts, change.time)

    def altered(self, life: PodLife, now: float) -> None:
        _move(self.requested, self._holding, life.pod.key, held(life.pod), now)

    def bound(self, life: PodLife, now: float) -> None:
        amounts = self._holding[life.pod.key] = held(life.pod)
        self.requested.step(amounts, 1, now)

    def ended(self, life: PodLife, now: float) -> None:
        if life.bound is not None:  # a pod that its kubelet rejects has never held anything
            never_held = life.started is None and was_rejected(life.pod)
            self.requested.step(self._holding.pop(life.pod.key), -1, life.bound if never_held else now)

    def figures(self, end: float) -> Obj:
        return {"utilization": self.shares(self.requested, end)}

    def shares(self, areas: Areas, end: float) -> dict[str, float | None]:
        resources = sorted(self.allocatable.levels.keys() - {"pods"})
        return {name: ratio(areas.area(name, end), self.allocatable.area(name, end)) for name in resources}


def _move(areas: Areas, known: dict[str, Resources], key: str, amounts: Resources, now: float) -> None:
    if (before := known.get(key, EMPTY)) != amounts:
        areas.step(before, -1, now)
        areas.step(amounts, 1, now)
        known[key] = amounts
