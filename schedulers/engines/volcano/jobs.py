"""Tasks, jobs and queues, with the sums that sessions read."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from apiserver.model.apis.gangs import PodGroupSpec
from apiserver.model.apis.volcano import TASK_PRIORITY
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
READY = frozenset((ALLOCATED, BOUND, RUNNING, SUCCEEDED))
_INDEXED_NAME = re.compile(r".*-.*-([0-9]{1,18})")
_PRIORITY = re.compile(r"[-+]?[0-9]{1,10}")

Limits = Mapping[str, float]  # amounts by resource, which may be fractions or infinite


class Reserved(NamedTuple):
    """What the enqueue action counts of one job, or of all jobs in a queue, beside what is allocated."""

    in_cluster: Resources  # the `minResources` that overcommit holds
    in_queue: Resources  # the part of `minResources` that is still unused
    elastic: Resources  # what is allocated above `minResources`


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
    deserved: Resources = field(default_factory=dict)
    guarantee: Resources = field(default_factory=dict)
    parent: str = ""  # empty only for the root
    jobs: dict[str, "Job"] = field(default_factory=dict)
    phases: dict[str, int] = field(default_factory=lambda: defaultdict(int))  # the number of its jobs in each phase
    allocated: Resources = field(default_factory=dict)
    pending: Resources = field(default_factory=dict)  # both sums also count pods, as the resource `pods`
    reserved: Reserved = field(default_factory=lambda: Reserved({}, {}, {}))  # as of the last `settle`
    changed: set["Job"] = field(default_factory=set)  # the jobs whose part of `reserved` is out of date

    def settle(self) -> None:
        """Bring `reserved` up to date."""
        while self.changed:
            job = self.changed.pop()
            if job.min_resources or job.allocated or job.reserved:
                job.reserve(job.reservation())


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
    nominated: str = ""  # the node on which tasks have been evicted for this one
    usage: Resources = field(init=False)  # `requests`, and one of `pods`
    _age: tuple[str, int] = field(init=False)
    _index: int | None = field(init=False)  # the number that ends a name such as job-worker-3

    def __post_init__(self) -> None:
        self.usage = {**self.requests, "pods": 1}
        self._age = created_at(self.pod.raw), self.number
        self._index = int(match[1]) if (match := _INDEXED_NAME.fullmatch(self.pod.name)) else None

    def __lt__(self, other: "Task") -> bool:
        """Order tasks that no plugin tells apart: by the index in their names if both have one, and then by age."""
        if self._index != other._index and self._index is not None and other._index is not None:
            return self._index < other._index
        return self._age < other._age

    @property
    def priority(self) -> int:
        stated = self.pod.annotations.get(TASK_PRIORITY)
        return int(stated) if stated and _PRIORITY.fullmatch(stated) else self.pod.shape.priority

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
    age: tuple[str, str] = ("", "")  # the second of its creation, and the name that breaks a tie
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
    reserved: Reserved | None = None  # its part of its queue's `reserved`
    why: str = ""  # why the job made no progress in the latest session
    would_fit: dict[Task, str] = field(default_factory=dict)  # the nodes of the allocations that this session undid
    reported: object = None  # a summary of the last status that was written

    def count(self, task: Task, change: int) -> None:
        """Add a task to the sums of the job and its queue (1), or take it out (-1)."""
        state = task.state
        self.states[state] += change
        self.queue.changed.add(self)
        if task.role:
            self.role_states[task.role, state] = self.role_states.get((task.role, state), 0) + change
        if state is PENDING:
            add_resources(self.queue.pending, task.usage, change)
            self.best_effort += 0 if task.requests else change
            if change > 0:
                self.pending[task.pod.uid] = task
            else:
                del self.pending[task.pod.uid]
            return
        if state in READY:
            self.ready += change
        if state in _HOLDING:
            of_job, of_queue = self.allocated, self.queue.allocated
            for name, amount in task.usage.items():
                of_job[name] = of_job.get(name, 0) + amount * change
                of_queue[name] = of_queue.get(name, 0) + amount * change

    def join(self, queue: Queue) -> None:
        """Move the job, with its sums, to the queue."""
        self.leave()
        self.queue, queue.jobs[self.key] = queue, self
        queue.phases[self.phase] += 1
        queue.changed.add(self)
        for task in self.tasks.values():
            self.count(task, 1)

    def leave(self) -> None:
        if self.queue.jobs.pop(self.key, None):
            self.queue.phases[self.phase] -= 1
            for task in self.tasks.values():
                self.count(task, -1)
            self.reserve(None)
            self.queue.changed.discard(self)

    def enter(self, phase: str) -> None:
        if phase == self.phase:
            return
        self.queue.phases[self.phase] -= 1
        self.queue.phases[phase] += 1
        self.queue.changed.add(self)
        self.phase = phase

    def reservation(self) -> Reserved | None:
        """Return what the job counts for at enqueue. A running job still holds the unused part of its minimum."""
        minimum = self.min_resources
        if not minimum or (self.phase == "Pending" and not self.allocated):
            return Reserved({}, {}, dict(self.allocated)) if self.allocated else None
        unused: Resources = {}
        is_inqueue = self.phase == "Inqueue"
        if is_inqueue or (self.phase == "Running" and self.ready - self.states[SUCCEEDED] >= self.min_member):
            unused = self.without_gated(beyond(minimum, self.allocated))
        return Reserved(self.without_gated(minimum) if is_inqueue else unused, unused, beyond(self.allocated, minimum))

    def reserve(self, reserved: Reserved | None) -> None:
        """Replace the job's part of its queue's `reserved`."""
        for parts, change in ((self.reserved, -1), (reserved, 1)):
            for total, part in zip(self.queue.reserved, parts, strict=True) if parts else ():
                add_resources(total, part, change)
        self.reserved = reserved

    def without_gated(self, amounts: Resources) -> Resources:
        """Return the amounts less the requests of the tasks that have scheduling gates."""
        for task in self.pending.values() if amounts else ():
            if task.pod.shape.gated:
                amounts = beyond(amounts, task.requests)
        return amounts

    def role_minimums(self) -> dict[str, int] | None:
        """Return `minTaskMember`, or None if it does not count because `minMember` is less than its sum."""
        minimums = self.spec.min_task_member if self.spec else {}
        return None if minimums and self.min_member < sum(minimums.values()) else minimums

    def in_role(self, role: str, *states: State) -> int:
        """Count the role's tasks in these states. A pending task without requests always counts, as if placed."""
        count = sum(self.role_states.get((role, state), 0) for state in states)
        if self.best_effort and PENDING not in states:
            count += sum(task.role == role and not task.requests for task in self.pending.values())
        return count

    def lacking_role(self, *states: State) -> str | None:
        """Return a role with too few tasks in these states."""
        minimums = self.role_minimums()
        if not minimums:
            return None
        return next((role for role, least in minimums.items() if self.in_role(role, *states) < least), None)


def created_at(obj: Obj) -> str:
    """Return the object's creation time, which sorts as text and has whole seconds."""
    return obj["metadata"].get("creationTimestamp") or ""


def fits_within(used: Resources, more: Resources, limit: Limits) -> bool:
    """Return whether `used` plus `more` stays within `limit`, for each resource that `more` asks for."""
    for name, amount in more.items():  # noqa: SIM110  (this runs for every task, and a generator is slower)
        if amount and used.get(name, 0) + amount > limit.get(name, 0):
            return False
    return True


def dominant_share(used: Resources, of: Limits) -> float:
    """Return the largest fraction that is used of any resource in `of`."""
    share = 0.0
    for name, amount in used.items():
        if amount and (whole := of.get(name)) and amount / whole > share:
            share = amount / whole
    return share


def beyond(amounts: Resources, others: Resources) -> Resources:
    """Return by how much `amounts` exceeds `others`, for the resources in which it does."""
    return {name: amount - others.get(name, 0) for name, amount in amounts.items() if amount > others.get(name, 0)}
