"""One scheduling session of a batch engine: the resources that are still free, and the proposal so far."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Protocol

import numpy as np

from apiserver.model.core.gpus.values import Shares
from apiserver.model.core.pod import SUSPENDED, Pod, needed
from apiserver.model.values.duration import format_duration
from apiserver.model.values.quantity import GPU
from schedulers.cell import Rows
from schedulers.engine import Host
from schedulers.engines.batch import writes
from schedulers.engines.batch.free_resources import (
    Allocation,
    FreeResources,
    Placement,
    allocations_of,
    cpu_of,
    reserved_beyond_requests,
)
from schedulers.engines.batch.job_table import JobTable
from schedulers.engines.batch.jobs import Ask, Job, Part, Run, Span
from schedulers.engines.batch.limits import Limits
from schedulers.engines.kube.reports import UNSCHEDULABLE
from schedulers.jobs import has_any_claims
from schedulers.proposal import Place, Proposal
from schedulers.view import View, spans_pods

if TYPE_CHECKING:
    from schedulers.engines.kube.claims import Claims
    from schedulers.engines.kube.library import Judge

CANCEL, REQUEUE, SUSPEND, EVICT = "CANCEL", "REQUEUE", "SUSPEND", "EVICT"

_BEST_SCORE = 100


class Policy(Protocol):
    """What a session asks of its engine: the limits, the order of nodes, and the rules beyond resources."""

    reserves_memory: bool
    sees_claims: bool

    @property
    def judge(self) -> "Judge": ...

    @property
    def claims(self) -> "Claims": ...

    def counted_runs(self) -> Collection[Run]: ...

    def new_limits(self) -> Limits: ...

    def ranked(self, job: Job, order: Rows | None) -> Rows | None: ...


class Session:
    """Starts, suspends and evicts jobs against one view, and collects those decisions in a proposal."""

    def __init__(self, host: Host, jobs: JobTable, policy: Policy, view: View) -> None:
        self._replica, self._jobs, self._policy, self._clock = host.replica, jobs, policy, host.context.clock
        self.log = host.context.log
        self.view, self.now = view, view.time
        self.proposal = Proposal(view)
        self.limits = policy.new_limits()
        self.started: dict[Run, None] = {}
        self.attempted: dict[Job, None] = {}
        self.reasons: dict[Job, tuple[str, bool]] = {}  # each job's pending reason, and whether it is routine
        self._over_quota: dict[Job, str] = {}
        self.free = self.fresh_resources()

    def fresh_resources(self) -> FreeResources:
        """Return what is free in the view.

        Suspensions and resumptions count from when they were sent, as no later write can overtake them.
        """
        free, cell = FreeResources.in_view(self.view), self.view.cell
        for uid, run in self._jobs.switching.items():
            if (pod := cell.pods.get(uid)) and (SUSPENDED in pod.annotations) != run.suspended:
                free.of("cpu")[run.rows[uid]] += needed(pod).get("cpu", 0) * (1 if run.suspended else -1)
        for run in self._policy.counted_runs() if self._policy.reserves_memory else ():
            free.take(reserved_beyond_requests(run))
        for resource in cell.resources():  # read now, as the cell changes with each placement
            free.of(resource)
            if resource == GPU:
                free.gpus()
        return free

    def has_rules(self, pod: Pod) -> bool:
        """Return whether more than resources decides where the pod fits: affinity, spread, ports or claims."""
        if self._has_claims(pod) and self._policy.claims.constrain(pod):
            return True
        return bool(spans_pods(pod) or pod.shape.ports or any(self.view.cell.topology_index.repelling(pod)))

    def any_has_rules(self, parts: list[Part]) -> bool:
        """Return whether any pod has such rules. Pods that ask the same may still have different claims."""
        sees_claims = self._policy.sees_claims
        return any(self.has_rules(pod) for _, pods in parts for pod in (pods if sees_claims else pods[:1]))

    def find(self, job: Job, order: Rows | None = None, parts: list[Part] | None = None) -> Placement | None:
        """Find nodes for all the job's waiting pods, or for just `parts`. Return None if they do not fit."""
        parts = parts or job.parts
        if not self.free.may_fit(job, parts):
            return None
        order = self._policy.ranked(job, order)
        if (self.view.picker and not isinstance(job.pool, Span)) or self.any_has_rules(parts):
            return self.find_singly(job, parts, order, self.free)
        return self.free.fit(parts, job.pool, order)

    def start(self, job: Job, placement: Placement, parts: list[Part] | None = None) -> Run:
        placed = [
            each
            for (_, pods), (_, rows, _) in zip(parts or job.parts, placement, strict=True)
            for each in zip(pods, rows.tolist(), strict=True)
        ]
        self.free.take(placement)
        gpus = {
            pod.uid: shares
            for (_, pods), allocation in zip(parts or job.parts, placement, strict=True)
            for pod, shares in zip(pods, allocation.gpus, strict=False)
        }
        self.proposal.groups.append([self._hold(pod, row, gpus.get(pod.uid)) for pod, row in placed])
        self.proposal.tasks += len(placed)
        run = self._jobs.start(job, placed, self.now)
        run.gpus |= gpus
        self.started[run] = self.attempted[job] = None
        self.limits.charge(run)
        self.free.take(reserved_beyond_requests(run))
        return run

    def explain(self, job: Job, reason: str, routine: bool = False) -> None:
        """Set the job's pending reason, which is written to its pods when the session closes."""
        self.reasons[job] = reason, routine

    def hold_back(self, job: Job, reason: str, routine: bool = False) -> None:
        """Explain that the job waits for a limit that more nodes would not raise."""
        self._over_quota[job] = reason
        self.explain(job, reason, routine)

    def suspend(self, run: Run, why: str) -> None:
        self._switch(run, True, "Suspended", why)
        self._give_cpus(run, 1)

    def resume(self, run: Run) -> None:
        self._switch(run, False, "Resumed", "Its CPUs are free again")
        self._give_cpus(run, -1)

    def resume_or_keep(self, run: Run) -> None:
        """Resume the run if its CPUs are free. Either way, no job that is tried later gets those CPUs."""
        if run.leaving:
            return
        if self.free.has(cpus := cpu_of(allocations_of(run))):
            self.resume(run)
        else:
            self.free.take(cpus)

    def time_out(self, run: Run) -> None:
        run.leaving = True
        message = f"Job {run.job.key} is killed at its time limit of {format_duration(run.job.limit)}"
        self.log("killing job %s at its time limit", run.job.key)
        self.proposal.writes += [writes.event(run, "Warning", "TimeLimit", message, self._clock), *writes.timeout(run)]

    def evict(self, run: Run, preemptor: Job, mode: str) -> None:
        run.leaving = True
        self.log("preempting job %s for job %s, by %s", run.job.key, preemptor.key, mode)
        first = writes.cancellation(run) if mode == CANCEL else writes.requeue(run) if mode == REQUEUE else []
        if mode == REQUEUE:
            self._jobs.requeue(run.job)
        deletes = not (mode == REQUEUE and first)  # otherwise the suspended Job deletes the pods
        nodes = [self.view.cell.rows[row].name for row in run.rows.values()]
        self.proposal.writes += writes.eviction(run, preemptor, first, deletes, nodes, self._clock)

    def close(self) -> Proposal:
        """Add the pending reasons that have changed, and return the proposal."""
        raced = self._replica.of > 1 and not self._replica.scheduler.sharded
        for job, (reason, routine) in self.reasons.items():
            if job.waiting and reason != job.reason:
                job.reason = reason
                code = writes.SCHEDULING_SKIPPED if self._over_quota.get(job) == reason else UNSCHEDULABLE
                self.proposal.writes += writes.waiting(job, code, reason, routine, raced, self._clock)
        self.proposal.jobs = [job.key for job in self.attempted]
        return self.proposal

    def _give_cpus(self, run: Run, times: int) -> None:
        for uid, pod in run.pods.items():
            self.free.take([Allocation({"cpu": needed(pod).get("cpu", 0)}, np.array([run.rows[uid]]))], -times)

    def _has_claims(self, pod: Pod) -> bool:
        return self._policy.sees_claims and has_any_claims(pod)

    def _hold(self, pod: Pod, row: int, gpus: Shares | None) -> Place:
        place = self.proposal.hold(pod, row, gpus)
        if self._policy.sees_claims:
            self._policy.claims.reserve(place)
        return place

    def _switch(self, run: Run, suspended: bool, reason: str, message: str) -> None:
        self.log("%s job %s: %s", "suspending" if suspended else "resuming", run.job.key, message)
        self._jobs.set_suspended(run, suspended, self.now)
        self.proposal.writes += [*writes.suspension(run), writes.event(run, "Normal", reason, message, self._clock)]

    def find_singly(self, job: Job, parts: list[Part], order: Rows | None, free: FreeResources) -> Placement | None:
        """Find nodes pod by pod, for pods with rules beyond resources, or when the view has a node picker."""
        free, held = free.copy(), []
        nodes = np.arange(len(self.view.cell.rows)) if order is None else order
        gpus: dict[Ask, list[Shares]] = {}
        chosen: list[list[int]] = [[] for _ in parts]
        for pod, ask, rows in ((p, ask, rows) for (ask, pods), rows in zip(parts, chosen, strict=True) for p in pods):
            open_ = nodes[free.slots(ask, job.pool)[0][nodes] > 0]
            if self.has_rules(pod):
                open_ = open_[np.isin(open_, self._policy.judge.feasible(pod, self.view))]
            if self._has_claims(pod):
                open_ = open_[np.isin(open_, self._policy.claims.feasible(pod))]
            if not len(open_):
                break
            rows.append(self._pick(pod, open_))
            free.take([one := free.allocation(ask, np.array(rows[-1:]))])
            gpus.setdefault(ask, []).extend(one.gpus)
            held.append(self._hold(pod, rows[-1], one.gpus[0] if one.gpus else None))
        for place in held:
            self.proposal.release(place)
        if len(held) < sum(len(pods) for _, pods in parts):
            return None
        return [
            Allocation(ask.requests, np.array(rows, np.intp), gpus[ask])
            for (ask, _), rows in zip(parts, chosen, strict=True)
        ]

    def _pick(self, pod: Pod, rows: Rows) -> int:
        if self.view.picker is None:
            return int(rows[0])
        return self.view.picker.pick(pod, rows, np.linspace(_BEST_SCORE, 0, len(rows)).astype(np.int64))
