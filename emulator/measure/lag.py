"""How late timers ran. On the virtual clock they never do."""

from apiserver.model.objects import Obj
from apiserver.model.samples import Lag, Sample
from emulator.measure.meter import Meter, ratio, rounded
from emulator.measure.plan import Plan

TOLERATED_MEAN_SECONDS = 0.01  # emulated; twice the default watch latency


class LagMeter(Meter):
    samples = (Lag,)

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._sum = Lag(0, 0.0, 0.0)

    def sampled(self, sample: Sample) -> None:
        assert isinstance(sample, Lag)
        before = self._sum
        self._sum = Lag(before.timers + sample.timers, before.total + sample.total, max(before.worst, sample.worst))

    def figures(self, end: float) -> Obj:
        return {"lag": {"mean": ratio(self._sum.total, self._sum.timers) or 0.0, "max": rounded(self._sum.worst)}}

    def notes(self, end: float) -> list[str]:
        lag = self.figures(end)["lag"]
        if lag["mean"] <= TOLERATED_MEAN_SECONDS:
            return []
        return [
            f"The run lagged: timers ran {lag['mean'] * 1000:,.0f} ms late on average, {lag['max']:.2f} s at worst. "
            "That adds to waits and conflicts. Lower --speed, or use the virtual clock."
        ]
