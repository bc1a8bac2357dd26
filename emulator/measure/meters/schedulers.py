"""Each scheduler's busyness and transactions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from apiserver.model.samples import Sample, Turn
from emulator.measure.figure import Figure, FigureTable
from emulator.measure.meter import Meter, Shared, ratio
from emulator.measure.styles import number, percent
from emulator.spec.figures import Scheduler, SchedulerWork
from emulator.spec.plan import Plan

_HEADER = ("scheduler", "busyness", "transactions", "conflicted", "conflict fraction")


@dataclass(slots=True)
class ReplicaTally:
    """What one scheduler replica has done so far."""

    transactions: int = 0
    conflicted: int = 0
    fell_back: int = 0  # placements that landed on a fallback node
    score_loss: float = 0.0  # summed over the pods that the replica bound
    fruitful: float = 0.0  # seconds spent on attempts that found room
    fruitless: float = 0.0  # seconds spent on attempts that found none
    last_turn: Turn | None = None  # not in the sums yet, as the run may end in the middle of the turn


def _rows(result: Mapping[str, Any]) -> Iterator[list[str]]:
    for replica in (each for scheduler in result["schedulers"].values() for each in scheduler["replicas"]):
        counts = (f"{replica[key]:,}" for key in ("transactions", "conflicted"))
        yield [replica["name"], percent(replica["busyness"]), *counts, number(replica["conflictFraction"])]


class SchedulerFigures(TypedDict):
    """The result's fields that come from SchedulerMeter."""

    schedulers: dict[str, Scheduler]


class SchedulerMeter(Meter):
    """Gives `schedulers`."""

    position = 80
    shows = (
        Figure("schedulers.*.busyness", "busyness", percent, position=40),
        Figure("schedulers.*.fruitless", style=percent),
    )
    tables = (FigureTable("", _HEADER, _rows, position=30),)
    samples = (Turn,)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self.tallies: dict[str, ReplicaTally] = defaultdict(ReplicaTally)

    def sampled(self, sample: Sample) -> None:
        assert isinstance(sample, Turn)
        tally = self.tallies[sample.replica]
        tally.fruitful, tally.fruitless = self._busy_seconds(tally, self._until(sample.start))
        tally.last_turn = sample

    def figures(self, end: float) -> SchedulerFigures:
        end = self.plan.measured_until(end)
        planned = {replica for replicas in self.plan.replicas.values() for replica in replicas}
        outsiders = {name: [name] for name in sorted({*self.tallies, *self.plan.outsiders}) if name not in planned}
        schedulers: dict[str, Scheduler] = {
            name: {
                **self._summary(replicas, end, replicas[0] in planned),
                "replicasAsked": self.plan.replicas_asked.get(name, len(replicas)),
                "replicas": [{"name": each, **self._summary([each], end, each in planned)} for each in replicas],
            }
            for name, replicas in (outsiders | self.plan.replicas).items()
        }
        return {"schedulers": schedulers}

    def _until(self, time: float) -> float:
        return self.plan.measured_until(min(time, self.plan.until or time))

    def _summary(self, replicas: list[str], end: float, reports_turns: bool) -> SchedulerWork:
        tallies = [self.tallies[name] for name in replicas]
        fruitful, fruitless = map(sum, zip(*(self._busy_seconds(tally, end) for tally in tallies), strict=True))
        span = (end - self.plan.warmup) * len(replicas) if reports_turns else 0
        transactions, conflicted = sum(t.transactions for t in tallies), sum(t.conflicted for t in tallies)
        return {
            "busyness": ratio(fruitful, span),
            "fruitless": ratio(fruitless, span),
            "transactions": transactions,
            "conflicted": conflicted,
            "conflictFraction": ratio(conflicted, transactions - conflicted),
        }

    def _busy_seconds(self, tally: ReplicaTally, end: float) -> tuple[float, float]:
        turn = tally.last_turn
        if turn is None or not (length := turn.fruitful + turn.fruitless):
            return tally.fruitful, tally.fruitless
        if self.plan.warmup <= turn.start and turn.start + length <= end:
            return tally.fruitful + turn.fruitful, tally.fruitless + turn.fruitless
        share = max(0.0, min(turn.start + length, end) - max(turn.start, self.plan.warmup)) / length
        return tally.fruitful + turn.fruitful * share, tally.fruitless + turn.fruitless * share
