"""One container at a time goes to the queue that is furthest below its guarantee."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable
from functools import partial
from math import inf
from operator import attrgetter

import numpy as np

from apiserver.model.core.pod import Pod
from apiserver.model.input.fields import suggestion
from apiserver.model.values.quantity import Resources
from schedulers.cell import Rows
from schedulers.engine import ConfigSource, Host
from schedulers.engines.batch.engine import BatchEngine
from schedulers.engines.batch.jobs import Job, Part, Run, ask_of
from schedulers.engines.batch.room import Plan, Room
from schedulers.engines.batch.session import Session
from schedulers.engines.yarn.ledger import Ledger
from schedulers.engines.yarn.preemption import Reclaim
from schedulers.engines.yarn.queues import DEFAULT, Queue, YarnSettings
from schedulers.engines.yarn.reservations import Reservations
from schedulers.engines.yarn.settings import read_settings
from schedulers.settings import SchedulerSpec
from schedulers.view import View

NO_ROOM = "Waiting for a node with room"

_ALLOCATION, _PREEMPTION = "allocation", "preemption"


class YarnEngine(BatchEngine):
    """A job's `terms` are its leaf queue."""

    config: YarnSettings
    reads_gangs = False
    kills_at_limit = False

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        leaves = [queue for queue in self.config.root.walk() if not queue.children]
        names = Counter(leaf.name for leaf in leaves)
        self._leaves = {leaf.name: leaf for leaf in leaves if names[leaf.name] == 1}
        self._leaves |= {path: leaf for leaf in leaves for path in (leaf.path, leaf.path.partition(".")[2])}
        self._first_leaf = self._leaves.get(DEFAULT, leaves[0])
        self._masters: dict[Job, Pod] = {}  # of the applications that are active
        self._starved: dict[Job, float] = {}  # since when
        self._reservations = Reservations()
        self._is_sliced = _is_sliced(host.replica.scheduler)
        self.book.on_running = self.something_changed

    @classmethod
    def configure(cls, source: ConfigSource) -> YarnSettings:
        return read_settings(source)

    @classmethod
    def kept_per_replica(cls, scheduler: SchedulerSpec) -> list[str]:
        features = {"the queues' shares and limits": _is_sliced(scheduler), "preemption": scheduler.config.preempts}
        return [name for name, used in features.items() if used]

    def enrol(self, job: Job) -> None:
        job.queue = job.queue or job.sample.tag("yunikorn.apache.org/queue") or job.sample.labels.get("queue", "")
        job.terms = self._leaves.get(job.queue, self._first_leaf)
        if job.queue and job.queue not in self._leaves and not self.config.takes_any_queue:
            job.refusal = f"{job.queue!r} is not a leaf queue. {suggestion(job.queue, self._leaves)}"
        elif job.terms.rules.stopped:
            job.refusal = f"Queue {job.terms.path} is STOPPED"

    def counted_runs(self) -> Collection[Run]:
        return self.book.runs if self._is_sliced else super().counted_runs()

    def contests(self, session: Session, own: Iterable[Job], others: Iterable[Job]) -> bool:
        if self._is_sliced:
            return False
        ledger, users = self._current_ledger(session.view), self._active_users()
        jobs = [job for job in (*others, *own) if not job.refusal]
        asks = {job: _next_container(job).ask.requests for job in jobs}

        def is_barred(job: Job) -> bool:
            requests = asks[job]
            return bool(
                (job not in self._masters and ledger.bars_master(job, requests))
                or ledger.over_user_limit(job, requests, users[job.terms])
                or ledger.over_maximum(job, requests)
            )

        free = [job for job in asks if not is_barred(job)]
        for job in free:  # as if all had started, up to their last container
            if job in self._masters:
                ledger.charge(job, job.total)
                ledger.charge(job, asks[job], -1)
            if is_barred(job):
                return True
            ledger.charge(job, asks[job])
            if job not in self._masters:
                ledger.open(job, asks[job])
        return False

    def misfit(self, job: Job, room: Room) -> str | None:
        """Containers need not run together."""
        ledger = self._ledger(room.view, ())
        for ask, _ in job.parts:
            if not room.slots(ask, None)[1]:
                return "one of its containers is larger than any node that it may use"
            if reason := ledger.over_maximum(job, ask.requests) or ledger.over_user_limit(job, ask.requests, 1):
                return f"one of its containers alone is over a limit ({reason})"
        return None

    def react(self) -> None:
        self.make_due(_ALLOCATION)

    def schedule(self, session: Session, passes: Collection[str]) -> None:
        for job in self.book.arrivals:
            job.order = (-job.sample.shape.priority - self.bonus(job), job.submitted, job.number)
        if not self.book.pending:
            return
        ledger, lines = self._current_ledger(session.view), defaultdict[Queue, deque[Job]](deque)
        users = self._active_users()
        starved: list[Job] = []
        self._serve_reservations(session, ledger, users)
        for job in sorted(self.book.pending, key=attrgetter("order")):
            lines[job.terms].append(job)
        self._reservations.close(session.room)
        while leaf := self._neediest(self.config.root, ledger, lines):
            line = lines[leaf]
            job = min(line, key=ledger.share) if leaf.rules.fair else line[0]
            session.attempted[job] = None
            if not self._allocate(session, ledger, job, users[leaf], starved) or not job.waiting:
                line.remove(job)
        self._reservations.reopen(session.room)
        if self.config.preempts:
            self._starved = {job: since for job, since in self._starved.items() if job.waiting}
            self._reclaim(session, ledger, starved, users)

    def _active_users(self) -> Counter[Queue]:
        """How many have jobs waiting, by leaf."""
        others = self.siblings.book.arrivals if self.siblings and not self._is_sliced else ()
        jobs = (*self.book.pending, *self.book.arrivals, *others)
        return Counter(leaf for leaf, _ in {(job.terms, job.user) for job in jobs if not job.refusal})

    def _current_ledger(self, view: View) -> Ledger:
        """An application is active from its master's start until it has no container left."""
        self._masters = {job: pod for job, pod in self._masters.items() if job.runs or (job.waiting and job.succeeded)}
        for run in (runs := self.counted_runs()):
            self._masters.setdefault(run.job, next(iter(run.pods.values())))
        return self._ledger(view, runs)

    def _ledger(self, view: View, runs: Collection[Run]) -> Ledger:
        nodes, cell = view.nodes(), view.cell
        cluster: Resources = {name: int(cell.allocatable(name)[nodes].sum()) for name in cell.resources()}
        masters = {job: pod.shape.requests for job, pod in self._masters.items()} if runs else {}
        return Ledger(self.config.root, cluster, runs, masters)

    def _neediest(self, queue: Queue, ledger: Ledger, lines: dict[Queue, deque[Job]]) -> Queue | None:
        if not queue.children:
            return queue if lines.get(queue) else None
        children = sorted(queue.children.values(), key=lambda child: (-child.rules.priority, ledger.served(child)))
        return next(filter(None, (self._neediest(child, ledger, lines) for child in children)), None)

    def _allocate(self, session: Session, ledger: Ledger, job: Job, users: int, starved: list[Job]) -> bool:
        """One container."""
        is_master = job not in self._masters
        if not (is_master or job.has_run):
            return False  # only a running master asks for containers
        part, room = _next_container(job), session.room
        requests = part.ask.requests
        barred = (is_master and ledger.bars_master(job, requests)) or ledger.over_user_limit(job, requests, users)
        if reason := barred or ledger.over_maximum(job, requests):
            tell = session.hold_back if ledger.over_quota(job, requests, is_master) else session.explain
            tell(job, reason, routine=True)
            self._reservations.release(job, room)
            if not barred:
                starved.append(job)
            return False
        if not (room.slots(part.ask, None)[1] and (plan := session.find(job, _emptiest_first(room), [part]))):
            session.explain(job, NO_ROOM, routine=True)
            starved.append(job)
            if not session.has_rules(part.pods[0]):
                self._reservations.reserve(job, part.ask, room, partial(self._may_reserve, session, ledger, job, users))
            return False
        self._start(session, ledger, job, plan, part)
        self._reservations.release(job, room, keep=0 if is_master else len(job.waiting))
        return True

    def _start(self, session: Session, ledger: Ledger, job: Job, plan: Plan, part: Part) -> None:
        session.start(job, plan, [part])
        ledger.charge(job, part.ask.requests)
        if job not in self._masters:
            self._masters[job], job.has_run = part.pods[0], False
            ledger.open(job, part.ask.requests)

    def _serve_reservations(self, session: Session, ledger: Ledger, users: Counter[Queue]) -> None:
        """A reserved node goes to its application ahead of the queues' order."""
        reservations, room = self._reservations, session.room
        for job in reservations.holders():
            may_reserve = partial(self._may_reserve, session, ledger, job, users[job.terms])
            if job in self.book.pending and may_reserve(1):
                for row in reservations.usable_rows(job, _next_container(job).ask, room):
                    if not may_reserve(1):
                        break
                    part = _next_container(job)
                    if room.slots(part.ask, None)[0][row] and (plan := session.find(job, np.array([row]), [part])):
                        self._start(session, ledger, job, plan, part)
                        reservations.fulfilled(job, session.view.cell.rows[row].name)
            reservations.release(job, room, keep=len(job.waiting) if job in self.book.pending and may_reserve(1) else 0)

    def _may_reserve(self, session: Session, ledger: Ledger, job: Job, users: int, containers: int) -> bool:
        """Reserved containers count towards the limits, and borrowed ones give way when preemption falls due."""
        is_master = job not in self._masters
        if containers > min(len(job.waiting), 1 if is_master else inf) or not (is_master or job.has_run):
            return False
        requests = {name: amount * containers for name, amount in _next_container(job).ask.requests.items()}
        if (is_master and ledger.bars_master(job, requests)) or ledger.over_user_limit(job, requests, users):
            return False
        due = (since + each.terms.rules.preemption_delay for each, since in self._starved.items() if each.waiting)
        gives_way = ledger.served(job.terms)[0] >= 1 and min(due, default=inf) <= session.now + 1e-6
        return not (gives_way or ledger.over_maximum(job, requests))

    def _reclaim(self, session: Session, ledger: Ledger, starved: list[Job], users: dict[Queue, int]) -> None:
        reclaim = None
        for job in starved:
            since = self._starved.setdefault(job, session.now)
            if ledger.served(job.terms)[0] >= 1:
                del self._starved[job]
            elif (due := since + job.terms.rules.preemption_delay) > session.now + 1e-6:
                self.plan(_PREEMPTION, due)
            else:
                reclaim = reclaim or Reclaim(session, ledger, self.book.runs, self._is_master)
                is_master = job not in self._masters
                for part in map(_container, list(job.waiting.values())[: 1 if is_master else None]):
                    requests = part.ask.requests
                    barred = is_master and ledger.bars_master(job, requests)
                    if barred or ledger.over_user_limit(job, requests, users[job.terms]):
                        break
                    if not reclaim.make_room(job, part):
                        break
                    if is_master:
                        ledger.open(job, requests)

    def _is_master(self, run: Run) -> bool:
        return self._masters[run.job].uid in run.pods


def _is_sliced(scheduler: SchedulerSpec) -> bool:
    """A queue's share is then a part of the replica's slice, which other replicas' jobs take nothing from."""
    return scheduler.concurrency.model == "partitioned"


def _container(pod: Pod) -> Part:
    return Part(ask_of(pod.shape), [pod])


def _next_container(job: Job) -> Part:
    return _container(next(iter(job.waiting.values())))


def _emptiest_first(room: Room) -> Rows:
    return np.argsort(-room.free("cpu") / np.maximum(room.view.cell.allocatable("cpu"), 1), kind="stable")
