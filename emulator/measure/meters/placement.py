"""The quality of the placements, which is what the remedies for conflicts cost."""

from typing import TypedDict

from msgspec import Struct

from apiserver.model.change import Change
from apiserver.model.core.node import parse_node
from apiserver.model.kinds import NODES
from apiserver.model.objects import EMPTY
from apiserver.model.values.quantity import Resources
from emulator.measure.figure import Figure
from emulator.measure.meter import Meter, PodLife, Shared, ratio
from emulator.measure.meters.schedulers import SchedulerMeter
from emulator.measure.styles import percent
from emulator.spec.figures import PlacementQuality
from emulator.spec.plan import Plan


class _Fill(Struct, gc=False):
    cpu_capacity: int = 0
    memory_capacity: int = 0
    cpu: int = 0
    memory: int = 0
    since: float = 0.0

    def areas(self, until: float) -> tuple[float, float]:
        """Return the CPU-seconds since the last change, both plain and weighted by how full the node was."""
        if until <= self.since or not self.cpu or not self.cpu_capacity:
            return 0.0, 0.0
        area = self.cpu * (until - self.since)
        return area, area * (self.cpu / self.cpu_capacity) if self.cpu < self.cpu_capacity else area


class PlacementFigures(TypedDict):
    """The result's fields that come from PlacementMeter."""

    placement: PlacementQuality


class PlacementMeter(Meter):
    """Gives `placement`. For every engine, a pod's `score` is the percentage of its node that it left free."""

    position = 110
    shows = (Figure("placement", is_mean_over_time=True), Figure("placement.packing", style=percent))
    watches = (NODES,)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._tallies = shared.meter(SchedulerMeter).tallies
        self._fills: dict[str, _Fill] = {}
        self._holding: dict[str, tuple[_Fill, Resources]] = {}  # by the pod's UID
        self._placed, self._scores = 0, 0.0
        self._area = self._weighted = 0.0

    def changed(self, change: Change) -> None:
        allocatable = EMPTY if change.type == "DELETED" else change.parsed(parse_node).allocatable
        fill = self._fills.setdefault(change.key, _Fill())
        self._advance(fill, change.time)
        fill.cpu_capacity, fill.memory_capacity = allocatable.get("cpu", 0), allocatable.get("memory", 0)

    def bound(self, life: PodLife, now: float) -> None:
        pod = life.pod
        if (fill := self._fills.get(pod.node)) is None:
            return
        self._advance(fill, now)
        requests = pod.shape.requests
        self._holding[pod.uid] = fill, requests
        fill.cpu += requests.get("cpu", 0)
        fill.memory += requests.get("memory", 0)
        if not (life.is_prefill or life.predates_run) and self.plan.measures(now):
            self._placed += 1
            self._scores += _free_share(fill)

    def ended(self, life: PodLife, now: float) -> None:
        if holding := self._holding.pop(life.pod.uid, None):
            fill, requests = holding
            self._advance(fill, now)
            fill.cpu -= requests.get("cpu", 0)
            fill.memory -= requests.get("memory", 0)

    def figures(self, end: float) -> PlacementFigures:
        open_areas = [fill.areas(end) for fill in self._fills.values()]
        area, weighted = map(sum, zip((self._area, self._weighted), *open_areas, strict=True))
        return {
            "placement": {
                "score": ratio(100 * self._scores, self._placed),
                "scoreLoss": ratio(sum(tally.score_loss for tally in self._tallies.values()), self._placed),
                "packing": ratio(weighted, area),
                "fellBack": sum(tally.fell_back for tally in self._tallies.values()),
            }
        }

    def _advance(self, fill: _Fill, now: float) -> None:
        if fill.cpu and now > fill.since:
            area, weighted = fill.areas(now)
            self._area += area
            self._weighted += weighted
        fill.since = now if now > self.plan.warmup else self.plan.warmup


def _free_share(fill: _Fill) -> float:
    cpu = 1 - fill.cpu / fill.cpu_capacity if fill.cpu < fill.cpu_capacity else 0.0
    if not fill.memory_capacity:
        return cpu
    return (cpu + (1 - fill.memory / fill.memory_capacity if fill.memory < fill.memory_capacity else 0.0)) / 2
