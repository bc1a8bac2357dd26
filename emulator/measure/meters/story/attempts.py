"""attempts.csv: each placement that a scheduler sent, and each run of attempts that it refused for one reason."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from apiserver.model.objects import condition_of
from apiserver.model.samples import Sample, Turn
from apiserver.registry.commit.commits import Commit
from emulator.measure.meter import Meter, PodLife, Shared, rounded
from emulator.measure.output.spool import spooled_table
from emulator.spec.plan import Plan

NO_ROOM, NOT_IN_OFFER = "Unschedulable", "NotInOffer"


@dataclass(slots=True)
class _Refusals:
    """Attempts in a row that failed alike."""

    scheduler: str
    job: str
    pod: str  # empty if the attempts were on the job as a whole
    outcome: str
    first: float
    last: float
    before_last: float
    count: int = 1
    message: str = ""
    is_last_explained: bool = False  # the message was written after the last attempt
    may_last_succeed: bool = False  # the last attempt was a pass over a queue, which does not say what it refused

    def again(self, now: float, may_succeed: bool) -> None:
        self.before_last, self.last, self.count = self.last, now, self.count + 1
        self.is_last_explained, self.may_last_succeed = False, may_succeed

    def without_last(self) -> "_Refusals":
        return replace(self, last=self.before_last, count=self.count - 1)

    def row(self) -> tuple[Any, ...]:
        times = (rounded(self.first), rounded(self.last))
        return *times, self.count, self.scheduler, self.job, self.pod, self.outcome, "", self.message


class AttemptLog(Meter):
    """Writes attempts.csv. A turn says when a scheduler tried, and the pod's condition says later why it failed."""

    only_writes_files = True
    samples = (Turn,)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._lives = shared.lives
        self._unbound = Counter[str]()  # by job
        self._of_pod: dict[str, _Refusals] = {}
        self._of_job: dict[str, _Refusals] = {}
        self._passes: dict[str, Turn] = {}  # by job: the last turn in which it was one job of several
        self._told: dict[str, tuple[str, str]] = {}  # by pod: its condition's last reason and message
        self._rows = spooled_table("attempts")

    def created(self, life: PodLife, now: float) -> None:
        self._unbound[life.pod.job] += 1

    def sampled(self, sample: Sample) -> None:
        assert isinstance(sample, Turn)
        for job, pod in sample.refused:
            if job in self._unbound and (not pod or ((life := self._lives.get(pod)) and life.bound is None)):
                self._refused(sample, job, pod)
        if len(sample.jobs) > 1:
            told_of = {job for job, _ in sample.refused}
            for job in sample.jobs:
                if job in self._unbound and job not in told_of:
                    self._passes[job] = sample
                    if (refusals := self._of_job.get(job)) and refusals.last < sample.start:
                        refusals.again(sample.start, may_succeed=True)

    def still_unbound(self, life: PodLife, now: float) -> None:
        pod = life.pod
        condition = condition_of(pod.raw, "PodScheduled")
        if not condition or condition.get("status") != "False" or pod.shape.gated:
            return
        told = reason, message = str(condition.get("reason") or NO_ROOM), str(condition.get("message") or "")
        if reason == "SchedulingGated" or self._told.get(pod.key) == told:
            return
        self._told[pod.key] = told
        refusals = self._of_pod.get(pod.key) or self._of_job.get(pod.job)
        if refusals is None:
            turn = self._passes.get(pod.job)
            replica, at = (turn.replica, turn.start) if turn else (pod.shape.scheduler, now)
            refusals = self._open(_Refusals(replica, pod.job, "" if turn else pod.key, reason, at, at, at))
        elif refusals.message and refusals.message != message:
            refusals = self._split(refusals, now)
        refusals.outcome, refusals.message = reason, message
        refusals.is_last_explained, refusals.may_last_succeed = True, False

    def committed(self, commit: Commit) -> None:
        transaction, verdicts, end = commit.transaction, iter(commit.verdicts), round(commit.time, 6)
        start = end if transaction.view_time is None else round(transaction.view_time, 6)
        for group in transaction.groups:
            for placement in group:
                life = self._lives.get(key := f"{placement.namespace}/{placement.name}")
                job = life.pod.job if life else ""
                if self._of_pod or self._of_job:
                    self._close(self._of_pod.pop(key, None))
                    self._close(self._of_job.pop(job, None), transaction.view_time)
                self._rows.add((start, end, 1, transaction.replica, job, key, next(verdicts).value, placement.node, ""))

    def bound(self, life: PodLife, now: float) -> None:
        key, job = life.pod.key, life.pod.job
        self._told.pop(key, None)
        self._close(self._of_pod.pop(key, None))
        self._unbound[job] -= 1
        if not self._unbound[job]:
            self._unbound.pop(job)
            self._passes.pop(job, None)
            self._close(self._of_job.pop(job, None))

    def ended(self, life: PodLife, now: float) -> None:
        if life.bound is None:
            self.bound(life, now)

    def files(self, end: float) -> dict[str, bytes]:
        unfinished = (each.row() for each in (*self._of_pod.values(), *self._of_job.values()))
        return {"attempts.csv": self._rows.contents(unfinished)}

    def _refused(self, turn: Turn, job: str, pod: str) -> None:
        refusals = self._of_pod.get(pod) if pod else self._of_job.get(job)
        outcome = NO_ROOM if job in turn.without_room else NOT_IN_OFFER
        if refusals and refusals.count == 1 and refusals.last > turn.start:  # the condition has overtaken the sample
            self._open(replace(refusals, scheduler=turn.replica, first=turn.start, last=turn.start))
            return
        if refusals and (refusals.message or refusals.outcome == outcome):
            refusals.again(turn.start, may_succeed=False)
            return
        self._close(refusals)
        self._open(_Refusals(turn.replica, job, pod, outcome, turn.start, turn.start, turn.start))

    def _split(self, refusals: _Refusals, now: float) -> _Refusals:
        """Begin a new run for a new message. The message is about the last attempt, unless that has one already."""
        is_new_attempt = refusals.is_last_explained
        self._close(refusals if is_new_attempt else refusals.without_last())
        at = now if is_new_attempt else refusals.last
        return self._open(replace(refusals, first=at, last=at, before_last=at, count=1))

    def _open(self, refusals: _Refusals) -> _Refusals:
        (self._of_pod if refusals.pod else self._of_job)[refusals.pod or refusals.job] = refusals
        return refusals

    def _close(self, refusals: _Refusals | None, placed_at: float | None = None) -> None:
        """Write a run. `placed_at` is the time of an attempt that has turned out to place the job."""
        if refusals and refusals.may_last_succeed and refusals.last == placed_at:
            refusals = refusals.without_last()
        if refusals and refusals.count:
            self._rows.add(refusals.row())
