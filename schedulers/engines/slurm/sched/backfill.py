"""Slurm's sched/backfill: a job may jump the queue on nodes that no earlier job has reserved for its time."""

from collections import Counter
from collections.abc import Hashable
from math import inf

from schedulers.engines.batch.jobs import Run
from schedulers.engines.slurm.accounting import NO_RESERVE
from schedulers.engines.slurm.partitions import Partition
from schedulers.engines.slurm.sched.allocator import Allocator, Outcome
from schedulers.engines.slurm.sched.main_pass import may_reserve
from schedulers.engines.slurm.sched.plan import YEAR, Endings, NodeMap, Nodes, as_bits, as_mask, bits_of
from schedulers.engines.slurm.sched.terms import Terms
from schedulers.engines.slurm.select.room import Room
from schedulers.engines.slurm.select.selector import Found
from schedulers.engines.slurm.settings import Backfill, MainPass


def tested(allocator: Allocator, queue: list[Terms], config: Backfill) -> list[Terms]:
    """Return the jobs that a pass considers, within the bf_max_job_… options. A job at a limit does not count."""
    limits = config.max_job_user, config.max_job_part, config.max_job_user_part, config.max_job_assoc
    is_capped = min(limits) < len(queue)
    counts: Counter[Hashable] = Counter()
    found: list[Terms] = []
    for terms in queue:
        if not terms.job.waiting or (terms.caps and allocator.is_limited(terms)):
            continue
        if is_capped:
            user, partition = ("user", terms.job.user), ("partition", terms.partition.name or terms.job.queue)
            groups = user, partition, (user, partition), terms.member
            if any(counts[group] >= most for group, most in zip(groups, limits, strict=True)):
                continue
            counts.update(groups)
        found.append(terms)
        if len(found) == config.max_job_test:
            break
    allocator.session.attempted.update((terms.job, None) for terms in found)
    return found


class BackfillPass:
    """One pass, which follows _attempt_backfill. A reservation holds whole nodes."""

    def __init__(self, allocator: Allocator, config: Backfill, main: MainPass) -> None:
        self._allocator, self._config, self._main = allocator, config, main
        self._session, self._now = allocator.session, allocator.session.now
        self._size = len(self._session.view.cell.rows)
        self._map = NodeMap(self._now, config.window, config.resolution)
        self._nodes: dict[Partition, Nodes] = {}
        self._reservations: Counter[Partition] = Counter()
        # For each set of runs that a job may preempt: the room without them, and the ends of the others.
        self._outlooks: dict[frozenset[Run], tuple[Room, Endings | None]] = {}

    def run(self, queue: list[Terms]) -> bool:
        """Return whether the pass has stopped short of a job that might start."""
        entries, started = tested(self._allocator, queue, self._config), 0
        hopeful = 0  # the next job that might start now. Reservations matter only while there is one.
        for index, terms in enumerate(entries):
            hopeful = max(hopeful, index)
            while hopeful < len(entries) and not self._might_start(entries[hopeful]):
                hopeful += 1
            if hopeful == len(entries):
                break
            if terms.job.waiting and self._plan(terms):
                self._session.log("backfilling job %s", terms.job.key)
                self._outlooks.clear()
                if (started := started + 1) >= self._config.max_job_start:
                    return True
        return bool(started) and len(entries) < len(queue)

    def _might_start(self, terms: Terms) -> bool:
        if not terms.job.waiting:
            return False
        room = self._outlook(terms)[1]
        if not room.fits(terms.job, terms.demand):
            return False
        nodes = self._map.unreserved(self._nodes_of(terms), self._now, self._now + self._length(terms))
        return room.fits(terms.job, terms.demand, as_mask(nodes, self._size))

    def _plan(self, terms: Terms) -> bool:
        """Start the job and return True, or else reserve nodes for it at the earliest time."""
        now, length, partition, reserves = self._now, self._length(terms), self._nodes_of(terms), self._reserves(terms)
        later = now
        while later < inf:
            earliest = later
            nodes = self._map.unreserved(partition, earliest, earliest + length)
            later = self._map.next_release(partition, earliest, earliest + length) if reserves else inf
            if not (nodes and (test := self._will_run(terms, nodes, later if reserves else now))):
                continue
            start, found = max(test[0], earliest), test[1]
            if start <= now:
                if (outcome := self._allocator.attempt(terms, as_mask(nodes, self._size))) is not Outcome.BUSY:
                    return outcome is Outcome.STARTED
                self._outlooks.clear()  # the job has preempted others, and its nodes are kept for it
            elif start > now + self._config.window:
                return False
            elif start > earliest and self._map.overlaps(bits_of(found.rows), start, start + length):
                later = start
                continue
            if (reserves or start <= now) and not self._allocator.is_limited_on(terms, found):
                self._reserve(terms, found, start, length)
            return False
        return False

    def _will_run(self, terms: Terms, nodes: Nodes, latest: float) -> tuple[float, Found] | None:
        """Return when and where the job could start on these nodes, or None if not by `latest`."""
        job, demand, mask = terms.job, terms.demand, as_mask(nodes, self._size)
        victims, room = self._outlook(terms)
        if room.fits(job, demand, mask):
            found = self._allocator.room.select(job, demand, mask) or room.select(job, demand, mask)
            return (self._now, found) if found else None
        if latest <= self._now or not (endings := self._endings(victims)).room_at(latest).fits(job, demand, mask):
            return None
        for time, then in endings.tests(nodes):
            if time > latest:
                break
            if found := then.select(job, demand, mask):
                return time, found
        return None

    def _reserve(self, terms: Terms, found: Found, start: float, length: float) -> None:
        if not terms.has_flag(NO_RESERVE):
            self._session.log("reserved a start at %.3f for job %s", start, terms.job.key)
            self._map.reserve(bits_of(found.rows), start, start + length)
            self._reservations[terms.partition] += 1

    def _reserves(self, terms: Terms) -> bool:
        return (
            self._reservations.total() < self._config.reservations
            and self._reservations[terms.partition] < self._config.partition_reservations
            and may_reserve(terms, self._main, self._now)
        )

    def _length(self, terms: Terms) -> float:
        """Return the time for which the job is planned. One that may be preempted at any time counts as a minute."""
        return 60.0 if terms.has_flag(NO_RESERVE) and self._allocator.preempts else min(terms.limit, YEAR)

    def _outlook(self, terms: Terms) -> tuple[frozenset[Run], Room]:
        """Return the runs that the job may preempt, and the room without them."""
        to_suspend, to_end = self._allocator.candidates(terms)
        if (victims := frozenset((*to_suspend, *to_end))) not in self._outlooks:
            room = self._allocator.room
            self._outlooks[victims] = room.without(to_end, to_suspend) if victims else room, None
        return victims, self._outlooks[victims][0]

    def _endings(self, victims: frozenset[Run]) -> Endings:
        room, endings = self._outlooks[victims]
        if endings is None:
            endings = Endings(room, (run for run in self._allocator.jobs.runs if run not in victims), self._now)
            self._outlooks[victims] = room, endings
        return endings

    def _nodes_of(self, terms: Terms) -> Nodes:
        if (partition := terms.partition) not in self._nodes:
            nodes = self._session.view.nodes()
            self._nodes[partition] = as_bits(
                nodes & partition.hosts.mask(self._session.free) if partition.hosts else nodes
            )
        return self._nodes[partition]
