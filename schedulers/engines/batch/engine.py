"""What the batch engines share: the book of jobs, passes that fall due, admission, and the time limit."""

from abc import abstractmethod
from collections.abc import Collection, Iterable
from functools import cached_property
from math import ceil, floor, inf
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from apiserver.client.clocks.clock import Timer
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.core.volumes import claims_of
from apiserver.model.samples import Abandoned
from apiserver.model.values.quantity import format_resources
from schedulers.cell import Rows
from schedulers.engine import Engine, Host
from schedulers.engines.batch.book import Book
from schedulers.engines.batch.jobs import Job, Part, Run
from schedulers.engines.batch.keys import Hosts
from schedulers.engines.batch.limits import Cap
from schedulers.engines.batch.plugins import BatchPlugin
from schedulers.engines.batch.room import Room
from schedulers.engines.batch.session import Session
from schedulers.engines.batch.siblings import Siblings
from schedulers.extensions import load
from schedulers.proposal import Place, Proposal
from schedulers.settings import SchedulerSpec
from schedulers.view import View

if TYPE_CHECKING:
    from schedulers.engines.kube.library import Judge
    from schedulers.engines.kube.volumes import Volumes

_ADMISSION, _TIME_LIMIT, _TURN = "admission", "time limit", "turn"
_REFUSAL_BACKOFF_SECONDS = 10.0  # the longest that kube-scheduler waits after an error


