"""Making room for a whole job, from as few running jobs as will do."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from schedulers.cell import Rows
from schedulers.engines.batch.jobs import Job, Run
from schedulers.engines.batch.room import Plan, claims_of, cpu_of
from schedulers.engines.batch.session import SUSPEND, Session

T = TypeVar("T")


def fewest(candidates: Iterable[T], remove: Callable[[T, int], None], fits: Callable[[], bool]) -> list[T] | None:
    """Removes them in order until it fits, then puts back those that can stay. If it never fits, all go back.

    `remove` gets 1 to remove one, and -1 to put it back.
    """
    removed: list[T] = []
    remaining = iter(candidates)
    while not fits():
        if (candidate := next(remaining, None)) is None:
            for each in removed:
                remove(each, -1)
            return None
        remove(candidate, 1)
        removed.append(candidate)
    victims = []
    for each in reversed(removed):
        remove(each, -1)
        if not fits():
            remove(each, 1)
            victims.append(each)
    return victims


def preempt(
    session: Session,
    job: Job,
    runs: Iterable[Run],
    modes: dict[Run, str],
    order: Rows | None,
    evict: Callable[[Run, Job, str], None],
) -> bool:
    """`modes` has the candidates, first victim first. The job starts now if suspension is all that it takes.

    Otherwise the room is kept for it while its victims end. False if nothing would help.
    """
    if not modes or session.any_has_rules(job.parts):
        return False
    room = session.room.copy()
    for run in runs:
        if run.leaving and not run.suspended:
            room.give(claims_of(run))

    def freed_by(run: Run) -> Plan:
        return cpu_of(claims_of(run)) if modes[run] == SUSPEND else claims_of(run)

    candidates = (run for run in modes if not (run.leaving or run.suspended or run in session.started))
    victims = fewest(
        candidates, lambda run, sign: room.take(freed_by(run), -sign), lambda: bool(room.fit(job.parts, job.pool))
    )
    if victims is None:
        return False
    must_wait = any(modes[run] != SUSPEND for run in victims) or not victims
    for run in victims:
        if modes[run] != SUSPEND:
            evict(run, job, modes[run])
        elif not must_wait:  # else once the others have gone
            session.suspend(run, f"Preempted by job {job.key}")
    if not must_wait and (plan := session.find(job, order)):
        session.start(job, plan)
    else:
        session.room.take(room.fit(job.parts, job.pool, order) or [])
    return True
