"""The slurm engine."""

from collections.abc import Collection
from math import ceil, inf

from apiserver.model.emulation.behaviour import behaviour_of
from schedulers.engine import ConfigSource, Host
from schedulers.engines.batch.engine import BatchEngine, described
from schedulers.engines.batch.free_resources import FreeResources
from schedulers.engines.batch.jobs import Job, Run
from schedulers.engines.batch.keys import Hosts
from schedulers.engines.batch.session import REQUEUE, SUSPEND, Session
from schedulers.engines.slurm.sched.allocator import Allocator, Means
from schedulers.engines.slurm.sched.backfill import BackfillPass
from schedulers.engines.slurm.sched.easy import easy_backfill
from schedulers.engines.slurm.sched.limits import SlurmLimits
from schedulers.engines.slurm.sched.main_pass import main_pass
from schedulers.engines.slurm.sched.oversubscription import Oversubscription
from schedulers.engines.slurm.sched.preemption import Rules
from schedulers.engines.slurm.sched.priority import Priorities
from schedulers.engines.slurm.sched.queue import Queue
from schedulers.engines.slurm.sched.slicing import resume_where_free, take_turns
from schedulers.engines.slurm.sched.submission import Submissions
from schedulers.engines.slurm.sched.terms import Terms, terms_of
from schedulers.engines.slurm.select.cpu_map import CpuMap
from schedulers.engines.slurm.select.demand import holds_its_requests
from schedulers.engines.slurm.select.holdings import Ledger, bare_column
from schedulers.engines.slurm.select.node_table import NodeTable
from schedulers.engines.slurm.select.room import Tools
from schedulers.engines.slurm.select.selector import Selector
from schedulers.engines.slurm.settings import SlurmSettings, read_settings
from schedulers.settings import SchedulerSpec

_QUICK, _FULL, _BACKFILL = "quick", "full", "backfill"
_RECALCULATION, _SLICE, _PREEMPTION, _BEGIN = "recalculation", "slice", "preemption", "begin"


