"""The yarn engine."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable
from copy import deepcopy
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
from schedulers.engines.batch.free_resources import FreeResources, Placement
from schedulers.engines.batch.jobs import Job, Part, Run, ask_of
from schedulers.engines.batch.session import Session
from schedulers.engines.yarn.placement import create, is_unnamed, queue_name
from schedulers.engines.yarn.preemption import Reclaim
from schedulers.engines.yarn.queues import DEFAULT, ROOT, Queue, YarnSettings
from schedulers.engines.yarn.reservations import Reservations
from schedulers.engines.yarn.settings import read_settings
from schedulers.engines.yarn.usage import QueueUsage
from schedulers.settings import SchedulerSpec
from schedulers.view import View

NO_ROOM = "Waiting for a node with room"

_ALLOCATION, _PREEMPTION = "allocation", "preemption"


class YarnEngine(BatchEngine):
    """Gives one container at a time to the queue that is furthest below its guarantee.

    A job's `terms` are its leaf queue, and its first pod is its ApplicationMaster.
    """

    config: YarnSettings
    reads_gangs = False
    kills_at_limit = False

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        if self.config.placement_rules:  # the rules may add queues to the tree
            self.config = deepcopy(self.config)
        leaves = [queue for queue in self.config.root.walk() if not queue.children]
        names = Counter(leaf.name for leaf in leaves)
        self._leaves = {leaf.name: leaf for leaf in leaves if names[leaf.name] == 1}
        self._leaves |= {path: leaf for leaf in leaves for path in (leaf.path, leaf.path.partition(".")[2])}
        self._first_leaf = self._leaves.get(DEFAULT, leaves[0])
        self._masters: dict[Job, Pod] = {}  # the master of each active application
        self._starved: dict[Job, float] = {}  # the jobs that could not get a container, and since when
        self._reservations = Reservations(host.context.log)
        self._is_sliced = _is_sliced(host.replica.scheduler)
        self.jobs.on_running = self.something_changed

    @classmethod
    def configure(cls, source: ConfigSource) -> YarnSettings:
        return read_settings(source)

    @classmethod
    def kept_per_replica(cls, scheduler: SchedulerSpec) -> list[str]:
        features = {"the queues' shares and limits": _is_sliced(scheduler), "preemption": scheduler.config.preempts}
        return [name for name, used in features.items() if used]

    def register(self, job: Job) -> None:
        job.queue = job.queue or job.sample.tag("yunikorn.apache.org/queue") or job.sample.labels.get("queue", "")
        job.queue = self._placed(job)
        job.terms = self._leaves.get(job.queue, self._first_leaf)
        if job.queue and job.queue not in self._leaves and not self.config.takes_any_queue:
            job.refusal = f"{job.queue!r} is not a leaf queue. {suggestion(job.queue, self._leaves)}"
        elif job.terms.rules.stopped:
            job.refusal = f"Queue {job.terms.path} is STOPPED"

    def _placed(self, job: Job) -> str:
        """Return the queue that the first fitting rule names, or else the one that the job falls back to."""
        config = self.config
        mappings = config.mappings if config.mappings_override or is_unnamed(job) else ()
        for rule in (*config.placement_rules, *mappings):
            if (name := queue_name(rule, job)) and name not in self._leaves and rule.creates:
                self._leaves |= {name: leaf} if (leaf := create(config.root, name)) else {}
            if name in self._leaves:
                return name
        return f"{ROOT}.{DEFAULT}" if config.placement_rules else job.queue

    def counted_runs(self) -> Collection[Run]:
        return self.jobs.runs if self._is_sliced else super().counted_runs()

    def contests(self, session: Session, own: Iterable[Job], others: Iterable[Job]) -> bool:
        if self._is_sliced:
            return False
        usage, users = self._current_usage(session.view), self._active_users()
        jobs = [job for job in (*others, *own) if not job.refusal]
        asks = {job: _next_container(job).ask.requests for job in jobs}

        def is_blocked(job: Job) -> bool:
            requests = asks[job]
            return bool(
                (job not in self._masters and usage.master_blocked_by(job, requests))
                or usage.over_user_limit(job, requests, users[job.terms])
                or usage.over_maximum(job, requests)
            )

        unblocked = [job for job in asks if not is_blocked(job)]
        for job in unblocked:  # charge the jobs as if all had started, up to their last container
            if job in self._masters:
                usage.charge(job, job.total)
                usage.charge(job, asks[job], -1)
            if is_blocked(job):
                return True
            usage.charge(job, asks[job])
            if job not in self._masters:
                usage.activate(job, asks[job])
        return False

    def misfit(self, job: Job, free: FreeResources) -> str | None:
        """Return why a container could never start. Each is checked alone, as containers need not run together."""
        usage = self._usage(free.view, ())
        for ask, _ in job.parts:
            if not free.slots(ask, None)[1]:
                return "one of its containers is larger than any node that it may use"
            if reason := usage.over_maximum(job, ask.requests) or usage.over_user_limit(job, ask.requests, 1):
                return f"one of its containers alone is over a limit ({reason})"
        return None

    def react(self) -> None:
        self.make_due(_ALLOCATION)

    def schedule(self, session: Session, passes: Collection[str]) -> None:
        for job in self.jobs.arrivals:
            job.order = (-job.sample.shape.priority - self.plugin_priority(job), job.submitted, job.number)
        if not self.jobs.pending:
            return
        usage, by_queue = self._current_usage(session.view), defaultdict[Queue, deque[Job]](deque)
        users = self._active_users()
        starved: list[Job] = []
        self._serve_reservations(session, usage, users)
        for job in sorted(self.jobs.pending, key=attrgetter("order")):
            by_queue[job.terms].append(job)
        self._reservations.close(session.free)
        while leaf := self._most_underserved(self.config.root, usage, by_queue):
            waiting = by_queue[leaf]
            job = min(waiting, key=usage.share) if leaf.rules.fair else waiting[0]
            session.attempted[job] = None
            if not self._allocate(session, usage, job, users[leaf], starved) or not job.waiting:
                waiting.remove(job)
        self._reservations.reopen(session.free)
        if self.config.preempts:
            self._starved = {job: since for job, since in self._starved.items() if job.waiting}
            self._reclaim(session, usage, starved, users)

    def _active_users(self) -> Counter[Queue]:
        """Return how many users have jobs waiting in each leaf queue."""
        others = self.siblings.jobs.arrivals if self.siblings and not self._is_sliced else ()
        jobs = (*self.jobs.pending, *self.jobs.arrivals, *others)
        return Counter(leaf for leaf, _ in {(job.terms, job.user) for job in jobs if not job.refusal})

    def _current_usage(self, view: View) -> QueueUsage:
        """Return the usage now. An application is active from its master's start until it has no container left."""
        self._masters = {job: pod for job, pod in self._masters.items() if job.runs or (job.waiting and job.succeeded)}
        for run in (runs := self.counted_runs()):
            self._masters.setdefault(run.job, next(iter(run.pods.values())))
        return self._usage(view, runs)

    def _usage(self, view: View, runs: Collection[Run]) -> QueueUsage:
        nodes, cell = view.nodes(), view.cell
        cluster: Resources = {name: int(cell.allocatable(name)[nodes].sum()) for name in cell.resources()}
        masters = {job: pod.shape.requests for job, pod in self._masters.items()} if runs else {}
        return QueueUsage(self.config.root, cluster, runs, masters)

    def _most_underserved(self, queue: Queue, usage: QueueUsage, by_queue: dict[Queue, deque[Job]]) -> Queue | None:
        """Return the leaf with waiting jobs that is served next: by priority, then by usage over its guarantee."""
        if not queue.children:
            return queue if by_queue.get(queue) else None
        children = sorted(queue.children.values(), key=lambda child: (-child.rules.priority, usage.served(child)))
        return next(filter(None, (self._most_underserved(child, usage, by_queue) for child in children)), None)

    def _allocate(self, session: Session, usage: QueueUsage, job: Job, users: int, starved: list[Job]) -> bool:
        """Try to start the job's next container, and return whether it has started."""
        is_master = job not in self._masters
        if not (is_master or job.has_run):
            return False  # only a running master asks for containers
        part, free = _next_container(job), session.free
        requests = part.ask.requests
        blocked = (is_master and usage.master_blocked_by(job, requests)) or usage.over_user_limit(job, requests, users)
        if reason := blocked or usage.over_maximum(job, requests):
            tell = session.hold_back if usage.over_quota(job, requests, is_master) else session.explain
            tell(job, reason, routine=True)
            self._reservations.release(job, free)
            if not blocked:
                starved.append(job)
            return False
        if not (free.slots(part.ask, None)[1] and (placement := session.find(job, _emptiest_first(free), [part]))):
            session.explain(job, NO_ROOM, routine=True)
            starved.append(job)
            if not session.has_rules(part.pods[0]):
                self._reservations.reserve(job, part.ask, free, partial(self._may_reserve, session, usage, job, users))
            return False
        self._start(session, usage, job, placement, part)
        self._reservations.release(job, free, keep=0 if is_master else len(job.waiting))
        return True

    def _start(self, session: Session, usage: QueueUsage, job: Job, placement: Placement, part: Part) -> None:
        session.start(job, placement, [part])
        usage.charge(job, part.ask.requests)
        if job not in self._masters:
            self._masters[job], job.has_run = part.pods[0], False
            usage.activate(job, part.ask.requests)

    def _serve_reservations(self, session: Session, usage: QueueUsage, users: Counter[Queue]) -> None:
        """Start containers on the nodes that are reserved for them, ahead of the queues' order."""
        reservations, free = self._reservations, session.free
        for job in reservations.holders():
            may_reserve = partial(self._may_reserve, session, usage, job, users[job.terms])
            if job in self.jobs.pending and may_reserve(1):
                for row in reservations.usable_rows(job, _next_container(job).ask, free):
                    if not may_reserve(1):
                        break
                    part = _next_container(job)
                    if free.slots(part.ask, None)[0][row] and (placement := session.find(job, np.array([row]), [part])):
                        self._start(session, usage, job, placement, part)
                        reservations.fulfilled(job, session.view.cell.rows[row].name)
            reservations.release(job, free, keep=len(job.waiting) if job in self.jobs.pending and may_reserve(1) else 0)

    def _may_reserve(self, session: Session, usage: QueueUsage, job: Job, users: int, containers: int) -> bool:
        """Return whether the job may hold reservations for this many containers.

        Reserved containers count towards the limits, and borrowed ones give way when preemption falls due.
        """
        is_master = job not in self._masters
        if containers > min(len(job.waiting), 1 if is_master else inf) or not (is_master or job.has_run):
            return False
        requests = {name: amount * containers for name, amount in _next_container(job).ask.requests.items()}
        if (is_master and usage.master_blocked_by(job, requests)) or usage.over_user_limit(job, requests, users):
            return False
        due = (since + each.terms.rules.preemption_delay for each, since in self._starved.items() if each.waiting)
        gives_way = usage.served(job.terms)[0] >= 1 and min(due, default=inf) <= session.now + 1e-6
        return not (gives_way or usage.over_maximum(job, requests))

    def _reclaim(self, session: Session, usage: QueueUsage, starved: list[Job], users: dict[Queue, int]) -> None:
        reclaim = None
        for job in starved:
            since = self._starved.setdefault(job, session.now)
            if usage.served(job.terms)[0] >= 1:
                del self._starved[job]
            elif (due := since + job.terms.rules.preemption_delay) > session.now + 1e-6:
                self.plan_pass(_PREEMPTION, due)
            else:
                reclaim = reclaim or Reclaim(session, usage, self.jobs.runs, self._is_master)
                is_master = job not in self._masters
                for part in map(_container, list(job.waiting.values())[: 1 if is_master else None]):
                    requests = part.ask.requests
                    blocked = is_master and usage.master_blocked_by(job, requests)
                    if blocked or usage.over_user_limit(job, requests, users[job.terms]):
                        break
                    if not reclaim.make_room(job, part):
                        break
                    if is_master:
                        usage.activate(job, requests)

    def _is_master(self, run: Run) -> bool:
        return self._masters[run.job].uid in run.pods


def _is_sliced(scheduler: SchedulerSpec) -> bool:
    """Return whether each replica has its own slice of the nodes.

    A queue's share is then a part of that slice, from which other replicas' jobs take nothing.
    """
    return scheduler.concurrency.traits.sliced


def _container(pod: Pod) -> Part:
    return Part(ask_of(pod.shape), [pod])


def _next_container(job: Job) -> Part:
    return _container(next(iter(job.waiting.values())))


def _emptiest_first(free: FreeResources) -> Rows:
    return np.argsort(-free.of("cpu") / np.maximum(free.view.cell.allocatable("cpu"), 1), kind="stable")
