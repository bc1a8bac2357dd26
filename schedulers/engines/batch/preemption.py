"""Frees resources for a whole job by preempting as few running jobs as possible."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from schedulers.cell import Rows
from schedulers.engines.batch.free_resources import Placement, allocations_of, cpu_of
from schedulers.engines.batch.jobs import Job, Run
from schedulers.engines.batch.session import SUSPEND, Session

T = TypeVar("T")


def fewest_victims(
    candidates: Iterable[T], remove: Callable[[T, int], None], fits: Callable[[], bool]
) -> list[T] | None:
    """Return the candidates that must go for `fits()` to hold, and leave them removed.

    Candidates are removed in order until it holds, and those that can stay are then put back. If it never holds, all
    are put back and the result is None. `remove` gets 1 to remove a candidate, and -1 to put it back.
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
    """Preempt runs for the job.

    Return False if no choice of victims would let it fit. `modes` has each candidate's preemption mode, first victim
    first. The job starts now if all victims are only suspended. Otherwise the resources are kept for it while its
    victims end.
    """
    if not modes or session.any_has_rules(job.parts):
        return False
    free = session.free.copy()
    for run in runs:
        if run.leaving and not run.suspended:
            free.give(allocations_of(run))

    def freed_by(run: Run) -> Placement:
        return cpu_of(allocations_of(run)) if modes[run] == SUSPEND else allocations_of(run)

    candidates = (run for run in modes if not (run.leaving or run.suspended or run in session.started))
    victims = fewest_victims(
        candidates, lambda run, sign: free.take(freed_by(run), -sign), lambda: bool(free.fit(job.parts, job.pool))
    )
    if victims is None:
        return False
    must_wait = any(modes[run] != SUSPEND for run in victims) or not victims
    for run in victims:
        if modes[run] != SUSPEND:
            evict(run, job, modes[run])
        elif not must_wait:  # otherwise the run is suspended later, once the other victims have gone
            session.suspend(run, f"Preempted by job {job.key}")
    if not must_wait and (placement := session.find(job, order)):
        session.start(job, placement)
    else:
        session.free.take(free.fit(job.parts, job.pool, order) or [])
    return True