class SlurmEngine(BatchEngine):
    """Runs a quick pass on each event, a full pass each sched_interval, and backfill each bf_interval."""

    config: SlurmSettings

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        config, preemption = self.config, self.config.preemption
        self._submissions = Submissions(config)
        priorities = Priorities(config, config.multifactor, self._submissions.root) if config.multifactor else None
        self._queue = Queue(config, self.jobs, priorities, self.plugin_priority)
        self._table = NodeTable(host.cell, config)
        self._ledger = Ledger(host.cell, self._node_table, lambda job: terms_of(job).demand)
        self._suspends = _suspends(config)
        has_grain = config.select.whole_sockets or any(line.cpus_per_core > 1 for line in config.nodes)
        self._ledger.is_needed = self._suspends or has_grain
        self._cpus = CpuMap(host.cell, self._ledger)
        self._oversubscription = Oversubscription(self._ledger)
        self._rules = Rules(preemption, lambda time: self.plan_pass(_PREEMPTION, time)) if preemption.type else None
        self._sliced = [each for each in config.partitions.values() if each.depth > 1 and config.time_slice]
        self._in_grace: dict[Run, tuple[float, Job]] = {}  # by victim: the end of its GraceTime, and its preemptor
        self._counts_nodes = False  # some job has had bounds on its nodes, or a choice of partitions
        if priorities:
            self.jobs.on_cores = lambda job, cores: priorities.charge(
                terms_of(job).member, cores * terms_of(job).billed_per_core, self.clock.now()
            )

    @classmethod
    def configure(cls, source: ConfigSource) -> SlurmSettings:
        return read_settings(source)

    @classmethod
    def kept_per_replica(cls, scheduler: SchedulerSpec) -> list[str]:
        config: SlurmSettings = scheduler.config
        features = {
            "backfill reservations": config.backfill,
            "fair-share usage": config.multifactor and config.multifactor.weights["Fairshare"],
            "preemption": config.preemption.type,
            "time slices": config.time_slice and any(each.depth > 1 for each in config.partitions.values()),
        }
        return [name for name, used in features.items() if used]

    @classmethod
    def hosts_named(cls, config: SlurmSettings) -> list[tuple[str, Hosts | None]]:
        partitions = [(f"Nodes of the partition {name}", each.hosts) for name, each in config.partitions.items()]
        return [*(("NodeName", line.hosts) for line in config.nodes if line.usable), *partitions]

    def register(self, job: Job) -> None:
        self._submissions.register(job)
        choices = terms_of(job).choices
        self._ledger.is_needed |= not all(holds_its_requests(terms.demand) for terms in choices)
        self._counts_nodes |= len(choices) > 1 or choices[0].demand.counts_nodes

    def new_limits(self) -> SlurmLimits:
        largest_only = self._submissions.largest_only
        return SlurmLimits(self.counted_runs, self._ledger, self._node_table(), largest_only, self.clock.now())

    def reason_to_refuse(self, job: Job) -> str | None:
        tables = [self.jobs, self.siblings.jobs] if self.siblings else [self.jobs]
        others = (each for table in tables for each in (*table.pending, *{run.job for run in table.runs}))
        return self._submissions.reason_to_refuse(job, others)

    def misfit(self, job: Job, free: FreeResources) -> str | None:
        choices = [terms for terms in terms_of(job).choices if not terms.hold]
        selector = self._selector()
        empty = free.with_source(lambda name: bare_column(free, name)) if self._ledger.is_needed else free
        unfit = [terms for terms in choices if not selector.fits(empty, job, terms.demand)]
        if not choices or len(unfit) < len(choices):
            for terms in unfit:
                terms.hold = "PartitionConfig"
            return None
        unfit[0].apply()
        pods = " and ".join(map(described, job.parts))
        return super().misfit(job, free) or f"Requested node configuration is not available for {pods}"

    def react(self) -> None:
        self.make_due(_QUICK)
        if self.config.backfill:
            self.plan_on_grid(_BACKFILL, self.config.backfill.interval)

    def schedule(self, session: Session, passes: Collection[str]) -> None:
        config, table = self.config, self.jobs
        self._end_grace_times(session)
        allocator = self._allocator(session)
        is_reordered, queue = self._queue.refresh(session), self._queue.in_order()
        for partition in self._sliced if _SLICE in passes else ():
            take_turns(allocator, partition, queue)
        if table.suspended:
            resume_where_free(allocator)
        is_complete = main_pass(allocator, queue, config.main_pass, _FULL in passes)
        if config.backfill and table.pending and _BACKFILL in passes:
            if self._backfill(allocator, queue):
                self.plan_on_grid(_BACKFILL, config.backfill.interval)
        elif config.backfill and table.pending and (is_reordered or _BEGIN in passes or _PREEMPTION in passes):
            self.plan_on_grid(_BACKFILL, config.backfill.interval)
        if table.suspended and session.started:  # a job that was suspended for one may leave room for another
            resume_where_free(allocator)
        if (not is_complete or (allocator.waits_for_minutes and table.runs)) and config.main_pass.interval < inf:
            self.plan_on_grid(_FULL, config.main_pass.interval, background=is_complete)
        self._plan_ahead(session)

    def something_changed(self) -> None:
        super().something_changed()
        if self._ledger.oversubscribed:  # a pod may now have room for its requests
            self.make_due(_QUICK)

    def _allocator(self, session: Session) -> Allocator:
        self._oversubscription.settle(session, self.jobs.runs)
        self._ledger.update(self.counted_runs())
        self._cpus.forget_ended()
        slices = bool(self.config.time_slice)
        tools = Tools(self._selector(), self._ledger, self._cpus, self.jobs.runs, self._suspends, slices)
        means = Means(self.jobs, self._node_table(), tools, self._rules, self._oversubscription, self._evict)
        return Allocator(session, means)

    def _selector(self) -> Selector:
        return Selector(self._node_table(), self._ledger.is_needed, self.ranks)

    def _node_table(self) -> NodeTable:
        if self._table.layout != self.host.cell.layout:
            self._table = NodeTable(self.host.cell, self.config)
        return self._table

    def _backfill(self, allocator: Allocator, queue: list[Terms]) -> bool:
        config = self.config.backfill
        assert config
        if config.reservations < inf and not (self._ledger.is_needed or self._counts_nodes or self._rules):
            return easy_backfill(allocator, queue, config)
        return BackfillPass(allocator, config, self.config.main_pass).run(queue)

    def _plan_ahead(self, session: Session) -> None:
        config, table = self.config, self.jobs
        if config.multifactor and len(table.pending) > 1:
            self.plan_on_grid(_RECALCULATION, config.multifactor.period, background=True)
        if self._queue.deferred:  # nothing tells slurmctld of a begin time, so its next full pass finds the job
            begins, interval = min(self._queue.deferred.values()), config.main_pass.interval
            self.plan_pass(_BEGIN, max(begins, ceil(begins / interval) * interval) if interval < inf else begins)
        waiters = [*table.pending, *(run.job for run in table.suspended)] if self._sliced else []
        if any(terms_of(job).partition.depth > 1 for job in waiters):
            # Turns keep a run going only if they bring some job nearer to its end.
            endless = not any(run.job.limit < inf or _ends(run) for run in table.runs)
            self.plan_pass(_SLICE, (session.now // config.time_slice + 1) * config.time_slice, background=endless)

    def _evict(self, session: Session, run: Run, preemptor: Job) -> None:
        assert self._rules
        if not run.leaving and (grace := self._rules.grace(run)):
            session.log("job %s gets a GraceTime of %s s before job %s preempts it", run.job.key, grace, preemptor.key)
            run.leaving, self._in_grace[run] = True, (session.now + grace, preemptor)
            self.plan_pass(_PREEMPTION, session.now + grace)
            return
        session.evict(run, preemptor, mode := self._rules.mode(run))
        if mode == REQUEUE:
            self._queue.requeue(run.job, session.now)

    def _end_grace_times(self, session: Session) -> None:
        for run, (ends, preemptor) in list(self._in_grace.items()):
            if run.pods and ends > session.now + 1e-6:
                self.plan_pass(_PREEMPTION, ends)
                continue
            del self._in_grace[run]
            if run.pods:
                self._evict(session, run, preemptor)


def _suspends(config: SlurmSettings) -> bool:
    modes = [config.preemption.mode, *(each.preempt_mode for each in config.partitions.values())]
    modes += [each.preempt_mode for each in config.qoses.values()]
    return bool(config.preemption.type) and SUSPEND in modes


def _ends(run: Run) -> bool:
    """Return whether the run's pods end by themselves."""
    return behaviour_of(run.job.sample).duration is not None
