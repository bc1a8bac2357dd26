"""Chooses whom a job preempts, as the preempt plugins and _run_now of select/cons_tres do."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from schedulers.cell import Mask
from schedulers.engines.batch.jobs import Run
from schedulers.engines.batch.session import CANCEL, REQUEUE, SUSPEND
from schedulers.engines.slurm.idle_settings import BY_QOS
from schedulers.engines.slurm.partitions import OFF
from schedulers.engines.slurm.sched.terms import Terms, terms_of
from schedulers.engines.slurm.select.room import Room
from schedulers.engines.slurm.select.selector import Found
from schedulers.engines.slurm.settings import Preemption

_HIGHEST_RANK = 0xFFFF


class Candidates(NamedTuple):
    """The runs that a job may preempt, the first victim first."""

    to_suspend: list[Run]
    to_end: list[Run]


class Rules:
    """Who may preempt whom, and how. `wake_at` is told when an exemption that has mattered ends."""

    def __init__(self, config: Preemption, wake_at: Callable[[float], None]) -> None:
        self._config, self._wake_at, self._by_qos = config, wake_at, config.type == BY_QOS

    def candidates(self, terms: Terms, runs: Iterable[Run], nodes: Mask | None, now: float) -> Candidates:
        """Return the candidates that have a node among `nodes`."""
        found = Candidates([], [])
        for run in sorted((run for run in runs if not run.leaving and self._may(terms, run)), key=self._order):
            if (mode := self.mode(run)) == OFF or not (nodes is None or nodes[list(run.rows.values())].any()):
                continue
            if mode == SUSPEND:
                found.to_suspend.append(run)
            elif now < (exempt_until := run.started + self._exempt_time(run)) and exempt_until > run.started:
                self._wake_at(exempt_until)
            else:
                found.to_end.append(run)
        return found

    def mode(self, run: Run) -> str:
        terms = terms_of(run.job)
        mode = (terms.qos.preempt_mode if self._by_qos else terms.partition.preempt_mode) or self._config.mode
        return CANCEL if mode == REQUEUE and not self._config.requeues else mode

    def grace(self, run: Run) -> float:
        terms = terms_of(run.job)
        return terms.qos.grace if self._by_qos else terms.partition.grace

    def rank(self, run: Run) -> int:
        terms = terms_of(run.job)
        return min(terms.qos.priority, _HIGHEST_RANK) if self._by_qos else terms.partition.tier

    def victims(self, room: Room, terms: Terms, runs: list[Run], nodes: Mask | None) -> tuple[Found, list[Run]] | None:
        """Return the job's nodes and the runs that must end for it, or None if the end of all would not do.

        Runs are removed in order until the job fits. The search is then repeated with the last of them first, and
        next those that are on the most of the job's nodes.
        """
        job, demand, searches = terms.job, terms.demand, 0
        if not room.without(runs).fits(job, demand, nodes):
            return None
        while True:
            left, count = room, 0
            while not (found := (left := left.without([runs[count]])).select(job, demand, nodes)):
                if (count := count + 1) == len(runs):
                    return None
            overlaps = {run: len(found.rows.intersection(run.rows.values())) for run in runs[: count + 1]}
            if (searches := searches + 1) > self._config.reorder_count + 1 or searches >= len(runs):
                return found, [run for run, overlap in overlaps.items() if overlap]
            last, others = runs[count], runs[:count] + runs[count + 1 :]
            runs = [last, *(others if self._config.strict_order else sorted(others, key=lambda r: -overlaps.get(r, 0)))]

    def _may(self, terms: Terms, run: Run) -> bool:
        theirs = terms_of(run.job)
        if not self._by_qos:
            return theirs.partition.tier < terms.partition.tier
        if theirs.qos.name != terms.qos.name:
            return theirs.qos.name in terms.qos.preempts
        is_within = self._config.within is None or terms.qos.name in self._config.within
        return is_within and theirs.priority < terms.priority

    def _order(self, run: Run) -> tuple[float, ...]:
        if self._config.youngest_first:
            return -run.started, run.job.number
        return self.rank(run), len(set(run.rows.values())), run.job.number

    def _exempt_time(self, run: Run) -> float:
        own = (qos.exempt_time for qos in terms_of(run.job).qoses if qos.exempt_time is not None)
        return next(own, self._config.exempt_time)
