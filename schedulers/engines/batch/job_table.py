"""Tracks which jobs wait and which run, from the pod watch and from the engine's own decisions."""

from collections.abc import Callable
from contextlib import suppress
from itertools import count
from math import inf
from typing import Protocol

from cachetools import FIFOCache

from apiserver.client.clocks.clock import Clock
from apiserver.model.core.pod import SUSPENDED, TIME_LIMIT, USER, Pod
from apiserver.model.objects import EMPTY, parse_timestamp
from apiserver.model.values.duration import parse_duration
from schedulers.cell import Cell
from schedulers.engine import is_waiting
from schedulers.engines.batch.jobs import QUEUE, Job, Run, ask_of

SUSPENDED_FOR = "schedlab/suspended-for"  # tells a scheduler that takes over how much of the time limit is left

_STAMP_PRECISION = 2.0  # seconds: for a younger timestamp, the time of the watch event is more exact
_MAX_REQUEUED = 10_000


class Listener(Protocol):
    """What a JobTable tells its engine."""

    def register(self, job: Job) -> None:
        """Give a new job its queue, pool and limit, or its refusal."""

    def something_changed(self) -> None:
        """A job has arrived, or one of its pods has gone."""

    def run_began(self, run: Run) -> None:
        """A run has started, or has been suspended or resumed."""


