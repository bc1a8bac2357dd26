"""The lsf engine."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from math import inf
from operator import attrgetter

from apiserver.model.input.fields import suggestion
from schedulers.engine import ConfigSource, Host
from schedulers.engines.batch.engine import BatchEngine
from schedulers.engines.batch.jobs import Job, Run, Span
from schedulers.engines.batch.keys import Hosts
from schedulers.engines.batch.limits import Cap
from schedulers.engines.batch.preemption import preempt
from schedulers.engines.batch.session import Session
from schedulers.engines.lsf.fairshare import Fairshare, shares_of
from schedulers.engines.lsf.limits import LsfLimits
from schedulers.engines.lsf.requirements import Requirement, parse_requirement
from schedulers.engines.lsf.reservations import Reservations
from schedulers.engines.lsf.settings import LsfSettings, Queue, read_settings
from schedulers.settings import SchedulerSpec

RES_REQ = "schedlab/res-req"
NO_SLOTS = "Not enough job slot(s)"

_SESSION, _EXPIRY = "session", "expiry"


class LsfEngine(BatchEngine):
    """Goes through the queues by priority each JOB_SCHEDULING_INTERVAL. A job that does not fit blocks no other."""

    config: LsfSettings

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._fairshare = Fairshare(self.config)
        self._reserving: dict[Job, float] = {}  # the jobs that hold slots, and when each reservation expires
        self._preempts = _has_preemption(self.config)
        if any(queue.shares for queue in self.config.queues.values()):
            self.jobs.on_cores = lambda job, cores: self._fairshare.charge(job, cores, self.clock.now())

    @classmethod
    def configure(cls, source: ConfigSource) -> LsfSettings:
        return read_settings(source)

    @classmethod
    def kept_per_replica(cls, scheduler: SchedulerSpec) -> list[str]:
        config: LsfSettings = scheduler.config
        features = {
            "slot reservations": any(queue.reserve_for for queue in config.queues.values()),
            "fair-share usage": any(queue.shares for queue in config.queues.values()),
            "preemption": _has_preemption(config),
        }
        return [name for name, used in features.items() if used]

    @classmethod
    def hosts_named(cls, config: LsfSettings) -> list[tuple[str, Hosts | None]]:
        return [(f"HOSTS of the queue {name}", queue.requirement.hosts) for name, queue in config.queues.items()]

    def register(self, job: Job) -> None:
        job.queue = job.queue or self.config.default_queue
        queue, own = self._queue(job.queue), Requirement()
        try:
            own = parse_requirement(job.sample.tag(RES_REQ))[0]
        except ValueError as error:
            job.refusal = f"{RES_REQ}: {error}"
        if self.config.queues and job.queue not in self.config.queues:
            job.refusal = f"no such queue as {job.queue!r}. {suggestion(job.queue, self.config.queues)}"
        elif queue.run_limit < job.limit < inf:
            job.refusal = "RUNLIMIT: Cannot exceed queue's hard limit(s)"
        elif queue.requirement.memory and (own.memory or 0) > queue.requirement.memory:
            job.refusal = "rusage[mem] is more than that of its queue's RES_REQ"
        elif queue.shares and not shares_of(queue, job.user):
            job.refusal = f"user {job.user!r} has no shares in the queue {job.queue!r}"
        job.limit, wanted = min(job.limit, queue.run_limit), queue.requirement
        job.host_memory = (wanted.memory or 0) if own.memory is None else own.memory
        self.reserves_memory |= bool(job.host_memory)
        select = (*wanted.select, *own.select)
        job.terms = Requirement(select, own.order or wanted.order, wanted.hosts, memory=job.host_memory)
        job.pool = job.terms if select or wanted.hosts or job.host_memory else None
        if span := wanted.span if own.span is None else own.span:
            job.pool = Span(job.terms, span)

    def caps_of(self, job: Job) -> list[Cap]:
        return [
            Cap((index, limit.per_user and job.user, limit.per_queue and job.queue), resource, most, limit.reason)
            for index, limit in enumerate(self.config.limits)
            if job.user in (limit.users or (job.user,)) and job.queue in (limit.queues or (job.queue,))
            for resource, most in limit.bounds.items()
        ]

    def new_limits(self) -> LsfLimits:
        return LsfLimits(self.counted_runs, self.caps_of)

    def reason_to_refuse(self, job: Job) -> str | None:
        over = (cap.reason for cap in self.caps_of(job) if job.total.get(cap.resource, 0) > cap.most)
        return next((f"it alone is over a limit ({reason})" for reason in over), None)

    def react(self) -> None:
        self.plan_on_grid(_SESSION, self.config.interval)

    def schedule(self, session: Session, passes: Collection[str]) -> None:
        for job in self.jobs.arrivals:
            job.order = (-self.plugin_priority(job), job.submitted, job.number)
        if _SESSION not in passes:
            if _EXPIRY in passes:
                self.react()
            return
        by_queue, suspended = defaultdict[str, list[Job]](list), defaultdict[str, list[Run]](list)
        for job in sorted(self.jobs.pending, key=attrgetter("order")):
            by_queue[job.queue].append(job)
        for run in self.jobs.suspended:
            suspended[run.job.queue].append(run)
        reservations = Reservations(session, self.jobs)
        self._reserving = {job: until for job, until in self._reserving.items() if job.waiting}
        known = (name for name in (*self.config.queues, *by_queue, *suspended) if name in by_queue or name in suspended)
        for queue in sorted(map(self._queue, dict.fromkeys(known)), key=lambda queue: -queue.priority):
            for run in suspended[queue.name]:
                session.resume_or_keep(run)
            for job in self._in_turn(queue, by_queue[queue.name], reservations, session.now):
                self._try(session, reservations, queue, job)
        if self._reserving:
            self.plan_pass(_EXPIRY, max(session.now, min(self._reserving.values())), background=True)

    def _in_turn(self, queue: Queue, jobs: list[Job], reservations: Reservations, now: float) -> Iterable[Job]:
        """Yield a queue's jobs in dispatch order. Jobs that hold slots come first, so that they keep them."""
        holders = dict.fromkeys(job for job in jobs if job in self._reserving)
        yield from holders
        jobs = [job for job in jobs if job not in holders]
        yield from (
            self._fairshare.in_turn(queue, jobs, self.jobs.runs, reservations.slots, now) if queue.shares else jobs
        )

    def _try(self, session: Session, reservations: Reservations, queue: Queue, job: Job) -> None:
        session.attempted[job] = None
        if reason := session.limits.exceeded(job):
            self._reserving.pop(job, None)
            session.hold_back(job, reason)
            return
        session.explain(job, NO_SLOTS, routine=True)
        if session.free.may_fit(job) and (placement := session.find(job, job.terms.ranking(session.free))):
            assert isinstance(session.limits, LsfLimits)
            if reason := session.limits.exceeded_on(job, placement):
                self._reserving.pop(job, None)
                session.hold_back(job, reason)
                return
            session.start(job, placement)
        elif self._preempts and preempt(
            session, job, self.jobs.runs, self._victims_for(queue), job.terms.ranking(session.free), session.evict
        ):
            self._reserving.pop(job, None)
            return
        elif queue.backfills:
            reservations.backfill(job, job.terms.ranking(session.free))
        if not job.waiting:
            self._reserving.pop(job, None)
        elif queue.reserve_for:
            if job not in self._reserving:
                session.log("reserving slots for job %s for up to %s s", job.key, queue.reserve_for)
            if self._reserving.setdefault(job, session.now + queue.reserve_for) > session.now + 1e-6:
                reservations.collect(job)
            else:  # the job releases its slots, and sits this session out
                session.log("the slot reservation of job %s has expired", job.key)
                del self._reserving[job]
                self.plan_pass(_SESSION, session.now + (self.config.interval or 1.0), background=True)

    def _victims_for(self, queue: Queue) -> dict[Run, str]:
        """Return the runs that the queue may preempt, with their modes: lowest queue first, then youngest first."""
        found = [(self._queue(run.job.queue), run) for run in self.jobs.runs]
        found.sort(key=lambda each: (each[0].priority, -each[1].started))
        return {run: theirs.preempt_mode for theirs, run in found if _may_preempt(queue, theirs)}

    def _queue(self, name: str) -> Queue:
        return self.config.queues.get(name) or Queue(name)


def _has_preemption(config: LsfSettings) -> bool:
    return any(queue.preempts is not None or queue.yields_to is not None for queue in config.queues.values())


def _may_preempt(high: Queue, low: Queue) -> bool:
    takes = high.preempts is not None and low.name in (high.preempts or (low.name,))
    gives = low.yields_to is not None and high.name in (low.yields_to or (high.name,))
    return high.priority > low.priority and (takes or gives)
