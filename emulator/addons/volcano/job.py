"""Volcano's Job: its definition and its spec."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, ValidationError, convert, field

from apiserver.model.apis.definitions import AGE, column, definition
from apiserver.model.apis.gangs import Count
from apiserver.model.apis.volcano import DEFAULT_QUEUE
from apiserver.model.apis.volcano_kinds import QUEUE_COLUMN, RUNNING_COLUMN
from apiserver.model.objects import Obj

VOLCANO_JOBS = "jobs.batch.volcano.sh"

_COLUMNS = (column("Status", ".status.state.phase"), column("minAvailable", ".status.minAvailable", "integer"))
DEFINITION = definition(
    VOLCANO_JOBS, "Job", "v1alpha1", (*_COLUMNS, RUNNING_COLUMN, AGE, QUEUE_COLUMN), short="vcjob vj"
)

MAX_RETRY = 3  # the default of a Job and of a task

Event = Literal[
    "*", "PodFailed", "PodEvicted", "PodPending", "TaskCompleted", "TaskFailed", "Unknown", "JobUpdated", "OutOfSync"
]
Action = Literal[
    "AbortJob",
    "RestartJob",
    "RestartTask",
    "RestartPod",
    "RestartPartition",
    "TerminateJob",
    "CompleteJob",
    "ResumeJob",
]


class Policy(Struct, rename="camel"):
    """A lifecycle policy: the action that a Job takes on an event or an exit code."""

    action: Action
    event: Event | None = None
    events: list[Event] = []
    exit_code: int | None = None
    timeout: str | None = None

    @property
    def all_events(self) -> set[str]:
        return {*self.events, self.event} if self.event else {*self.events}


class Dependency(Struct):
    """A task's `dependsOn`: the tasks that must be ready before it starts."""

    name: list[str] = []
    iteration: Literal["any", "all"] | None = None


class Partitions(Struct, rename="camel"):
    """A task's `partitionPolicy`, which cuts its replicas into equal runs."""

    total_partitions: Count = 0
    partition_size: Count = 0
    min_partitions: Count = 0


class TaskSpec(Struct, rename="camel"):
    """One task of a Volcano Job: a pod template and its number of replicas."""

    template: Obj
    name: str = ""
    replicas: Count = 0
    min_available: Count | None = None
    max_retry: Annotated[int, Meta(ge=-1)] = MAX_RETRY
    policies: list[Policy] = []
    depends_on: Dependency = field(default_factory=Dependency)
    partition_policy: Partitions = field(default_factory=Partitions)

    @property
    def minimum(self) -> int:
        if self.min_available is not None:
            return self.min_available
        return self.partition_policy.min_partitions * self.partition_policy.partition_size or self.replicas


class JobSpec(Struct, rename="camel"):
    """The spec of a Volcano Job."""

    tasks: Annotated[list[TaskSpec], Meta(min_length=1)]
    min_available: Count = 0
    min_success: Annotated[int, Meta(ge=1)] | None = None
    queue: str = DEFAULT_QUEUE
    scheduler_name: str = "volcano"
    priority_class_name: str = ""
    max_retry: Count = MAX_RETRY
    ttl_seconds_after_finished: Count | None = None
    policies: list[Policy] = []

    @property
    def pods(self) -> int:
        return sum(task.replicas for task in self.tasks)


def job_spec(job: Obj) -> JobSpec:
    """Return a stored Job's spec. Older stores hold `partitionPolicy` unchecked; a faulty one is ignored."""
    try:
        return convert(job["spec"], JobSpec)
    except ValidationError:
        tasks = [task | {"partitionPolicy": {}} for task in job["spec"]["tasks"]]
        return convert(job["spec"] | {"tasks": tasks}, JobSpec)
