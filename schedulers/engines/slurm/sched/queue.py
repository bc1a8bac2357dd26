"""The pending jobs, in the order in which the passes try them."""

from bisect import insort
from collections.abc import Callable
from operator import attrgetter

from cachetools import FIFOCache

from schedulers.engines.batch.job_table import JobTable
from schedulers.engines.batch.jobs import Job
from schedulers.engines.batch.session import Session
from schedulers.engines.slurm.accounting import Qos
from schedulers.engines.slurm.idle_settings import BY_QOS
from schedulers.engines.slurm.sched.priority import Priorities
from schedulers.engines.slurm.sched.terms import Terms, terms_of
from schedulers.engines.slurm.settings import SlurmSettings

PRIORITY, BEGIN_TIME = "Priority", "BeginTime"

_FIRST_BASIC_PRIORITY = 0xFFFF0000
_MAX_REQUEUED = 10_000
_in_order = attrgetter("order")


class Queue:
    """Has an entry for each partition of each job that may start. Jobs that are held or not yet eligible have none."""

    def __init__(
        self, config: SlurmSettings, jobs: JobTable, priorities: Priorities | None, bonus: Callable[[Job], float]
    ) -> None:
        self._config, self._jobs, self._priorities, self._bonus = config, jobs, priorities, bonus
        self._entries: list[Terms] = []
        self._requeued = FIFOCache[str, float](_MAX_REQUEUED)  # by the job's key: when it was last requeued
        self._period = -1.0  # the start of the PriorityCalcPeriod in which all priorities were computed
        self._latest = -1, 0.0  # the highest number of a job, and when that job was submitted
        self.deferred: dict[Job, float] = {}  # requeued jobs, each with the time from which it may start

    def requeue(self, job: Job, now: float) -> None:
        self._requeued[job.key] = now

    def refresh(self, session: Session) -> bool:
        """Take in the jobs that are new or have become eligible. Return whether all jobs got a new priority."""
        pending, now = self._jobs.pending, session.now
        fresh = self._jobs.arrivals | {job: None for job, begins in self.deferred.items() if begins <= now}
        self.deferred = {job: begins for job, begins in self.deferred.items() if job not in fresh and job in pending}
        if renews := self._renumbers() | self._recalculates(now):
            fresh = pending
        self._entries = [each for each in self._entries if each.job in pending and each.job not in fresh]
        entries = [each for job in fresh if job in pending for each in self._enter(job, session)]
        if renews:
            self._entries = sorted(entries, key=_in_order)
        else:
            for terms in entries:
                insort(self._entries, terms, key=_in_order)
        return renews

    def in_order(self) -> list[Terms]:
        return preemptors_first(self._entries) if self._config.preemption.type == BY_QOS else self._entries

    def _enter(self, job: Job, session: Session) -> list[Terms]:
        choices, submitted = terms_of(job).choices, job.submitted
        choices[0].is_accepted = True
        if job.runs:  # a later wave of the job stays in its partition
            choices = [terms_of(job)]
        if self._requeued and (requeued := self._requeued.get(job.key, -1.0)) >= submitted:
            submitted, begins = requeued, requeued + self._config.preemption.requeue_delay
            for terms in choices:
                terms.eligible = begins
            if session.now < begins:
                self.deferred[job] = begins
                session.hold_back(job, BEGIN_TIME, routine=True)
                return []
        if not (entries := [terms for terms in choices if not terms.hold]):
            session.explain(job, choices[0].hold)
            return []
        session.explain(job, PRIORITY if job.reason in ("", BEGIN_TIME) else job.reason, routine=True)
        bonus = self._bonus(job)
        for terms in entries:
            if self._priorities:
                terms.priority = self._priorities.of(terms, session.free, session.now)
                terms.order = (-terms.partition.tier, -terms.priority - bonus, submitted, job.number)
            else:  # priority/basic counts down by one for each job
                terms.priority = _FIRST_BASIC_PRIORITY - job.number - terms.nice
                terms.order = (-terms.partition.tier, -bonus, -terms.priority, submitted, job.number)
        return entries

    def _recalculates(self, now: float) -> bool:
        if not (priorities := self._priorities):
            return False
        has_new_users = [priorities.admit(terms_of(job).member, now) for job in self._jobs.arrivals]
        last, self._period = self._period, priorities.period_start(now)
        return last != self._period or any(has_new_users)

    def _renumbers(self) -> bool:
        """Number the pending jobs by submission if they have come in another order, as they do after a restart."""
        in_order = True
        for number, submitted in sorted((job.number, job.submitted) for job in self._jobs.arrivals):
            if number > self._latest[0]:
                in_order &= submitted >= self._latest[1]
                self._latest = number, max(submitted, self._latest[1])
        if not in_order:
            jobs = sorted(self._jobs.pending, key=attrgetter("submitted", "number"))
            for job, number in zip(jobs, sorted(job.number for job in jobs), strict=True):
                job.number = number
        return not in_order


def preemptors_first(queue: list[Terms]) -> list[Terms]:
    """Move each job up to just before the first job that its QOS may preempt."""
    ordered: dict[Terms, None] = {}
    seen: set[str] = set()

    def let_pass(qos: Qos) -> None:
        if qos.name not in seen:
            seen.add(qos.name)
            line_up([terms for terms in queue if terms.qos.outranks(qos)])

    def line_up(entries: list[Terms]) -> None:
        for terms in entries:
            let_pass(terms.qos)
            ordered[terms] = None

    line_up(queue)
    return list(ordered)
