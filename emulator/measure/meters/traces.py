"""Says what became of the rows of each workload's trace."""

from typing import NotRequired, TypedDict

from emulator.measure.figure import Figure
from emulator.measure.meter import Meter
from emulator.spec.figures import TraceRows


class TraceFigures(TypedDict):
    """The result's fields that come from TraceMeter."""

    traces: NotRequired[dict[str, TraceRows]]


class TraceMeter(Meter):
    """Gives `traces`, which were counted when the scenario was read."""

    position = 95
    shows = (Figure("traces.*.leftOut", "{}: trace rows left out", position=92, hides_zero=True), Figure("traces"))

    def figures(self, end: float) -> TraceFigures:
        return {"traces": self.plan.traces} if self.plan.traces else {}
