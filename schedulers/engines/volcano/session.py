"""One session: the state that the actions read, and the steps that they take and may undo."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from apiserver.model.core.pod import Pod, held
from apiserver.model.values.quantity import add_resources
from schedulers.engines.kube.claims import Claims
from schedulers.engines.kube.framework.status import AttemptError
from schedulers.engines.kube.state.catalog import Catalog
from schedulers.engines.volcano import jobs
from schedulers.engines.volcano.api import Snapshot
from schedulers.engines.volcano.cache import SchedulerCache
from schedulers.engines.volcano.config import Configuration
from schedulers.engines.volcano.jobs import Job, State, Task
from schedulers.engines.volcano.nodes import Frameworks, NodeFinder
from schedulers.engines.volcano.tiers import Tiers
from schedulers.node_info import NodeInfo
from schedulers.proposal import Place, Proposal


class Step(NamedTuple):
    """One placement or eviction, with what is needed to undo it."""

    task: Task
    before: State
    cause: str = ""  # for an eviction, the name of the action; empty for a placement
    nominates: bool = False  # for a placement, whether tasks were evicted for it


class Session:
    """One run of the actions. Nothing interrupts a session, so the cache and the cell serve as its snapshot."""

    def __init__(
        self,
        cache: SchedulerCache,
        config: Configuration,
        tiers: Tiers,
        frameworks: Frameworks,
        proposal: Proposal,
        evicted: Iterable[Pod],
        claims: Claims,
        log: Callable[..., None],
    ):
        self.config, self._claims, self._log = config, claims, log
        self.cache, self.tiers, self.cell = cache, tiers, proposal.view.cell
        self.nodes, self._proposal = NodeFinder(frameworks, proposal.view, evicted), proposal
        self.jobs: list[Job] = []  # the jobs that the actions may work on
        self.steps: list[Step] = []
        self.attempted: dict[str, None] = {}  # the attempted pods' jobs, under the names that the result uses
        self._was_ready: dict[Job, bool] = {}
        self._committed: set[Job] = set()

    def open(self, now: float, wake_at: Callable[[float], None], catalog: Catalog) -> None:
        cell, nodes = self.cell, self.cell.per_node("present", lambda _: True)
        resources = cell.resources()
        total = {name: int(cell.allocatable(name).sum()) for name in resources}
        used = {name: int(cell.requested(name)[nodes].sum()) for name in resources}
        waiting = [job for job in self.cache.open_jobs.values() if job.queue.raw]
        queues = [queue for queue in self.cache.queues.values() if queue.raw]
        for queue in queues:
            queue.settle()
        self.tiers.open(Snapshot(total, used, queues, waiting, now, wake_at, catalog))
        for job in self.cache.open_jobs.values():
            job.why, job.would_fit = "", {}
        self.jobs = [job for job in waiting if job.is_own]

    def enqueue(self, job: Job) -> None:
        job.enter("Inqueue")
        self._log("enqueued %s in queue %s", job.key, job.queue.name)

    def candidates(self) -> list[Job]:
        """Return the enqueued, valid jobs that have tasks to place."""
        return [job for job in self.jobs if job.pending and job.phase != "Pending" and not self.tiers.why_invalid(job)]

    def tasks_of(self, job: Job, best_effort: bool | None = None) -> list[Task]:
        """Return the job's pending tasks without scheduling gates, in reverse order: `pop` gives the first."""
        tasks = [
            task
            for task in job.pending.values()
            if not task.pod.shape.gated and best_effort in (None, not task.requests)
        ]
        return sorted(tasks, key=self.tiers.task_key, reverse=True) if len(tasks) > 1 else tasks

    def attempt(self, task: Task) -> None:
        """Count an attempt to place the task, which costs think time."""
        self._claims.release_stale(task.pod)
        self._proposal.tasks += 1
        self.attempted[task.pod.job] = None

    def place_on_best(self, task: Task) -> bool:
        """Allocate or pipeline the task on its best node. Return False if no node will do."""
        self.attempt(task)
        try:
            node, why = self.nodes.best(task.pod, task.nominated)
        except AttemptError as error:
            node, why = None, str(error)
        if node is None:
            task.job.why = why
        else:
            self.place(task, node, jobs.ALLOCATED if self.nodes.fits_now(task.pod, node) else jobs.PIPELINED)
        return node is not None

    def place(self, task: Task, node: NodeInfo, state: State, nominates: bool = False) -> None:
        job = task.job
        if job not in self._was_ready:
            self._was_ready[job] = self.tiers.is_ready(job) and not (job.best_effort and job.ready < job.min_member)
        self.steps.append(Step(task, task.state, "", nominates))
        self._proposal.view.assume(task.pod, node.row)
        self._claims.reserve(Place(task.pod, node.name))
        task.move(state, node.name)
        if state is jobs.PIPELINED:
            add_resources(self.nodes.pipelined[node.name], task.pod.shape.requests)
            self.nodes.pipelined_pods.add(task.pod.uid)

    def evict(self, task: Task, cause: str) -> None:
        self.steps.append(Step(task, task.state, cause))
        add_resources(self.nodes.releasing[task.node], held(task.pod))
        self.nodes.releasing_pods.add(task.pod.uid)
        task.move(jobs.RELEASING, task.node)

    def mark(self) -> int:
        """Begin what upstream calls a Statement. Later steps stand unless `discard` is given the returned mark."""
        return len(self.steps)

    def discard(self, mark: int) -> None:
        """Undo every step since the mark."""
        while len(self.steps) > mark:
            self._undo(self.steps.pop())

    def take_back(self, task: Task) -> None:
        """Undo the task's last step, and leave the later steps of other tasks."""
        index = next(index for index in reversed(range(len(self.steps))) if self.steps[index].task is task)
        self._undo(self.steps.pop(index))

    def commit(self, job: Job) -> None:
        """Have the job's allocated tasks bound, whatever a later action does to the job."""
        self._committed.add(job)

    def close(self) -> None:
        """Propose the committed allocations, and undo all other placements. A new gang is proposed as one group."""
        waiting = {job for job in self._was_ready if job.states[jobs.PIPELINED] and self.tiers.is_pipelined(job)}
        gangs: dict[Job, list[Place]] = {}
        kept = []
        for step in self.steps:
            task, job = step.task, step.task.job
            if step.cause:
                kept.append(step)
            elif task.state is jobs.PIPELINED or job not in self._committed:
                if task.state is jobs.PIPELINED and job in waiting:
                    job.why = f"Pod {task.pod.key} can possibly be assigned to {task.node}, once resource is released"
                if step.nominates:
                    task.nominated, task.reported = task.node, ""
                self._undo(step)
            elif job in gangs:
                gangs[job].append(Place(task.pod, task.node))
            else:
                self._proposal.groups.append([Place(task.pod, task.node)])
                if not self._was_ready[job]:
                    gangs[job] = self._proposal.groups[-1]
        self.steps = kept
        self._proposal.jobs = list(self.attempted)

    def _undo(self, step: Step) -> None:
        task = step.task
        if task.state is jobs.ALLOCATED:
            task.job.would_fit[task] = task.node
        else:
            task.job.would_fit.pop(task, None)
        if step.cause:
            add_resources(self.nodes.releasing[task.node], held(task.pod), -1)
            self.nodes.releasing_pods.discard(task.pod.uid)
            task.move(step.before, task.node)
            return
        if task.state is jobs.PIPELINED:
            add_resources(self.nodes.pipelined[task.node], task.pod.shape.requests, -1)
            self.nodes.pipelined_pods.discard(task.pod.uid)
        self.cell.forget(task.pod.uid)
        task.move(step.before)
