"""Tasks, jobs and queues, with the sums that sessions read."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum

from apiserver.model.apis.gangs import PodGroupSpec
from apiserver.model.core.pod import Pod
from apiserver.model.objects import Obj
from apiserver.model.values.quantity import Resources, add_resources


class State(StrEnum):
    """The state of a task, as upstream's TaskStatus."""

    PENDING = "Pending"
    PIPELINED = "Pipelined"  # placed on room that is still being released; lasts for one session
    ALLOCATED = "Allocated"  # placed, but the watch does not show the binding yet
    BOUND = "Bound"
    RUNNING = "Running"
    RELEASING = "Releasing"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


PENDING, PIPELINED, ALLOCATED, BOUND, RUNNING, RELEASING, SUCCEEDED, FAILED = State

_HOLDING = frozenset((PIPELINED, ALLOCATED, BOUND, RUNNING))
_READY = frozenset((ALLOCATED, BOUND, RUNNING, SUCCEEDED))


@dataclass(slots=True, eq=False)
class Queue:
    """A Volcano Queue, with its jobs and the sums of their requests."""

    name: str
    raw: Obj | None = None  # None while no such Queue exists
    weight: int = 1
    priority: int = 0
    reclaimable: bool = True
    is_open: bool = True
    capability: Resources = field(default_factory=dict)
    guarantee: Resources = field(default_factory=dict)
    jobs: dict[str, "Job"] = field(default_factory=dict)
    phases: dict[str, int] = field(default_factory=lambda: defaultdict(int))  # the number of its jobs in each phase
    allocated: Resources = field(default_factory=dict)
    pending: Resources = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Task:
    """One pod of a job."""

    pod: Pod
    job: "Job"
    requests: Resources  # leaves out the `pods` resource, so it is empty for a best-effort pod
    role: str  # the name of the Volcano Job's task of which the pod is a replica
    number: int  # in order of arrival
    state: State
    node: str = ""
    reported: str = ""  # the last message about the pod, without its counts of nodes

    @property
    def priority(self) -> int:
        return self.pod.shape.priority

    def move(self, state: State, node: str = "") -> None:
        """Change the task's state and node, and update the sums of its job and its queue."""
        self.job.count(self, -1)
        self.state, self.node = state, node
        self.job.count(self, 1)


@dataclass(slots=True, eq=False)
class Job:
    """A PodGroup and its pods."""

    key: str
    number: int  # in order of arrival
    is_own: bool  # if False, another replica places the job, and here it counts only towards its queue
    queue: Queue
    spec: PodGroupSpec | None = None  # None while its PodGroup is missing
    raw: Obj | None = None
    min_member: int = 0
    min_resources: Resources = field(default_factory=dict)
    priority: int = 0
    phase: str = "Pending"
    tasks: dict[str, Task] = field(default_factory=dict)  # by UID
    pending: dict[str, Task] = field(default_factory=dict)
    states: dict[State, int] = field(default_factory=lambda: dict.fromkeys(State, 0))
    role_states: dict[tuple[str, State], int] = field(default_factory=dict)
    ready: int = 0  # the number of tasks that have room or have succeeded
    best_effort: int = 0  # the number of pending tasks without requests
    allocated: Resources = field(default_factory=dict)
    why: str = ""  # why the job made no progress in the latest session
    reported: object = None  # a summary of the last status that was written

    def count(self, task: Task, change: int) -> None:
        """Add a task to the sums of the job and its queue (1), or take it out (-1)."""
        state = task.state
        self.states[state] += change
        if task.role:
            self.role_states[task.role, state] = self.role_states.get((task.role, state), 0) + change
        if state is PENDING:
            add_resources(self.queue.pending, task.requests, change)
            self.best_effort += 0 if task.requests else change
            if change > 0:
                self.pending[task.pod.uid] = task
            else:
                del self.pending[task.pod.uid]
            return
        if state in _READY:
            self.ready += change
        if state in _HOLDING:
            add_resources(self.allocated, task.requests, change)
            add_resources(self.queue.allocated, task.requests, change)

    def join(self, queue: Queue) -> None:
        """Move the job, with its sums, to the queue."""
        self.leave()
        self.queue, queue.jobs[self.key] = queue, self
        queue.phases[self.phase] += 1
        for task in self.tasks.values():
            self.count(task, 1)

    def leave(self) -> None:
        if self.queue.jobs.pop(self.key, None):
            self.queue.phases[self.phase] -= 1
            for task in self.tasks.values():
                self.count(task, -1)

    def enter(self, phase: str) -> None:
        self.queue.phases[self.phase] -= 1
        self.queue.phases[phase] += 1
        self.phase = phase

    def lacking_role(self, *states: State) -> str | None:
        """Return a role with too few tasks in these states. Roles count only if `minMember` covers their minimums."""
        minimums = self.spec.min_task_member if self.spec else None
        if not minimums or self.min_member < sum(minimums.values()):
            return None
        found = self.role_states
        return next((r for r, least in minimums.items() if sum(found.get((r, s), 0) for s in states) < least), None)


def fits_within(used: Resources, more: Resources, limit: Resources) -> bool:
    """Return whether `used` plus `more` stays within `limit`, for each resource that `more` asks for."""
    for name, amount in more.items():  # noqa: SIM110  (this runs for every task, and a generator is slower)
        if amount and used.get(name, 0) + amount > limit.get(name, 0):
            return False
    return True


def dominant_share(used: Resources, of: Resources) -> float:
    """Return the largest fraction of any resource that is used. Using a resource that `of` lacks counts as 1."""
    share = 0.0
    for name, amount in used.items():
        if amount:
            share = max(share, amount / whole if (whole := of.get(name)) else 1.0)
    return share


def beyond(amounts: Resources, others: Resources) -> Resources:
    """Return by how much `amounts` exceeds `others`, for the resources in which it does."""
    return {name: amount - others.get(name, 0) for name, amount in amounts.items() if amount > others.get(name, 0)}
