"""Slurm's main scheduling pass, which starts jobs strictly in order within each partition."""

from collections import Counter

from schedulers.cell import Mask
from schedulers.engines.slurm.partitions import Partition
from schedulers.engines.slurm.sched.allocator import Allocator, Outcome
from schedulers.engines.slurm.sched.terms import Terms
from schedulers.engines.slurm.settings import MainPass

RESOURCES = "Resources"


def main_pass(allocator: Allocator, queue: list[Terms], config: MainPass, is_full: bool) -> bool:
    """Try jobs in order, and return whether the pass has got to all that might start.

    The first job that waits for resources closes its partition, and the partition's nodes, to the jobs behind it.
    """
    session, closed, tested, started = allocator.session, set[Partition](), Counter[Partition](), 0
    nodes: Mask | None = None
    for terms in queue:
        if not terms.job.waiting:
            continue
        partition = terms.partition
        if tested[partition] >= config.partition_depth:
            continue
        if started >= config.max_job_start or (not is_full and tested.total() > config.depth):
            return False
        tested[partition] += 1
        if partition in closed:
            continue
        outcome = allocator.attempt(terms, nodes)
        started += outcome is Outcome.STARTED
        if outcome is Outcome.BUSY:
            session.explain(terms.job, RESOURCES, routine=True)
        elif outcome is Outcome.STARTED or not config.stops_at_limit:
            continue
        if not may_reserve(terms, config, session.now):
            continue
        if partition.hosts is None:
            break
        closed.add(partition)
        others = ~partition.hosts.mask(session.free)
        nodes = others if nodes is None else nodes & others
    return True


def may_reserve(terms: Terms, config: MainPass, now: float) -> bool:
    """Return whether the job has the age and the priority to keep resources from the jobs behind it."""
    is_old = not config.min_age_reserve or now - terms.eligible >= config.min_age_reserve
    return is_old and terms.priority >= config.min_priority_reserve
