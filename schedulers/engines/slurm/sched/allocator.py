"""Starts one job, or preempts for it, as slurmctld's select_nodes does. All passes go through it."""

from collections.abc import Callable
from enum import Enum, auto
from itertools import groupby
from math import ceil
from typing import NamedTuple

import numpy as np

from schedulers.cell import Mask
from schedulers.engines.batch.free_resources import Placement
from schedulers.engines.batch.job_table import JobTable
from schedulers.engines.batch.jobs import Job, Run
from schedulers.engines.batch.session import Session
from schedulers.engines.slurm.sched.limits import MINUTES, SlurmLimits
from schedulers.engines.slurm.sched.oversubscription import Oversubscription
from schedulers.engines.slurm.sched.preemption import Candidates, Rules
from schedulers.engines.slurm.sched.terms import Terms, terms_of
from schedulers.engines.slurm.select.cpu_map import overlap, union
from schedulers.engines.slurm.select.holdings import ByNode, allocate
from schedulers.engines.slurm.select.node_table import NodeTable
from schedulers.engines.slurm.select.room import Room, Tools
from schedulers.engines.slurm.select.selector import Found, placement_of
from schedulers.engines.slurm.tres import BILLING


class Outcome(Enum):
    """What has come of an attempt to start a job."""

    STARTED = auto()
    LIMITED = auto()  # a limit holds the job back, so it blocks no other
    BUSY = auto()  # the job waits for resources, or for its victims to end


class Means(NamedTuple):
    """What an allocator needs of its engine."""

    jobs: JobTable
    table: NodeTable
    tools: Tools
    rules: Rules | None  # None without preemption
    oversubscription: Oversubscription
    evict: Callable[[Session, Run, Job], None]


