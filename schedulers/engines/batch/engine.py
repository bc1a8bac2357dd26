"""The base of the batch engines: the job table, the timing of scheduling passes, admission, and time limits."""

from abc import abstractmethod
from collections.abc import Collection, Iterable
from functools import cached_property
from math import ceil, floor, inf
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from apiserver.client.clocks.clock import Timer
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.devices.objects import claim_uses
from apiserver.model.samples import Abandoned
from apiserver.model.values.quantity import format_resources
from schedulers.cell import Rows
from schedulers.engine import Engine, Host
from schedulers.engines.batch.free_resources import FreeResources
from schedulers.engines.batch.job_table import JobTable
from schedulers.engines.batch.jobs import Job, Part, Run
from schedulers.engines.batch.keys import Hosts
from schedulers.engines.batch.limits import Cap, Limits
from schedulers.engines.batch.plugins import BatchPlugin
from schedulers.engines.batch.session import Session
from schedulers.engines.batch.siblings import Siblings
from schedulers.extensions import load
from schedulers.jobs import has_any_claims
from schedulers.proposal import Place, Proposal
from schedulers.settings import SchedulerSpec
from schedulers.view import View

if TYPE_CHECKING:
    from schedulers.engines.kube.claims import Claims
    from schedulers.engines.kube.library import Judge

_ADMISSION, _TIME_LIMIT, _TURN = "admission", "time limit", "turn"
_REFUSAL_BACKOFF_SECONDS = 10.0  # the longest that kube-scheduler waits after an error


