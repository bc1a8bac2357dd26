"""Notes the acts of a recording that the replay could not repeat."""

from apiserver.model.samples import NotReplayed, Sample
from emulator.measure.meter import Meter, Shared
from emulator.spec.plan import Plan


class ReplayMeter(Meter):
    """Counts the acts that were refused, and names the first."""

    samples = (NotReplayed,)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._count, self._first = 0, ""

    def sampled(self, sample: Sample) -> None:
        assert isinstance(sample, NotReplayed)
        self._count += 1
        self._first = self._first or f"{sample.place}: {sample.why}"

    def notes(self, end: float) -> list[str]:
        return (
            [f"{self._count:,} of the recording's acts could not be replayed. The first: {self._first}"]
            if self._count
            else []
        )
