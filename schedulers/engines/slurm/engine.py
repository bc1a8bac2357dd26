"""The slurm engine."""

from bisect import insort
from collections.abc import Collection
from copy import deepcopy
from math import inf
from operator import attrgetter

import numpy as np

from apiserver.model.core.node import Node
from apiserver.model.emulation.behaviour import behaviour_of
from apiserver.model.input.fields import suggestion
from schedulers.cell import Rows
from schedulers.engine import ConfigSource, Host
from schedulers.engines.batch.engine import BatchEngine
from schedulers.engines.batch.free_resources import allocations_of, cpu_of
from schedulers.engines.batch.jobs import ACCOUNT, QOS, Job, Run
from schedulers.engines.batch.keys import Hosts
from schedulers.engines.batch.limits import Cap
from schedulers.engines.batch.preemption import preempt
from schedulers.engines.batch.session import SUSPEND, Session
from schedulers.engines.slurm.accounting import WALL, Association, Member, Qos, caps_for
from schedulers.engines.slurm.backfill import backfill
from schedulers.engines.slurm.idle_settings import BY_QOS
from schedulers.engines.slurm.priority import Priorities, Terms
from schedulers.engines.slurm.settings import NORMAL_QOS, OFF, Partition, SlurmSettings, read_settings
from schedulers.engines.slurm.slicing import take_turns
from schedulers.settings import SchedulerSpec

NICE = "schedlab/nice"
RESOURCES, PRIORITY = "Resources", "Priority"

_QUICK, _FULL, _BACKFILL = "quick", "full", "backfill"
_RECALCULATION, _SLICE, _PREEMPTION = "recalculation", "slice", "preemption"
_in_order = attrgetter("order")