class BatchEngine(Engine):
    """An engine that schedules jobs in named passes. A subclass says when passes fall due, and what they do."""

    reads_gangs = True
    shards_itself = True  # limits hold over every replica's jobs
    kills_at_limit: ClassVar[bool] = True

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.jobs = JobTable(self.clock, host.cell, self)
        is_sharded = host.replica.of > 1 and host.replica.scheduler.sharded
        self.siblings = Siblings(host, self.jobs, self) if is_sharded else None
        self._deferred: dict[str, float] = {}  # passes that wait for this replica's turn
        self._plugins: list[BatchPlugin] = [load(reference)() for reference in self.config.plugins]
        self._rankers = [each for each in self._plugins if type(each).rank is not BatchPlugin.rank]
        self._due: dict[str, float] = {}  # the passes that are due, each with the time since when
        self._timers: dict[str, tuple[float, Timer]] = {}
        self._last_tick: dict[str, float] = {}
        self._overdue: list[Run] = []
        self._misfits: dict[Job, None] = {}  # refused jobs, which are tried again when a node changes
        self.reserves_memory = False  # some job has had a `host_memory`
        self.sees_claims = False  # some pod has had a claim on a volume or a device
        self._without_claims: dict[Job, None] = {}  # jobs that stay out of the queue until they can get their claims
        self._backing_off: set[Job] = set()  # jobs that are out of the queue as a webhook refused their binding
        self._when_empty: tuple[int, FreeResources] | None = None  # a layout of the cell, and its room if empty
        self._noticed = False  # `react` has been called since the last session

    @classmethod
    def kept_per_replica(cls, scheduler: SchedulerSpec) -> list[str]:
        """Return the configured features whose state each replica keeps for itself."""
        return []

    @classmethod
    def hosts_named(cls, config: Any) -> list[tuple[str, Hosts | None]]:
        """Return each list of hosts in the configuration, with a name for it in warnings."""
        return []

    @abstractmethod
    def register(self, job: Job) -> None:
        """Give a new job its queue, pool and limit, or its refusal."""

    @abstractmethod
    def react(self) -> None:
        """Plan the passes that should follow after a job has come or gone, or free resources have changed."""

    @abstractmethod
    def schedule(self, session: Session, passes: Collection[str]) -> None:
        """Run the passes that are due."""

    def caps_of(self, job: Job) -> list[Cap]:
        return []

    def new_limits(self) -> Limits:
        """Return the checker of limits for a new session."""
        return Limits(self.counted_runs, self.caps_of)

    def counted_runs(self) -> Collection[Run]:
        """Return the runs that count towards the limits."""
        return [*self.jobs.runs, *self.siblings.jobs.runs] if self.siblings else self.jobs.runs

    def contests(self, session: Session, own: Iterable[Job], others: Iterable[Job]) -> bool:
        """Return whether this replica's and the others' waiting jobs could break a limit, if all decided at once."""
        return session.limits.contested(own, others)

    def reason_to_refuse(self, job: Job) -> str | None:
        """Return why a job that has all its pods is refused, or None."""
        return None

    def misfit(self, job: Job, free: FreeResources) -> str | None:
        """Return why the job would not fit even if the nodes were empty, or None."""
        if free.may_fit(job) and (len(job.parts) == 1 or free.fit(job.parts, job.pool)):
            return None
        short = next((part for part in job.parts if free.slots(part.ask, job.pool)[1] < len(part.pods)), None)
        if short is None:
            return "its pods do not fit together on the nodes that it may use"
        holds = free.slots(short.ask, job.pool)[1]
        return f"it needs {described(short)}, and the nodes that it may use hold {holds:,}"

    def plan_pass(self, name: str, when: float, background: bool = False) -> None:
        """Plan the named pass for `when`, unless it is planned for earlier."""
        if planned := self._timers.get(name):
            if planned[0] <= when:
                return
            planned[1].cancel()
        self._timers[name] = when, self.clock.call_at(when, self._tick, name, background=background)

    def plan_on_grid(self, name: str, interval: float, background: bool = False) -> None:
        """Plan the named pass for the next multiple of the interval that has not had its pass."""
        if not interval:
            self.make_due(name)
        elif name not in self._due:
            step = ceil(self.clock.now() / interval)
            if name in self._last_tick:
                step = max(step, floor(self._last_tick[name] / interval + 1e-6) + 1)
            self.plan_pass(name, step * interval, background)

    def make_due(self, name: str) -> None:
        self._due.setdefault(name, self.clock.now())
        self.host.wake()

    def something_changed(self) -> None:
        if self.jobs.arrivals and _ADMISSION not in self._due:
            self.make_due(_ADMISSION)
        if not self._noticed and (self.jobs.pending or self.jobs.arrivals or self.jobs.suspended):
            self._noticed = True
            self.react()

    def run_began(self, run: Run) -> None:
        """Set the timer of the run's time limit, after the run has started, or has been suspended or resumed."""
        if run.timer:
            run.timer.cancel()
        if self.kills_at_limit and run.ends < inf:
            run.timer = self.clock.call_at(run.ends, self._check_limit, run, run.ends)

    def own_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        (self.siblings or self.jobs).pod_changed(old, new)
        if new and new.shape.may_have_claims and has_any_claims(new):
            self.sees_claims = True
            if old and not new.node and claim_uses(old) != claim_uses(new):
                self._admit_again([job for job in self._without_claims if new.uid in job.waiting])

    def placed_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if self._without_claims and old and has_any_claims(old):
            self._admit_again(self._without_claims)
        if old is not None and not self._noticed:
            self.something_changed()

    def node_changed(self, old: Node | None, new: Node | None) -> None:
        self._admit_again((*self._misfits, *self._without_claims))

    def room_freed(self) -> None:
        self.something_changed()

    def oldest_work(self) -> float | None:
        return next(iter(self._due.values()), None)

    async def decide(self, view: View) -> Proposal:
        if self.sees_claims:
            await self.claims.follow()
        passes, self._due, self._noticed = self._due, {}, False
        session = Session(self.host, self.jobs, self, view)
        overdue, self._overdue = self._overdue, []
        for run in overdue:
            if run.pods and not (run.leaving or run.suspended):
                session.time_out(run)
        if self.siblings and self._waits_for_turn(self.siblings, session, passes):
            return session.close()
        for job in list(self.jobs.arrivals):
            self._admit(job, session)
        self.schedule(session, passes)
        self.jobs.arrivals.clear()
        self._drop_idle_plans()
        return session.close()

    def learn(self, proposal: Proposal, lost: list[Place]) -> None:
        if self.sees_claims:
            self.claims.settle(proposal, lost)
        for place in lost:
            job = self.jobs.take_back(place.pod.uid)
            if job and place.pod.uid in proposal.refused and job not in self._backing_off:
                self._backing_off.add(job)
                self.clock.call_later(_REFUSAL_BACKOFF_SECONDS, self._end_backoff, job, background=True)

    def plugin_priority(self, job: Job) -> float:
        return sum(plugin.priority(job) for plugin in self._plugins)

    def ranked(self, job: Job, order: Rows | None) -> Rows | None:
        """Return the engine's order of nodes, sorted again by the plugins' ranks."""
        if (ranks := self.ranks(job)) is None:
            return order
        rows = np.arange(len(ranks)) if order is None else order
        return rows[np.argsort(-ranks[rows], kind="stable")]

    def ranks(self, job: Job) -> NDArray[np.float64] | None:
        """Return the plugins' rank of each node, or None if no plugin ranks nodes."""
        if not self._rankers:
            return None
        nodes = [info.node for info in self.host.cell.rows]
        return np.array([sum(each.rank(job, node) for each in self._rankers) if node else 0.0 for node in nodes], float)

    @cached_property
    def judge(self) -> "Judge":
        from schedulers.engines.kube.library import Judge  # slow to import, and few jobs need it

        return Judge(self.host.cell, catalog=self.claims.catalog)

    @cached_property
    def claims(self) -> "Claims":
        from schedulers.engines.kube.claims import Claims  # slow to import, and few jobs need it

        return Claims(self.host, self._claims_changed)

    def _claims_changed(self) -> None:
        queued = (job for job in self.jobs.pending if any(map(has_any_claims, job.waiting.values())))
        self._admit_again((*self._without_claims, *queued))

    def _end_backoff(self, job: Job) -> None:
        self._backing_off.remove(job)
        self._admit_again([job])

    def _admit_again(self, jobs: Iterable[Job]) -> None:
        self.jobs.arrivals.update(dict.fromkeys(job for job in jobs if job.waiting))
        self.something_changed()

    def _waits_for_turn(self, siblings: Siblings, session: Session, passes: dict[str, float]) -> bool:
        """Defer the passes to this replica's turn if a limit is contested, and return whether they were deferred.

        Replicas hear at the same instant that a job has ended, and each would hand out what the job held.
        """
        own = self.jobs.pending | self.jobs.arrivals
        if (
            _TURN not in passes
            and own
            and siblings.jobs.arrivals
            and self.contests(session, own, siblings.jobs.arrivals)
        ):
            self._deferred |= passes
            self.plan_pass(_TURN, siblings.next_turn(session.now))
            return True
        passes.update(self._deferred)
        self._deferred.clear()
        return False

    def _drop_idle_plans(self) -> None:
        """Cancel the planned passes if no job needs one, as they would only make the run last longer."""
        table = self.jobs
        if self._timers and not (table.pending or table.suspended or any(run.leaving for run in table.runs)):
            while self._timers:
                self._timers.popitem()[1][1].cancel()

    def _tick(self, name: str) -> None:
        self._last_tick[name] = self._timers.pop(name)[0]
        self.make_due(name)

    def _check_limit(self, run: Run, expected: float) -> None:
        if run.ends > expected:  # the limit counts from when the pods began to run, which was after placement
            self.run_began(run)
        else:
            self._overdue.append(run)
            self.make_due(_TIME_LIMIT)

    def _admit(self, job: Job, session: Session) -> None:
        cause = (
            job.refusal
            or self.reason_to_refuse(job)
            or next(filter(None, (p.refuse(job) for p in self._plugins)), None)
        )
        if self._when_empty is None or self._when_empty[0] != session.view.cell.layout:
            self._when_empty = session.view.cell.layout, FreeResources.when_empty(session.view)
        if not cause and not (cause := self.misfit(job, self._when_empty[1])):
            self._misfits.pop(job, None)
            if job in self._backing_off or (self.sees_claims and self._lacks_claims(job, session)):
                self.jobs.pending.pop(job, None)
                del self.jobs.arrivals[job]
            else:
                self.jobs.pending[job] = None
            return
        if job not in self._misfits:
            self.host.context.log("refused job %s: %s", job.key, cause)
            self.host.context.client.record(Abandoned(job.key))
            self._misfits = {each: None for each in (*self._misfits, job) if each.waiting}
            session.attempted[job] = None
        self.jobs.pending.pop(job, None)
        del self.jobs.arrivals[job]
        session.explain(job, f"Job {job.key} is refused: {cause}")

    def _lacks_claims(self, job: Job, session: Session) -> bool:
        """Return whether the job must wait for volumes or devices.

        Such a job blocks no other, and is not refused: its claims may yet be created or bound.
        """
        self._without_claims = {each: None for each in self._without_claims if each.waiting and each is not job}
        causes = map(self.claims.why_infeasible, filter(has_any_claims, job.waiting.values()))
        if cause := next(filter(None, causes), None):
            self._without_claims[job] = None
            session.explain(job, cause)
        return bool(cause)


def described(part: Part) -> str:
    amounts = format_resources({name: n for name, n in part.ask.requests.items() if name != "pods"})
    return f"{len(part.pods):,} pod(s) of {', '.join(map('='.join, amounts.items())) or 'no requests'}"