class Allocator:
    """Serves one session."""

    def __init__(self, session: Session, means: Means) -> None:
        assert isinstance(session.limits, SlurmLimits)
        self.session, self.jobs, self.ledger, self._means = session, means.jobs, means.tools.ledger, means
        self._limits, self.preempts = session.limits, means.rules is not None
        self._cpus = means.tools.cpus
        self._room: Room | None = None
        self.waits_for_minutes = False  # some job is held back by a limit that time alone relaxes

    @property
    def room(self) -> Room:
        """What is free now. A suspended job keeps its CPUs from all but those who may preempt it."""
        if self._room is None:
            self._room = Room(self.ledger.room(self.session.free), self._means.tools)
        return self._room

    def is_limited(self, terms: Terms) -> bool:
        """Return whether a limit holds the job back wherever it would run, and if so tell the job."""
        return bool(terms.caps) and self._holds_back(terms, self._limits.before_selection(terms))

    def is_limited_on(self, terms: Terms, found: Found | None) -> bool:
        """Return whether a limit keeps the job off these nodes, and if so tell the job."""
        if not (terms.caps or terms.own_caps):
            return False
        return self._holds_back(terms, self._limits.after_selection(terms, found and self.allocation(terms, found)))

    def candidates(self, terms: Terms) -> Candidates:
        rules, session, hosts = self._means.rules, self.session, terms.partition.hosts
        if not rules or session.any_has_rules(terms.job.parts):
            return Candidates([], [])
        nodes = hosts.mask(session.free) if hosts else None
        to_suspend, to_end = rules.candidates(terms, self.jobs.runs, nodes, session.now)
        return Candidates(to_suspend, [run for run in to_end if run not in session.started])

    def attempt(self, terms: Terms, nodes: Mask | None = None) -> Outcome:
        """Try to start the job on some of `nodes`."""
        self.session.attempted[job := terms.job] = None
        if self.is_limited(terms):
            return Outcome.LIMITED
        found, to_end = self.room.select(job, terms.demand, nodes), None
        if not found and self._means.rules:
            found, to_end = self._by_preemption(self._means.rules, terms, nodes)
        if self.is_limited_on(terms, found):
            return Outcome.LIMITED
        for victim in to_end or ():
            self._means.evict(self.session, victim, job)
        if not found or to_end is not None:
            return Outcome.BUSY
        may_run = not self._means.tools.suspends or self._suspend_for(terms, found)
        if not (run := self.start(terms, found, nodes)):
            return Outcome.BUSY
        if not may_run:
            self.suspend(run, "Jobs that it may not preempt use its nodes' CPUs")
        return Outcome.STARTED

    def start(self, terms: Terms, found: Found, nodes: Mask | None = None) -> Run | None:
        """Start the job on the nodes that were found. Return None if its pods' own rules allow no placement."""
        job, session = terms.job, self.session
        terms.apply()
        if not (placement := self._placement(terms, found, nodes)):
            return None
        if self.jobs.on_cores and not job.runs and (cores := job.total.get("cpu", 0) / 1000):
            billed = self._limits.tres(terms, self.allocation(terms, found))[BILLING]
            is_plain = not (self.ledger.is_needed or terms.partition.billing_weights)
            terms.billed_per_core = (1.0 if is_plain else billed / cores) * terms.qos.usage_factor
        if not self.ledger.is_needed:
            run = session.start(job, placement)
        else:
            run = self._means.oversubscription.start(session, job, placement)
        if found.cpus:
            self.ledger.short_of_cpus[run] = found.cpus
        if found.avoided is not None:
            self._cpus.assign(run, self._cpus.pick(self.ledger.holding(run).by_node, found.avoided))
        self._changed(run)
        return run

    def suspend(self, run: Run, why: str) -> None:
        self.session.suspend(run, why)
        self._changed(run)

    def resume(self, run: Run) -> None:
        self.session.resume(run)
        self._changed(run)

    def has_cpus_for(self, run: Run, room: Room) -> bool:
        """Return whether the run could go on in a room from which it is gone."""
        if self._by_cores(run):
            running = (each for each in self.jobs.runs if not each.suspended and each is not run)
            if overlap(union(map(self._cpus.of, running)), self._cpus.of(run)):
                return False
        return all(room.free.of("cpu")[row] >= each["cpu"] for row, each in self.ledger.holding(run).by_node.items())

    def _by_cores(self, run: Run) -> bool:
        demand = terms_of(run.job).demand
        return self._means.tools.suspends and demand.select.by_cores and demand.partition.depth == 1

    def _changed(self, run: Run) -> None:
        self._room = None
        if self.ledger.is_needed:
            self.ledger.holding(run)

    def _by_preemption(self, rules: Rules, terms: Terms, nodes: Mask | None) -> tuple[Found | None, list[Run] | None]:
        """Return the job's nodes, and the runs that must end first, or None for those if it need not wait."""
        job, demand, room = terms.job, terms.demand, self.room
        to_suspend, to_end = self.candidates(terms)
        lenders: list[Run] = []
        for _, runs in groupby(sorted(to_suspend, key=rules.rank), key=rules.rank):
            lenders += runs
            if found := (room := room.without(suspended=lenders)).select(job, demand, nodes):
                return found, None
        leaving = [run for run in self.jobs.runs if run.leaving]
        if leaving and (found := (room := room.without(leaving)).select(job, demand, nodes)):
            return found, []
        if to_end and (chosen := rules.victims(room, terms, to_end, nodes)):
            return chosen
        return None, None

    def _suspend_for(self, terms: Terms, found: Found) -> bool:
        """Suspend what the job may preempt and does not fit beside it, and return whether the job can then run.

        The runs of the highest rank, and then the oldest, go on.
        """
        rules, lenders = self._means.rules, self.candidates(terms).to_suspend
        assert rules
        wanted = self.allocation(terms, found)
        cpus = self._cpus.pick(wanted, found.avoided or {})
        room = self.room.without(suspended=[*lenders, *self.jobs.suspended])
        for row, amounts in wanted.items():
            room.free.of("cpu")[row] -= amounts["cpu"]
        is_layered = terms.demand.shares and terms.partition.depth > 1
        if not is_layered and (room.free.of("cpu")[list(wanted)] < 0).any():
            return False
        for run in sorted(lenders, key=lambda run: (-rules.rank(run), run.started)):
            if run.suspended:
                continue
            is_crowded_out = terms.demand.whole_nodes or not self.has_cpus_for(run, room)
            is_in_the_way = is_crowded_out or (self._by_cores(run) and overlap(cpus, self._cpus.of(run)))
            if is_in_the_way and not wanted.keys().isdisjoint(run.rows.values()):
                self.suspend(run, f"Preempted by job {terms.job.key}")
            else:
                room.free.take(self.ledger.holding(run).cpus)
        return True

    def _placement(self, terms: Terms, found: Found, nodes: Mask | None) -> Placement | None:
        """Return the placement, in which the pods' own rules and a model's picker may prefer other nodes."""
        job, demand, session, selector = terms.job, terms.demand, self.session, self._means.tools.selector
        is_plain = not (demand.counts_nodes or self.ledger.is_needed)
        if not ((session.view.picker and is_plain) or session.any_has_rules(job.parts)):
            return placement_of(session.free, job, found.layout)
        free = session.free.copy()
        slots = np.max([selector.slots(self.room.free, ask, demand, nodes) for ask, _ in job.parts], axis=0)
        if demand.counts_nodes:
            slots = np.minimum(slots, ceil(len(job.waiting) / len(found.rows)))
        elif len(job.parts) > 1:
            slots = (slots > 0) * len(job.waiting)
        np.minimum(free.of("pods"), slots, out=free.of("pods"))
        return session.find_singly(job, job.parts, selector.preference(job, found.layout), free)

    def allocation(self, terms: Terms, found: Found) -> ByNode:
        parts = zip(terms.job.parts, found.layout, strict=True)
        tasks = ((ask, row) for (ask, _), rows in parts for row in rows.tolist())
        return allocate(tasks, terms.demand, self._means.table, self.session.view.cell, found.cpus)

    def _holds_back(self, terms: Terms, reason: str | None) -> bool:
        if reason:
            self.session.hold_back(terms.job, reason)
            self.waits_for_minutes |= any(cap.resource.startswith(MINUTES) for cap in terms.caps)
        return bool(reason)
