"""The jobs of a scheduler's other replicas, which count towards the same limits."""

from math import ceil
from typing import TYPE_CHECKING

from apiserver.model.core.pod import Pod
from schedulers.engines.batch.book import Book
from schedulers.engines.batch.jobs import Job, Run

if TYPE_CHECKING:
    from schedulers.engines.batch.engine import BatchEngine

TURN = 0.1  # seconds: enough for a pass of some tens of pods to show in the others' watches


class Siblings:
    def __init__(self, engine: "BatchEngine") -> None:
        self._engine, self._replica = engine, engine.host.replica
        self.book = Book(
            engine.clock, engine.host.cell, self
        )  # nobody examines its jobs, so all that wait are `arrivals`

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        """Any replica's pod, which goes in the book of its owner."""
        before, after = self._book_of(old), self._book_of(new)
        if before and before is not after:
            before.pod_changed(old, None)
        if after:
            after.pod_changed(old if before is after else None, new)

    def next_turn(self, now: float) -> float:
        index, of = self._replica.index, self._replica.of
        return max(now, (ceil((now / TURN - index) / of - 1e-6) * of + index) * TURN)

    def enrol(self, job: Job) -> None:
        self._engine.enrol(job)

    def something_changed(self) -> None:
        self._engine.something_changed()

    def run_began(self, run: Run) -> None:
        """Its own replica keeps its time."""

    def _book_of(self, pod: Pod | None) -> Book | None:
        if pod is None:
            return None
        return self._engine.book if self._replica.takes(pod) else self.book
