"""The share of each resource that is really used. A running pod uses what it requests."""

from apiserver.model.objects import Obj
from apiserver.model.quantity import Resources
from emulator.measure.areas import Areas
from emulator.measure.meter import Meter, PodLife
from emulator.measure.plan import Plan
from emulator.measure.utilization import UtilizationMeter


class UsageMeter(Meter):
    def __init__(self, plan: Plan, utilization: UtilizationMeter) -> None:
        super().__init__(plan)
        self._utilization, self._used = utilization, Areas(plan.warmup)
        self._using: dict[str, Resources] = {}

    def started(self, life: PodLife, now: float) -> None:
        amounts = self._using[life.pod.uid] = life.pod.shape.requests
        self._used.step(amounts, 1, now)

    def ended(self, life: PodLife, now: float) -> None:
        if life.started is not None:
            self._used.step(self._using.pop(life.pod.uid), -1, now)

    def figures(self, end: float) -> Obj:
        return {"usage": self._utilization.shares(self._used, end)}
