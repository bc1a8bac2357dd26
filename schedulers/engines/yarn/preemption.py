"""Taking borrowed containers back for a queue that is below its guarantee."""

from collections.abc import Callable, Iterable

from schedulers.engines.batch.jobs import Ask, Job, Part, Run
from schedulers.engines.batch.preemption import fewest
from schedulers.engines.batch.room import claims_of
from schedulers.engines.batch.session import EVICT, Session
from schedulers.engines.yarn.ledger import Ledger
from schedulers.engines.yarn.queues import Queue


class Reclaim:
    """It comes last in a session: the room and the ledger go on to show things as they will be."""

    def __init__(self, session: Session, ledger: Ledger, runs: Iterable[Run], is_master: Callable[[Run], bool]) -> None:
        self._session, self._ledger = session, ledger
        self._candidates = [run for run in runs if not run.leaving and run.job.terms.rules.preemptable]
        self._candidates.sort(key=lambda run: (is_master(run), -run.started, -run.job.number))
        for run in runs:
            if run.leaving:
                self._remove(run, 1)

    def make_room(self, job: Job, part: Part) -> bool:
        """For one container."""
        ask, room, ledger = part.ask, self._session.room, self._ledger
        if not ledger.within_guarantee(job.terms, ask.requests) or self._session.has_rules(part.pods[0]):
            return False
        candidates = (run for run in self._candidates if not run.leaving and self._may_take(job.terms, run))
        victims = fewest(candidates, self._remove, lambda: self._fits(job, ask))
        if victims is None:
            return False
        for run in victims:
            self._session.evict(run, job, EVICT)
        room.take(room.fit([part], None) or [])
        ledger.charge(job, ask.requests)
        return True

    def _fits(self, job: Job, ask: Ask) -> bool:
        return self._session.room.slots(ask, None)[1] > 0 and not self._ledger.over_maximum(job, ask.requests)

    def _remove(self, run: Run, sign: int) -> None:
        self._session.room.take(claims_of(run), -sign)
        self._ledger.charge(run.job, run.total, -sign)

    def _may_take(self, claimant: Queue, run: Run) -> bool:
        """No queue of the victim's falls below its guarantee, up to where the two branches meet."""
        mine, theirs = list(claimant.upwards()), list(run.job.terms.upwards())
        if theirs[0] is claimant or run in self._session.started:
            return False
        if any(queue.rules.fenced and queue not in theirs for queue in mine):
            return False
        return all(self._ledger.keeps_guarantee(queue, run.total) for queue in theirs if queue not in mine)