class BatchEngine(Engine):
    reads_gangs = True
    shards_itself = True  # limits hold over every replica's jobs
    kills_at_limit: ClassVar[bool] = True

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.book = Book(self.clock, host.cell, self)
        self.siblings = Siblings(self) if host.replica.of > 1 and host.replica.scheduler.sharded else None
        self._put_off: dict[str, float] = {}  # passes that wait for this replica's turn
        self._plugins: list[BatchPlugin] = [load(reference)() for reference in self.config.plugins]
        self._rankers = [each for each in self._plugins if type(each).rank is not BatchPlugin.rank]
        self._due: dict[str, float] = {}  # passes, and since when
        self._timers: dict[str, tuple[float, Timer]] = {}
        self._last_tick: dict[str, float] = {}
        self._overdue: list[Run] = []
        self._misfits: dict[Job, None] = {}  # refused, unless the nodes change
        self.reserves_memory = False  # one of its jobs has had a `host_memory`
        self.sees_claims = False  # one of its pods has had a volume claim
        self._without_volumes: dict[Job, None] = {}  # out of the queue until their volumes can be had
        self._backing_off: set[Job] = set()  # out of the queue since a webhook refused their binding
        self._at_best: tuple[int, Room] | None = None  # with the cell's layout then
        self._noticed = False  # a change has been reacted to since the last turn

    @classmethod
    def kept_per_replica(cls, scheduler: SchedulerSpec) -> list[str]:
        """What its configuration asks for that does not reach across replicas."""
        return []

    @classmethod
    def hosts_named(cls, config: Any) -> list[tuple[str, Hosts | None]]:
        """Each list of hosts in its configuration, after what to call it."""
        return []

    @abstractmethod
    def enrol(self, job: Job) -> None: ...

    @abstractmethod
    def react(self) -> None:
        """A job has come or gone, or room has changed: plan the passes that should follow."""

    @abstractmethod
    def schedule(self, session: Session, passes: Collection[str]) -> None: ...

    def caps_of(self, job: Job) -> list[Cap]:
        return []

    def counted_runs(self) -> Collection[Run]:
        """Those that count towards the limits."""
        return [*self.book.runs, *self.siblings.book.runs] if self.siblings else self.book.runs

    def contests(self, session: Session, own: Iterable[Job], others: Iterable[Job]) -> bool:
        """Whether its waiting jobs and other replicas' could break a limit, if all decided at once."""
        return session.limits.contested(own, others)

    def objection(self, job: Job) -> str | None:
        """Why a job that has all its pods is not let in."""
        return None

    def misfit(self, job: Job, room: Room) -> str | None:
        """Why the job would not fit if the nodes were empty."""
        if room.may_fit(job) and (len(job.parts) == 1 or room.fit(job.parts, job.pool)):
            return None
        short = next((part for part in job.parts if room.slots(part.ask, job.pool)[1] < len(part.pods)), None)
        if short is None:
            return "its pods do not fit together on the nodes that it may use"
        holds = room.slots(short.ask, job.pool)[1]
        return f"it needs {described(short)}, and the nodes that it may use hold {holds:,}"

    def plan(self, name: str, when: float, background: bool = False) -> None:
        """A pass of that name, unless one is planned for earlier."""
        if planned := self._timers.get(name):
            if planned[0] <= when:
                return
            planned[1].cancel()
        self._timers[name] = when, self.clock.call_at(when, self._tick, name, background=background)

    def plan_on_grid(self, name: str, interval: float, background: bool = False) -> None:
        """At the next multiple of the interval that has not had its pass."""
        if not interval:
            self.make_due(name)
        elif name not in self._due:
            step = ceil(self.clock.now() / interval)
            if name in self._last_tick:
                step = max(step, floor(self._last_tick[name] / interval + 1e-6) + 1)
            self.plan(name, step * interval, background)

    def make_due(self, name: str) -> None:
        self._due.setdefault(name, self.clock.now())
        self.host.wake()

    def something_changed(self) -> None:
        if self.book.arrivals and _ADMISSION not in self._due:
            self.make_due(_ADMISSION)
        if not self._noticed and (self.book.pending or self.book.arrivals or self.book.suspended):
            self._noticed = True
            self.react()

    def run_began(self, run: Run) -> None:
        """Or was suspended or resumed."""
        if run.timer:
            run.timer.cancel()
        if self.kills_at_limit and run.ends < inf:
            run.timer = self.clock.call_at(run.ends, self._check_limit, run, run.ends)

    def own_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new and "volumes" in new.shape.spec and claims_of(new):
            self.sees_claims = True
        (self.siblings or self.book).pod_changed(old, new)

    def placed_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if self._without_volumes and old and claims_of(old):
            self._admit_again(self._without_volumes)
        if old is not None and not self._noticed:
            self.something_changed()

    def node_changed(self, old: Node | None, new: Node | None) -> None:
        self._admit_again((*self._misfits, *self._without_volumes))

    def room_freed(self) -> None:
        self.something_changed()

    def oldest_work(self) -> float | None:
        return next(iter(self._due.values()), None)

    async def decide(self, view: View) -> Proposal:
        if self.sees_claims:
            await self.volumes.follow()
        passes, self._due, self._noticed = self._due, {}, False
        session = Session(self, view)
        overdue, self._overdue = self._overdue, []
        for run in overdue:
            if run.pods and not (run.leaving or run.suspended):
                session.time_out(run)
        if self.siblings and self._waits_for_turn(self.siblings, session, passes):
            return session.close()
        for job in list(self.book.arrivals):
            self._admit(job, session)
        self.schedule(session, passes)
        self.book.arrivals.clear()
        self._drop_idle_plans()
        return session.close()

    def learn(self, proposal: Proposal, lost: list[Place]) -> None:
        if self.sees_claims:
            self.volumes.settle(proposal, lost)
        for place in lost:
            job = self.book.take_back(place.pod.uid)
            if job and place.pod.uid in proposal.refused and job not in self._backing_off:
                self._backing_off.add(job)
                self.clock.call_later(_REFUSAL_BACKOFF_SECONDS, self._end_backoff, job, background=True)

    def bonus(self, job: Job) -> float:
        return sum(plugin.priority(job) for plugin in self._plugins)

    def ranked(self, job: Job, order: Rows | None) -> Rows | None:
        """The engine's order of nodes, after the plugins' word."""
        if not self._rankers:
            return order
        nodes = [info.node for info in self.host.cell.rows]
        ranks = np.array([sum(each.rank(job, node) for each in self._rankers) if node else 0.0 for node in nodes])
        rows = np.arange(len(nodes)) if order is None else order
        return rows[np.argsort(-ranks[rows], kind="stable")]

    @cached_property
    def judge(self) -> "Judge":
        from schedulers.engines.kube.library import Judge  # slow to import, and few jobs need it

        return Judge(self.host.cell, catalog=self.volumes.catalog)

    @cached_property
    def volumes(self) -> "Volumes":
        from schedulers.engines.kube.volumes import Volumes  # likewise

        return Volumes(self.host, self._volumes_changed)

    def _volumes_changed(self) -> None:
        queued = (job for job in self.book.pending if any(map(claims_of, job.waiting.values())))
        self._admit_again((*self._without_volumes, *queued))

    def _end_backoff(self, job: Job) -> None:
        self._backing_off.remove(job)
        self._admit_again([job])

    def _admit_again(self, jobs: Iterable[Job]) -> None:
        self.book.arrivals.update(dict.fromkeys(job for job in jobs if job.waiting))
        self.something_changed()

    def _waits_for_turn(self, siblings: Siblings, session: Session, passes: dict[str, float]) -> bool:
        """Replicas hear at the same instant that a job has ended, and each would hand out what it held."""
        own = self.book.pending | self.book.arrivals
        if (
            _TURN not in passes
            and own
            and siblings.book.arrivals
            and self.contests(session, own, siblings.book.arrivals)
        ):
            self._put_off |= passes
            self.plan(_TURN, siblings.next_turn(session.now))
            return True
        passes.update(self._put_off)
        self._put_off.clear()
        return False

    def _drop_idle_plans(self) -> None:
        """A pass with nothing to do would only make the run last longer."""
        book = self.book
        if self._timers and not (book.pending or book.suspended or any(run.leaving for run in book.runs)):
            while self._timers:
                self._timers.popitem()[1][1].cancel()

    def _tick(self, name: str) -> None:
        self._last_tick[name] = self._timers.pop(name)[0]
        self.make_due(name)

    def _check_limit(self, run: Run, expected: float) -> None:
        if run.ends > expected:  # its pods began to run after it was placed
            self.run_began(run)
        else:
            self._overdue.append(run)
            self.make_due(_TIME_LIMIT)

    def _admit(self, job: Job, session: Session) -> None:
        cause = job.refusal or self.objection(job) or next(filter(None, (p.refuse(job) for p in self._plugins)), None)
        if self._at_best is None or self._at_best[0] != session.view.cell.layout:
            self._at_best = session.view.cell.layout, Room.at_best(session.view)
        if not cause and not (cause := self.misfit(job, self._at_best[1])):
            self._misfits.pop(job, None)
            if job in self._backing_off or (self.sees_claims and self._lacks_volumes(job, session)):
                self.book.pending.pop(job, None)
                del self.book.arrivals[job]
            else:
                self.book.pending[job] = None
            return
        if job not in self._misfits:
            self.host.context.client.record(Abandoned(job.key))
            self._misfits = {each: None for each in (*self._misfits, job) if each.waiting}
            session.attempted[job] = None
        self.book.pending.pop(job, None)
        del self.book.arrivals[job]
        session.explain(job, f"Job {job.key} is refused: {cause}")

    def _lacks_volumes(self, job: Job, session: Session) -> bool:
        """Such a job blocks no other, and is not refused: its claims may yet be made or bound."""
        self._without_volumes = {each: None for each in self._without_volumes if each.waiting and each is not job}
        if cause := next(filter(None, map(self.volumes.objection, filter(claims_of, job.waiting.values()))), None):
            self._without_volumes[job] = None
            session.explain(job, cause)
        return bool(cause)


def described(part: Part) -> str:
    amounts = format_resources({name: n for name, n in part.ask.requests.items() if name != "pods"})
    return f"{len(part.pods):,} pod(s) of {', '.join(map('='.join, amounts.items())) or 'no requests'}"
