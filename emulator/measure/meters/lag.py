"""How late timers ran, requests took effect, and replies and changes arrived. In virtual time nothing is late."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple, TypedDict, cast

from apiserver.model.samples import Backlog, Lag, Sample, Struck
from emulator.measure.figure import Figure
from emulator.measure.meter import Meter, Shared, ratio, rounded
from emulator.measure.styles import seconds
from emulator.spec import figures
from emulator.spec.plan import Plan
from emulator.spec.process_names import API_SERVER, ETCD

TOLERATED_MEAN_SECONDS = 0.01  # emulated; twice the default watch latency

_WORDING = {
    "timers": "timers ran",
    "requests": "requests took effect",
    "replies": "replies came",
    "watches": "changes reached their watchers",
}
_HELD_SAMPLES = 2000  # the sample of a fault, or of its end, can come after the samples that the fault explains


class _Sum(NamedTuple):
    number: int = 0
    total: float = 0.0
    worst: float = 0.0

    def plus(self, number: int, total: float, worst: float) -> "_Sum":
        return _Sum(self.number + number, self.total + total, max(self.worst, worst))


class LagFigures(TypedDict):
    """The result's fields that come from LagMeter."""

    lag: figures.Lag


class LagMeter(Meter):
    """Gives `lag`. Each kind has its own mean, so that no kind dilutes another. `lag.mean` is the highest."""

    position = 10
    shows = (
        Figure("lag", style=seconds),
        Figure("lag.mean", "lag, mean", seconds, position=120, when=lambda result: result["clock"] == "real"),
    )
    samples = (Lag, Backlog, Struck)

    def __init__(self, plan: Plan, shared: Shared | None = None) -> None:
        self.plan = plan
        self._sums = dict.fromkeys(_WORDING, _Sum())
        self._held: deque[Backlog] = deque()
        self._outages: dict[int, tuple[float, float]] = {}  # the start and end of each outage, by fault number

    def sampled(self, sample: Sample) -> None:
        if isinstance(sample, Lag):
            self._sums["timers"] = self._sums["timers"].plus(sample.timers, sample.total, sample.worst)
        elif isinstance(sample, Backlog):
            self._held.append(sample)
            if len(self._held) > _HELD_SAMPLES:
                self._add(self._held.popleft(), self._sums)
        elif isinstance(sample, Struck) and _holds_up_the_server(sample):
            self._outages[sample.number] = sample.start, math.inf if sample.back is None else sample.back

    def figures(self, end: float) -> LagFigures:
        sums = dict(self._sums)
        for backlog in self._held:
            self._add(backlog, sums)
        parts = {name: {"mean": ratio(s.total, s.number) or 0.0, "max": rounded(s.worst)} for name, s in sums.items()}
        highest = {figure: max(part[figure] or 0.0 for part in parts.values()) for figure in ("mean", "max")}
        return {"lag": cast(figures.Lag, highest | parts)}

    def notes(self, end: float) -> list[str]:
        lag: Mapping[str, Any] = self.figures(end)["lag"]
        late = [
            f"{wording} {lag[name]['mean'] * 1000:,.0f} ms late on average, {lag[name]['max']:.2f} s at worst"
            for name, wording in _WORDING.items()
            if lag[name]["mean"] > TOLERATED_MEAN_SECONDS
        ]
        advice = "That adds to waits and conflicts. Lower --speed, or use the virtual clock."
        return [f"The run lagged: {'; '.join(late)}. {advice}"] if late else []

    def _add(self, backlog: Backlog, sums: dict[str, _Sum]) -> None:
        if not any(start <= backlog.until and backlog.since <= back for start, back in self._outages.values()):
            sums[backlog.of] = sums[backlog.of].plus(backlog.count, backlog.total, backlog.worst)


def _holds_up_the_server(struck: Struck) -> bool:
    """Return whether the fault explains lag. A slow or cut link does not: its delay lies outside what is timed."""
    return ETCD in struck.processes or (API_SERVER in struck.processes and struck.verb in ("kill", "pause"))
