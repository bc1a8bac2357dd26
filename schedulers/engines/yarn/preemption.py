"""Preempts borrowed containers for a queue that is below its guarantee."""

from collections.abc import Callable, Iterable

from schedulers.engines.batch.free_resources import allocations_of
from schedulers.engines.batch.jobs import Ask, Job, Part, Run
from schedulers.engines.batch.preemption import fewest_victims
from schedulers.engines.batch.session import EVICT, Session
from schedulers.engines.yarn.queues import Queue
from schedulers.engines.yarn.usage import QueueUsage


class Reclaim:
    """Chooses and evicts victims.

    It runs last in a session, because it leaves the free resources and the usage as they will be once the victims have
    gone.
    """

    def __init__(
        self, session: Session, usage: QueueUsage, runs: Iterable[Run], is_master: Callable[[Run], bool]
    ) -> None:
        self._session, self._usage = session, usage
        self._candidates = [run for run in runs if not run.leaving and run.job.terms.rules.preemptable]
        self._candidates.sort(key=lambda run: (is_master(run), -run.started, -run.job.number))
        for run in runs:
            if run.leaving:
                self._remove(run, 1)

    def make_room(self, job: Job, part: Part) -> bool:
        """Evict enough containers for one container of the job. Return whether that was possible."""
        ask, free, usage = part.ask, self._session.free, self._usage
        if not usage.within_guarantee(job.terms, ask.requests) or self._session.has_rules(part.pods[0]):
            return False
        candidates = (run for run in self._candidates if not run.leaving and self._may_take(job.terms, run))
        victims = fewest_victims(candidates, self._remove, lambda: self._fits(job, ask))
        if victims is None:
            return False
        for run in victims:
            self._session.evict(run, job, EVICT)
        free.take(free.fit([part], None) or [])
        usage.charge(job, ask.requests)
        return True

    def _fits(self, job: Job, ask: Ask) -> bool:
        return self._session.free.slots(ask, None)[1] > 0 and not self._usage.over_maximum(job, ask.requests)

    def _remove(self, run: Run, sign: int) -> None:
        self._session.free.take(allocations_of(run), -sign)
        self._usage.charge(run.job, run.total, -sign)

    def _may_take(self, claimant: Queue, run: Run) -> bool:
        """Return whether the claimant may preempt the run.

        None of the victim's queues may fall below its guarantee, up to the ancestor that the two share.
        """
        mine, theirs = list(claimant.upwards()), list(run.job.terms.upwards())
        if theirs[0] is claimant or run in self._session.started:
            return False
        if any(queue.rules.fenced and queue not in theirs for queue in mine):
            return False
        return all(self._usage.keeps_guarantee(queue, run.total) for queue in theirs if queue not in mine)
