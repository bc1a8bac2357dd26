"""One turn of a batch engine: the room that is left, and the proposal that is growing."""

from typing import TYPE_CHECKING

import numpy as np

from apiserver.model.core import volumes
from apiserver.model.core.pod import SUSPENDED, Pod
from apiserver.model.values.duration import format_duration
from schedulers.cell import Rows
from schedulers.concurrency.steering import spans_pods
from schedulers.engines.batch import writes
from schedulers.engines.batch.jobs import Job, Part, Run, Span
from schedulers.engines.batch.limits import Limits
from schedulers.engines.batch.room import Claim, Plan, Room, claims_of, cpu_of, reserved_beyond_requests
from schedulers.engines.kube.reports import UNSCHEDULABLE
from schedulers.proposal import Place, Proposal
from schedulers.view import View

if TYPE_CHECKING:
    from schedulers.engines.batch.engine import BatchEngine

CANCEL, REQUEUE, SUSPEND, EVICT = "CANCEL", "REQUEUE", "SUSPEND", "EVICT"

_BEST_SCORE = 100


class Session:
    def __init__(self, engine: "BatchEngine", view: View) -> None:
        self._engine, self._book, self._clock = engine, engine.book, engine.clock
        self.view, self.now = view, view.time
        self.proposal = Proposal(view)
        self.limits = Limits(engine.counted_runs, engine.caps_of)
        self.started: dict[Run, None] = {}
        self.attempted: dict[Job, None] = {}
        self.reasons: dict[Job, tuple[str, bool]] = {}  # each with whether it is routine
        self._over_quota: dict[Job, str] = {}
        self.room = self.fresh_room()

    def fresh_room(self) -> Room:
        """Suspensions and resumptions count from when they were sent: no later write can overtake them."""
        room, cell = Room.free_in(self.view), self.view.cell
        for uid, run in self._book.switching.items():
            if (pod := cell.pods.get(uid)) and (SUSPENDED in pod.annotations) != run.suspended:
                room.free("cpu")[run.rows[uid]] += pod.shape.requests.get("cpu", 0) * (1 if run.suspended else -1)
        for run in self._engine.counted_runs() if self._engine.reserves_memory else ():
            room.take(reserved_beyond_requests(run))
        for resource in cell.resources():  # read now, as the cell changes with each placement
            room.free(resource)
        return room

    def has_rules(self, pod: Pod) -> bool:
        """Whether more than room decides where it fits."""
        if self._has_claims(pod) and self._engine.volumes.constrain(pod):
            return True
        return bool(spans_pods(pod) or pod.shape.ports or any(self.view.cell.census.repelling(pod)))

    def any_has_rules(self, parts: list[Part]) -> bool:
        """Pods that ask the same may still have claims of their own."""
        sees_claims = self._engine.sees_claims
        return any(self.has_rules(pod) for _, pods in parts for pod in (pods if sees_claims else pods[:1]))

    def find(self, job: Job, order: Rows | None = None, parts: list[Part] | None = None) -> Plan | None:
        """Nodes for all the job's waiting pods, or for just `parts`."""
        parts = parts or job.parts
        if not self.room.may_fit(job, parts):
            return None
        order = self._engine.ranked(job, order)
        if (self.view.picker and not isinstance(job.pool, Span)) or self.any_has_rules(parts):
            return self._find_singly(job, parts, order)
        return self.room.fit(parts, job.pool, order)

    def start(self, job: Job, plan: Plan, parts: list[Part] | None = None) -> Run:
        placed = [
            each
            for (_, pods), (_, rows) in zip(parts or job.parts, plan, strict=True)
            for each in zip(pods, rows.tolist(), strict=True)
        ]
        self.room.take(plan)
        self.proposal.groups.append([self._hold(pod, row) for pod, row in placed])
        self.proposal.tasks += len(placed)
        run = self._book.start(job, placed, self.now)
        self.started[run] = self.attempted[job] = None
        self.limits.charge(run)
        self.room.take(reserved_beyond_requests(run))
        return run

    def explain(self, job: Job, reason: str, routine: bool = False) -> None:
        self.reasons[job] = reason, routine

    def hold_back(self, job: Job, reason: str, routine: bool = False) -> None:
        """It waits for a limit that more nodes would not raise."""
        self._over_quota[job] = reason
        self.explain(job, reason, routine)

    def suspend(self, run: Run, why: str) -> None:
        self._switch(run, True, "Suspended", why)
        self.room.give(cpu_of(claims_of(run)))

    def resume(self, run: Run) -> None:
        self._switch(run, False, "Resumed", "Its CPUs are free again")
        self.room.take(cpu_of(claims_of(run)))

    def resume_or_keep(self, run: Run) -> None:
        """Either way, its CPUs go to no job that comes after it."""
        if run.leaving:
            return
        if self.room.has(cpus := cpu_of(claims_of(run))):
            self.resume(run)
        else:
            self.room.take(cpus)

    def time_out(self, run: Run) -> None:
        run.leaving = True
        message = f"Job {run.job.key} is killed at its time limit of {format_duration(run.job.limit)}"
        self.proposal.writes += [writes.event(run, "Warning", "TimeLimit", message, self._clock), *writes.timeout(run)]

    def evict(self, run: Run, preemptor: Job, mode: str) -> None:
        run.leaving = True
        first = writes.cancellation(run) if mode == CANCEL else writes.requeue(run) if mode == REQUEUE else []
        if mode == REQUEUE:
            self._book.expect_back(run.job)
        deletes = not (mode == REQUEUE and first)  # else its Job does
        nodes = [self.view.cell.rows[row].name for row in run.rows.values()]
        self.proposal.writes += writes.eviction(run, preemptor, first, deletes, nodes, self._clock)

    def close(self) -> Proposal:
        replica = self._engine.host.replica
        raced = replica.of > 1 and not replica.scheduler.sharded
        for job, (reason, routine) in self.reasons.items():
            if job.waiting and reason != job.reason:
                job.reason = reason
                code = writes.SCHEDULING_SKIPPED if self._over_quota.get(job) == reason else UNSCHEDULABLE
                self.proposal.writes += writes.waiting(job, code, reason, routine, raced, self._clock)
        self.proposal.jobs = [job.key for job in self.attempted]
        return self.proposal

    def _has_claims(self, pod: Pod) -> bool:
        return self._engine.sees_claims and bool(volumes.claims_of(pod))

    def _hold(self, pod: Pod, row: int) -> Place:
        place = self.proposal.hold(pod, row)
        if self._engine.sees_claims:
            self._engine.volumes.reserve(place)
        return place

    def _switch(self, run: Run, suspended: bool, reason: str, message: str) -> None:
        self._book.set_suspended(run, suspended, self.now)
        self.proposal.writes += [*writes.suspension(run), writes.event(run, "Normal", reason, message, self._clock)]

    def _find_singly(self, job: Job, parts: list[Part], order: Rows | None) -> Plan | None:
        room, held = self.room.copy(), []
        nodes = np.arange(len(self.view.cell.rows)) if order is None else order
        chosen: list[list[int]] = [[] for _ in parts]
        for pod, ask, rows in ((p, ask, rows) for (ask, pods), rows in zip(parts, chosen, strict=True) for p in pods):
            open_ = nodes[room.slots(ask, job.pool)[0][nodes] > 0]
            if self.has_rules(pod):
                open_ = open_[np.isin(open_, self._engine.judge.feasible(pod, self.view))]
            if self._has_claims(pod):
                open_ = open_[np.isin(open_, self._engine.volumes.feasible(pod))]
            if not len(open_):
                break
            rows.append(self._pick(pod, open_))
            room.take([Claim(ask.requests, np.array(rows[-1:]))])
            held.append(self._hold(pod, rows[-1]))
        for place in held:
            self.proposal.release(place)
        if len(held) < sum(len(pods) for _, pods in parts):
            return None
        return [Claim(ask.requests, np.array(rows, np.intp)) for (ask, _), rows in zip(parts, chosen, strict=True)]

    def _pick(self, pod: Pod, rows: Rows) -> int:
        if self.view.picker is None:
            return int(rows[0])
        return self.view.picker.pick(pod, rows, np.linspace(_BEST_SCORE, 0, len(rows)).astype(np.int64))
