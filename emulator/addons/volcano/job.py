"""Volcano's Job: its definition and its spec."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, convert, field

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

MAX_REPLICAS = 100_000  # of one Job, over all its tasks

Event = Literal[
    "*", "PodFailed", "PodEvicted", "PodPending", "TaskCompleted", "TaskFailed", "Unknown", "JobUpdated", "OutOfSync"
]
Action = Literal["AbortJob", "RestartJob", "RestartTask", "RestartPod", "TerminateJob", "CompleteJob", "ResumeJob"]


class Policy(Struct, rename="camel"):
    """A lifecycle policy: the action that a Job takes on an event or an exit code."""

    action: Action
    event: Event | None = None
    events: list[Event] = []
    exit_code: int | None = None
    timeout: str = "0s"


class Dependency(Struct):
    """A task's `dependsOn`: the tasks that must be ready before it starts."""

    name: list[str] = []
    iteration: Literal["any", "all"] = "all"


class TaskSpec(Struct, rename="camel"):
    """One task of a Volcano Job: a pod template and its number of replicas."""

    template: Obj
    name: str = ""
    replicas: Count = 0
    min_available: Count | None = None
    max_retry: Annotated[int, Meta(ge=-1)] = 3
    policies: list[Policy] = []
    depends_on: Dependency = field(default_factory=Dependency)

    @property
    def minimum(self) -> int:
        return self.replicas if self.min_available is None else self.min_available


class JobSpec(Struct, rename="camel"):
    """The spec of a Volcano Job."""

    tasks: Annotated[list[TaskSpec], Meta(min_length=1)]
    min_available: Count = 0
    min_success: Annotated[int, Meta(ge=1)] | None = None
    queue: str = DEFAULT_QUEUE
    scheduler_name: str = "volcano"
    priority_class_name: str = ""
    max_retry: Count = 3
    ttl_seconds_after_finished: Count | None = None
    policies: list[Policy] = []

    @property
    def replicas(self) -> int:
        return sum(task.replicas for task in self.tasks)


def job_spec(job: Obj) -> JobSpec:
    return convert(job["spec"], JobSpec)