class JobTable:
    """The jobs of one replica, grouped from their pods. Its dicts with None values are ordered sets."""

    def __init__(self, clock: Clock, cell: Cell, listener: Listener) -> None:
        self._clock, self._cell, self._listener = clock, cell, listener
        self._jobs: dict[str, Job] = {}
        self._numbers = count()
        self._run_of: dict[str, Run] = {}  # by the pod's UID
        # A requeued job keeps its number and submission time here, until its pods are back.
        self._requeued = FIFOCache[str, tuple[int, float]](_MAX_REQUEUED)
        self.arrivals: dict[Job, None] = {}  # jobs that have all their pods, and have yet to be admitted
        self.pending: dict[Job, None] = {}
        self.runs: dict[Run, None] = {}
        self.suspended: dict[Run, None] = {}
        self.switching: dict[str, Run] = {}  # pods whose suspension or resumption the watch has yet to show
        self.on_cores: Callable[[Job, float], None] | None = None  # told of each change in the cores that a job uses
        self.on_running: Callable[[], None] | None = None  # told of each pod that begins to run

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None and new is not None and old.job != new.job:
            self.pod_changed(old, None)
            old = None
        pod = new or old
        assert pod
        job = self._jobs.get(pod.job) or self._open(pod)
        job.members += (new is not None) - (old is not None)
        if run := self._run_of.get(pod.uid):
            self._follow(run, pod, new is None)
        elif is_waiting(new):
            self._wait(job, pod)
        else:
            if pod.uid in job.waiting:
                self._stop_waiting(job, pod.uid)
                self._listener.something_changed()
            if new is not None and pod.node and not pod.finished:
                self._adopt(job, pod)
        if new is not None and pod.phase == "Succeeded" and (old is None or not old.finished):
            job.succeeded += 1
        if job.waiting and not job.whole:
            self._check_whole(job)
        elif not job.members:
            del self._jobs[job.key]

    def start(self, job: Job, placed: list[tuple[Pod, int]], now: float) -> Run:
        """Record that the job's pods have been placed, each on the node in the given row."""
        run = self._new_run(job, now, placed[0][0])
        for pod, row in placed:
            self._stop_waiting(job, pod.uid)
            self._join(run, pod, row)
        job.reason = ""
        self._listener.run_began(run)
        return run

    def take_back(self, uid: str) -> Job | None:
        """Undo a pod's placement, which the commit has lost. Return its job if the pod waits again."""
        if (run := self._run_of.get(uid)) and not (pod := run.pods[uid]).node:
            self._leave(run, uid)
            self._wait(run.job, pod)
            return run.job
        return None

    def set_suspended(self, run: Run, suspended: bool, now: float) -> None:
        if suspended:
            run.suspended_at, self.suspended[run] = now, None
        else:
            run.suspended_for += now - (run.suspended_at or 0.0)
            run.suspended_at, run.resumed = None, now
            del self.suspended[run]
        self.switching.update(dict.fromkeys(run.pods, run))
        if self.on_cores:
            self.on_cores(run.job, run.total.get("cpu", 0) / (-1000 if suspended else 1000))
        self._listener.run_began(run)

    def requeue(self, job: Job) -> None:
        """Keep a job's place in the queue while its pods are being replaced."""
        job.whole, job.spent, self._requeued[job.key] = False, 0.0, (job.number, job.submitted)

    def _open(self, pod: Pod) -> Job:
        arrival = next(self._numbers), self._time_of(pod.raw["metadata"].get("creationTimestamp"))
        number, submitted = self._requeued.pop(pod.job, arrival)
        job = self._jobs[pod.job] = Job(pod.job, number, submitted, pod, pod.tag(USER) or pod.namespace, pod.tag(QUEUE))
        job.order = (submitted, number)
        try:
            job.limit = parse_duration(pod.tag(TIME_LIMIT) or 0) or inf
        except ValueError as error:
            job.refusal = f"{TIME_LIMIT}: {error}"
        self._listener.register(job)
        return job

    def _wait(self, job: Job, pod: Pod) -> None:
        is_new = pod.uid not in job.waiting
        job.set_waiting(pod.uid, pod)
        if is_new and job.whole:
            self._arrive(job)

    def _check_whole(self, job: Job) -> None:
        running = sum(len(run.pods) for run in job.runs if not run.leaving)
        if len(job.waiting) + running + job.succeeded >= job.sample.job_size:
            job.whole = True
            self._requeued.pop(job.key, None)
            self._arrive(job)

    def _arrive(self, job: Job) -> None:
        self.arrivals[job] = None
        self._listener.something_changed()

    def _stop_waiting(self, job: Job, uid: str) -> None:
        job.set_waiting(uid, None)
        if not job.waiting:
            self.pending.pop(job, None)
            self.arrivals.pop(job, None)

    def _follow(self, run: Run, pod: Pod, gone: bool) -> None:
        if gone or pod.finished:
            if pod.phase == "Succeeded":
                run.job.has_run = True
                if not (run.leaving or pod.terminating):
                    run.job.spent = run.spent + run.run_time(self._clock.now())
            self._leave(run, pod.uid)
            self._listener.something_changed()
            return
        before, run.pods[pod.uid] = run.pods[pod.uid], pod
        if pod.node and not before.node:  # the pod may have been bound to a fallback node
            run.rows[pod.uid] = self._row_of(pod)
        if pod.phase == "Running" and before.phase != "Running":
            if not (run.suspended or run.suspended_for):
                run.started = self._clock.now()
            run.job.has_run = True
            if self.on_running:
                self.on_running()
        if self.switching and (SUSPENDED in pod.annotations) == run.suspended:
            self.switching.pop(pod.uid, None)

    def _adopt(self, job: Job, pod: Pod) -> None:
        """Track a pod that an earlier scheduler has placed, or that was created with a nodeName."""
        started = self._time_of((pod.raw.get("status") or EMPTY).get("startTime"))
        run = next((run for run in job.runs if abs(run.started - started) <= _STAMP_PRECISION), None)
        if run is None:
            # A timestamp is rounded down to whole seconds, so a second is added: no job may be killed early.
            run = self._new_run(job, min(started + 1.0, self._clock.now()), pod)
            with suppress(ValueError):
                run.suspended_for = parse_duration(pod.annotations.get(SUSPENDED_FOR, 0))
                if SUSPENDED in pod.annotations:
                    run.suspended_at, self.suspended[run] = parse_duration(pod.annotations[SUSPENDED]), None
            self._listener.run_began(run)
        job.has_run |= pod.phase == "Running"
        self._join(run, pod, self._row_of(pod))

    def _new_run(self, job: Job, started: float, pod: Pod) -> Run:
        run = Run(job, started, ask=ask_of(pod.shape), resumed=started, spent=job.spent)
        job.runs[run] = self.runs[run] = None
        return run

    def _join(self, run: Run, pod: Pod, row: int) -> None:
        run.pods[pod.uid], run.rows[pod.uid], self._run_of[pod.uid] = pod, row, run
        if ask_of(pod.shape) is not run.ask:
            run.ask = None
        if self.on_cores and not run.suspended:
            self.on_cores(run.job, pod.shape.requests.get("cpu", 0) / 1000)

    def _leave(self, run: Run, uid: str) -> None:
        pod = run.pods.pop(uid)
        del run.rows[uid], self._run_of[uid]
        self.switching.pop(uid, None)
        if self.on_cores and not run.suspended:
            self.on_cores(run.job, pod.shape.requests.get("cpu", 0) / -1000)
        if not run.pods:
            del self.runs[run], run.job.runs[run]
            self.suspended.pop(run, None)
            if run.timer:
                run.timer.cancel()

    def _row_of(self, pod: Pod) -> int:
        if pod.node not in self._cell.by_name:  # under some models the cell hears of a pod later than the engine does
            self._cell.set_node(pod.node, None)
        return self._cell.by_name[pod.node].row

    def _time_of(self, stamp: str | None) -> float:
        age = self._clock.unix_time() - parse_timestamp(stamp) if stamp else 0.0
        return round(self._clock.now() - age, 3) if age > _STAMP_PRECISION else self._clock.now()
