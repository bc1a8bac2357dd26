"""How the cluster was shared between schedulers."""

from collections import defaultdict
from typing import TypedDict

from apiserver.model.core.pod import PREFILL
from emulator.measure.figure import Figure
from emulator.measure.meter import Meter, PodLife, Shared, ratio, rounded
from emulator.measure.meters.resources.utilization import UtilizationMeter
from emulator.measure.styles import percent
from emulator.spec.figures import Fairness
from emulator.spec.plan import Plan

_Held = dict[str, dict[str, float]]  # by scheduler and resource: amount times seconds


class FairnessFigures(TypedDict):
    """The result's fields that come from FairnessMeter."""

    fairness: Fairness


class FairnessMeter(Meter):
    """Gives `fairness`. A dominant share is a scheduler's mean share of the resource of which it held most."""

    position = 120
    shows = (Figure("fairness", is_mean_over_time=True), Figure("fairness.dominantShares", style=percent))

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._lives, self._allocatable = shared.lives, shared.meter(UtilizationMeter).allocatable
        self._held: _Held = defaultdict(dict)

    def ended(self, life: PodLife, now: float) -> None:
        self._add(self._held, life, now)

    def figures(self, end: float) -> FairnessFigures:
        held: _Held = defaultdict(dict, {name: {} for name in self.plan.replicas})
        held.update((name, dict(areas)) for name, areas in self._held.items())
        for life in self._lives.values():
            if life.ended is None:
                self._add(held, life, end)
        shares = {name: self._dominant_share(areas, end) for name, areas in held.items()}
        jain = ratio(sum(shares.values()) ** 2, len(shares) * sum(share**2 for share in shares.values()))
        return {"fairness": {"dominantShares": {name: rounded(share) for name, share in shares.items()}, "index": jain}}

    def _add(self, held: _Held, life: PodLife, until: float) -> None:
        if life.bound is None or PREFILL in life.pod.labels:
            return
        shape, since = life.pod.shape, life.bound if life.bound > self.plan.warmup else self.plan.warmup
        seconds = until - since if until > since else 0.0
        areas = held[shape.scheduler]
        for resource, amount in shape.requests.items():
            areas[resource] = areas.get(resource, 0.0) + amount * seconds

    def _dominant_share(self, areas: dict[str, float], end: float) -> float:
        whole = {resource: self._allocatable.area(resource, end) for resource in areas if resource != "pods"}
        return max((areas[resource] / total for resource, total in whole.items() if total), default=0.0)
