"""Gang scheduling, in Slurm's sense: suspended jobs resume, and the jobs of an oversubscribed partition take turns."""

import numpy as np

from schedulers.engines.batch.jobs import Run
from schedulers.engines.slurm.partitions import Partition
from schedulers.engines.slurm.sched.allocator import Allocator
from schedulers.engines.slurm.sched.terms import Terms, terms_of
from schedulers.engines.slurm.select.room import Room
from schedulers.engines.slurm.select.selector import Found


def resume_where_free(allocator: Allocator) -> None:
    """Resume the suspended jobs whose CPUs no running job has, the highest tier and QOS first."""
    room = allocator.room.without(suspended=allocator.jobs.suspended)
    for run in sorted((run for run in allocator.jobs.suspended if not run.leaving), key=_resuming_order):
        if _take_cpus(allocator, run, room):
            allocator.resume(run)


def take_turns(allocator: Allocator, partition: Partition, queue: list[Terms]) -> None:
    """Run the partition's job that has waited longest, and all that fit beside it."""
    session, ledger = allocator.session, allocator.ledger
    runs = [run for run in allocator.jobs.runs if ledger.shares_in(run, partition) and not run.leaving]
    running = sorted((run for run in runs if not run.suspended), key=lambda run: -run.resumed)
    turn = allocator.room.without(suspended=[*running, *allocator.jobs.suspended])
    # A CPU may be promised to `depth` jobs. Memory is never shared.
    promised = allocator.room.free.of("cpu") + (partition.depth - 1) * session.view.cell.allocatable("cpu")
    waiters: list[tuple[float, Run | Terms]] = [(run.suspended_at or 0.0, run) for run in runs if run.suspended]
    waiters += [(each.eligible, each) for each in queue if each.partition is partition and each.demand.shares]
    resumed: list[Run] = []
    newcomers: list[tuple[Terms, Found]] = []
    for _, waiter in sorted(waiters, key=lambda each: each[0]):
        if isinstance(waiter, Run):
            resumed += [waiter] * _take_cpus(allocator, waiter, turn)
        elif waiter.job.waiting and not (session.any_has_rules(waiter.job.parts) or allocator.is_limited(waiter)):
            both = turn.without()
            np.minimum(both.free.of("cpu"), promised, out=both.free.of("cpu"))
            if (found := both.select(waiter.job, waiter.demand)) and not allocator.is_limited_on(waiter, found):
                for row, amounts in allocator.allocation(waiter, found).items():
                    promised[row] -= amounts["cpu"]
                    for name, amount in amounts.items():
                        turn.free.of(name)[row] -= amount
                newcomers.append((waiter, found))
    for run in running:
        if not _take_cpus(allocator, run, turn):
            allocator.suspend(run, "Its time slice is over")
    for run in resumed:
        allocator.resume(run)
    for terms, found in newcomers:
        if not allocator.is_limited_on(terms, found):
            allocator.start(terms, found)


def _resuming_order(run: Run) -> tuple[float, ...]:
    """Among equals the oldest job goes first, or where jobs take turns, the one whose turn was longest ago."""
    terms = terms_of(run.job)
    return -terms.partition.tier, -terms.qos.priority, run.resumed if terms.partition.depth > 1 else run.started


def _take_cpus(allocator: Allocator, run: Run, room: Room) -> bool:
    if has_them := allocator.has_cpus_for(run, room):
        room.free.take(allocator.ledger.holding(run).cpus)
    return has_them