class SlurmEngine(BatchEngine):
    """Runs a quick pass on each event, a full pass each sched_interval, and backfill each bf_interval."""

    config: SlurmSettings

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        config = self.config
        self._root = deepcopy(config.associations)  # a copy, as unknown users and accounts are added to it
        self._accounts = {each.name: each for each in self._root.walk() if not each.rules.is_user}
        self._default_members = {each.name: each for each in reversed(list(self._root.walk())) if each.rules.is_user}
        self._whole_cluster = Partition("")
        self._sliced = [each for each in config.partitions.values() if each.depth > 1]
        self._priorities = config.multifactor and Priorities(config, config.multifactor, self._root, host.cell)
        self._queue: list[Job] = []  # the pending jobs in order, as of the last pass
        self._in_grace: dict[Run, tuple[float, Job, str]] = {}  # by victim: end of GraceTime, preemptor and mode
        if priorities := self._priorities:
            self.jobs.on_cores = lambda job, cores: priorities.charge(_terms(job).member, cores, self.clock.now())

    @classmethod
    def configure(cls, source: ConfigSource) -> SlurmSettings:
        return read_settings(source)

    @classmethod
    def kept_per_replica(cls, scheduler: SchedulerSpec) -> list[str]:
        config: SlurmSettings = scheduler.config
        features = {
            "backfill reservations": config.backfill,
            "fair-share usage": config.multifactor and config.multifactor.weights["Fairshare"],
            "preemption": config.preempt_type,
            "time slices": any(each.depth > 1 for each in config.partitions.values()),
        }
        return [name for name, used in features.items() if used]

    @classmethod
    def hosts_named(cls, config: SlurmSettings) -> list[tuple[str, Hosts | None]]:
        partitions = [(f"Nodes of the partition {name}", each.hosts) for name, each in config.partitions.items()]
        return [*(("NodeName", hosts) for hosts, _ in config.weights), *partitions]

    def register(self, job: Job) -> None:
        config, member, nice = self.config, self._member_for(job), job.sample.tag(NICE) or "0"
        job.queue = job.queue or config.default_partition
        partition = config.partitions.get(job.queue, self._whole_cluster)
        inherited = (each.rules.default_qos for each in member.upwards() if each.rules.default_qos)
        name = job.sample.tag(QOS) or next(inherited, NORMAL_QOS)
        qos = config.qoses.get(name) or Qos(name)
        if config.partitions and job.queue not in config.partitions:
            job.refusal = f"invalid partition {job.queue!r}. {suggestion(job.queue, config.partitions)}"
        elif config.qoses and name not in config.qoses:
            job.refusal = f"invalid QOS {name!r}. {suggestion(name, config.qoses)}"
        elif not (nice.removeprefix("-").isdecimal() and len(nice) < 12):
            job.refusal, nice = f"{NICE}: {nice!r} is not a whole number", "0"
        qoses = [config.qoses[partition.qos], qos] if partition.qos else [qos]
        caps = caps_for(job, qoses, member) if config.enforces_limits else []
        own = [cap for cap in caps if cap.group is None]
        if job.limit == inf:
            job.limit = min([partition.default_time, *(cap.most for cap in own if cap.resource == WALL)])
        job.pool = partition.hosts
        job.terms = Terms(
            partition, qos, member, [cap for cap in caps if cap.group], own, 0 if job.refusal else int(nice)
        )

    def caps_of(self, job: Job) -> list[Cap]:
        return _terms(job).caps

    def reason_to_refuse(self, job: Job) -> str | None:
        if not (terms := _terms(job)).qos.denies:
            return None
        too_large = (cap.reason for cap in terms.caps if job.total.get(cap.resource, 0) > cap.most)
        return _over_own_cap(job) or next(too_large, None)

    def react(self) -> None:
        self.make_due(_QUICK)
        if self.config.backfill:
            self.plan_on_grid(_BACKFILL, self.config.backfill.interval)

    def schedule(self, session: Session, passes: Collection[str]) -> None:
        config, table = self.config, self.jobs
        self._end_grace_times(session)
        reordered = self._prioritize(session)
        queue, order = self._sorted_queue(reordered), self._nodes_by_weight()
        if _SLICE in passes:
            self._take_turns(session, queue, order)
        depth = len(queue) if _FULL in passes else config.queue_depth
        if not self._main_pass(session, queue, depth, order) and config.sched_interval < inf:
            self.plan_on_grid(_FULL, config.sched_interval or 1.0)
        if config.backfill and table.pending and _BACKFILL in passes:
            if self._backfill(session, queue, order):
                self.plan_on_grid(_BACKFILL, config.backfill.interval)
        elif config.backfill and table.pending and reordered:
            self.plan_on_grid(_BACKFILL, config.backfill.interval)
        self._plan_ahead(session)

    def _plan_ahead(self, session: Session) -> None:
        config, table = self.config, self.jobs
        if config.multifactor and len(table.pending) > 1:
            self.plan_on_grid(_RECALCULATION, config.multifactor.period, background=True)
        waiters = [*table.pending, *(run.job for run in table.suspended)] if self._sliced else []
        if any(_terms(job).partition.depth > 1 for job in waiters):
            # Turns keep a run going only if they bring some job nearer to its end.
            endless = not any(run.job.limit < inf or _ends(run) for run in table.runs)
            self.plan_pass(_SLICE, (session.now // config.time_slice + 1) * config.time_slice, background=endless)

    def _prioritize(self, session: Session) -> bool:
        """Compute the priorities of new jobs, or once a period of all jobs. Return whether all were computed."""
        jobs, priorities, renewed = self.jobs.arrivals, self._priorities, False
        if priorities and (
            priorities.is_stale(session.now) or not all(priorities.knows(_terms(j).member) for j in jobs)
        ):
            priorities.recalculate(session.now)
            jobs, renewed = self.jobs.pending, True
        for job in jobs:
            terms = _terms(job)
            priority = (
                (priorities.of(job, terms, session.now) if priorities else 0) + self.plugin_priority(job) - terms.nice
            )
            job.order = (-terms.partition.tier, -priority, job.submitted, job.number)
            session.explain(job, _hold_reason(job) or job.reason or PRIORITY, routine=not _hold_reason(job))
        return renewed

    def _sorted_queue(self, reordered: bool) -> list[Job]:
        pending, arrivals = self.jobs.pending, self.jobs.arrivals
        if reordered:
            self._queue = sorted(pending, key=_in_order)
        else:
            self._queue = [job for job in self._queue if job in pending and job not in arrivals]
            for job in arrivals:
                insort(self._queue, job, key=_in_order)
        if self.config.preempt_type != BY_QOS:
            return self._queue
        return _preemptors_first(self._queue, [run.job for run in self.jobs.suspended])

    def _resuming(self) -> list[Run]:
        """Return the suspended runs, in the order in which they get their CPUs back."""
        runs = sorted(self.jobs.suspended, key=lambda run: -_terms(run.job).partition.tier)
        if self.config.preempt_type != BY_QOS:
            return runs
        jobs = _preemptors_first([run.job for run in runs], [])
        return [run for job in jobs for run in job.runs if run.suspended]

    def _goes_before(self, job: Job, suspended: Job) -> bool:
        mine, theirs = _terms(job), _terms(suspended)
        if self.config.preempt_type == BY_QOS and (mine.qos.outranks(theirs.qos) or theirs.qos.outranks(mine.qos)):
            return mine.qos.outranks(theirs.qos)
        return mine.partition.tier > theirs.partition.tier

    def _main_pass(self, session: Session, queue: list[Job], depth: int, order: Rows | None) -> bool:
        """Try up to `depth` jobs in order, and return whether the depth sufficed.

        The first job that does not fit closes its partition's nodes to the jobs behind it.
        """
        suspended = self._resuming() if self.jobs.suspended else []
        closed: list[Partition] = []
        tested = 0
        for job in queue:
            partition = _terms(job).partition
            if not job.waiting or partition in closed or _hold_reason(job):
                continue
            if (tested := tested + 1) > depth:
                break
            if suspended:
                for run in [run for run in suspended if not self._goes_before(job, run.job)]:
                    suspended.remove(run)
                    session.resume_or_keep(run)
            if self._try(session, job, order):
                continue
            if partition.hosts is None:
                break
            closed.append(partition)
            session.free.close(partition.hosts.mask(session.free))
        for run in suspended:
            session.resume_or_keep(run)
        return tested <= depth

    def _try(self, session: Session, job: Job, order: Rows | None) -> bool:
        """Start the job, or preempt for it. Return False if it is left waiting for resources."""
        session.attempted[job] = None
        if reason := session.limits.exceeded(job):
            session.hold_back(job, reason)
            return True
        if placement := session.find(job, order):
            session.start(job, placement)
        elif self.config.preempt_type:
            victims = self._victims_for(job, session.now)
            preempt(session, job, self.jobs.runs, victims, order, lambda *victim: self._evict(session, *victim))
        session.explain(job, RESOURCES, routine=True)
        return not job.waiting

    def _backfill(self, session: Session, queue: list[Job], order: Rows | None) -> bool:
        assert self.config.backfill
        if self.config.partitions or self.config.preempt_type:  # the main pass may have closed nodes
            session.free = session.fresh_resources()
            for run in self.jobs.suspended:
                session.free.take(cpu_of(allocations_of(run)))
        queue = [job for job in queue if job.waiting and not _hold_reason(job)]
        return backfill(session, self.jobs, queue, self.config.backfill, order)

    def _take_turns(self, session: Session, queue: list[Job], order: Rows | None) -> None:
        for partition in self._sliced:
            runs = [run for run in self.jobs.runs if _terms(run.job).partition is partition]
            jobs = [job for job in queue if _terms(job).partition is partition and not _hold_reason(job)]
            take_turns(session, runs, [job for job in jobs if not session.limits.exceeded(job)], partition.depth, order)

    def _victims_for(self, job: Job, now: float) -> dict[Run, str]:
        """Return the runs that the job may preempt, with their modes: the lowest rank first, then the smallest."""
        config, mine, found = self.config, _terms(job), []
        for run in self.jobs.runs:
            theirs = _terms(run.job)
            if config.preempt_type == BY_QOS:
                may, rank, mode = theirs.qos.name in mine.qos.preempts, theirs.qos.priority, theirs.qos.preempt_mode
            else:
                rank, mode = theirs.partition.tier, theirs.partition.preempt_mode
                may = rank < mine.partition.tier
            if not may or (mode := mode or config.preempt_mode) == OFF:
                continue
            if mode != SUSPEND and config.exempt_time and now < run.started + config.exempt_time:
                self.plan_pass(_PREEMPTION, run.started + config.exempt_time)
            else:
                found.append(((rank, len(run.pods), -run.started), run, mode))
        return {run: mode for _, run, mode in sorted(found, key=lambda each: each[0])}

    def _evict(self, session: Session, run: Run, preemptor: Job, mode: str) -> None:
        terms = _terms(run.job)
        if grace := terms.qos.grace if self.config.preempt_type == BY_QOS else terms.partition.grace:
            session.log("job %s gets a GraceTime of %s s before job %s preempts it", run.job.key, grace, preemptor.key)
            run.leaving, self._in_grace[run] = True, (session.now + grace, preemptor, mode)
            self.plan_pass(_PREEMPTION, session.now + grace)
        else:
            session.evict(run, preemptor, mode)

    def _end_grace_times(self, session: Session) -> None:
        for run, (ends, preemptor, mode) in list(self._in_grace.items()):
            if run.pods and ends > session.now + 1e-6:
                self.plan_pass(_PREEMPTION, ends)
                continue
            del self._in_grace[run]
            if run.pods:
                session.evict(run, preemptor, mode)

    def _nodes_by_weight(self) -> Rows | None:
        if not self.config.weights:
            return None
        return np.argsort(self.host.cell.per_node(("weight", id(self)), self._weight_of, int), kind="stable")

    def _weight_of(self, node: Node) -> int:
        return next((weight for hosts, weight in self.config.weights if hosts is None or hosts.has(node)), 1)

    def _member_for(self, job: Job) -> Member:
        name, user = job.sample.tag(ACCOUNT), f"@{job.user}"
        if not name and user in self._default_members:
            return self._default_members[user]
        if name and name not in self._accounts:
            self._accounts[name] = self._root.add(name, Association())
        account = self._accounts.get(name, self._root)
        return account.children.get(user) or account.add(user, Association(is_user=True))


def _terms(job: Job) -> Terms:
    terms: Terms = job.terms
    return terms


def _preemptors_first(queue: list[Job], ahead: list[Job]) -> list[Job]:
    """Move each job up to just before the first job that it may preempt, in the queue or `ahead` of it."""
    ordered: dict[Job, None] = {}
    seen: set[str] = set()

    def let_pass(qos: Qos) -> None:
        if qos.name not in seen:
            seen.add(qos.name)
            line_up([job for job in queue if _terms(job).qos.outranks(qos)])

    def line_up(jobs: list[Job]) -> None:
        for job in jobs:
            let_pass(_terms(job).qos)
            ordered[job] = None

    for job in ahead:
        let_pass(_terms(job).qos)
    line_up(queue)
    return list(ordered)


def _hold_reason(job: Job) -> str | None:
    """Return the reason that keeps the job pending however empty the cluster is, or None."""
    terms = _terms(job)
    if not terms.partition.up:
        return "PartitionDown"
    if job.limit > terms.partition.max_time:
        return "PartitionTimeLimit"
    return _over_own_cap(job) if terms.own_caps else None


def _over_own_cap(job: Job) -> str | None:
    wanted = {**job.total, WALL: job.limit}
    return next((cap.reason for cap in _terms(job).own_caps if wanted.get(cap.resource, 0) > cap.most), None)


def _ends(run: Run) -> bool:
    """Return whether the run's pods end by themselves."""
    return behaviour_of(run.job.sample).duration is not None
