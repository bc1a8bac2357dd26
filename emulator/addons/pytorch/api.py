"""PyTorchJob's definition, fields and labels, and what a queue needs to know of it."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, convert, field

from apiserver.model.apis.definitions import AGE, column, definition
from apiserver.model.apis.gangs import Count, Quantities
from apiserver.model.kinds import bundled_kind
from apiserver.model.objects import Obj
from emulator.addons.base.fields import Fields, Status, status_as
from emulator.controllers.base.job_kind import JobKind, JobState, PodSet

PYTORCH_JOBS = "pytorchjobs.kubeflow.org"
CONTROLLER = "kubeflow.org/training-operator"
CONTAINER = "pytorch"  # the container whose exit code counts
MASTER, WORKER = "Master", "Worker"

JOB_NAME, OPERATOR_NAME, REPLICA_TYPE, REPLICA_INDEX, JOB_ROLE = (
    f"training.kubeflow.org/{each}"
    for each in ("job-name", "operator-name", "replica-type", "replica-index", "job-role")
)

_COLUMNS = (column("State", ".status.conditions[-1].type"), AGE)
_SCALE = (
    ".spec.pytorchReplicaSpecs.Worker.replicas",
    ".status.replicaStatuses.Worker.active",
    ".status.replicaStatuses.Worker.selector",
)
KIND = bundled_kind(definition(PYTORCH_JOBS, "PyTorchJob", "v1", _COLUMNS, scale=_SCALE))


class ReplicaSpec(Fields):
    """The master, or the workers."""

    template: Obj
    replicas: Count = 1
    restart_policy: Literal["Always", "OnFailure", "Never", "ExitCode"] = "OnFailure"


class SchedulingPolicy(Fields):
    """The fields of the job's PodGroup."""

    min_available: Count | None = None
    queue: str = ""
    min_resources: Quantities | None = None
    priority_class: str = ""
    schedule_timeout_seconds: Count | None = None


class RunPolicy(Fields):
    """When the job gives up, and what is removed after its end."""

    clean_pod_policy: Literal["None", "Running", "All"] = "None"
    ttl_seconds_after_finished: Count | None = None
    active_deadline_seconds: Count | None = None
    backoff_limit: Count | None = None
    scheduling_policy: SchedulingPolicy = field(default_factory=SchedulingPolicy)
    suspend: bool = False
    managed_by: str = ""


class PyTorchSpec(Fields):
    """The spec of a PyTorchJob."""

    pytorch_replica_specs: Annotated[dict[str, ReplicaSpec], Meta(min_length=1)]
    run_policy: RunPolicy = field(default_factory=RunPolicy)
    elastic_policy: Obj | None = None

    @property
    def roles(self) -> dict[str, ReplicaSpec]:
        """The replica specs, with the master's first."""
        return dict(sorted(self.pytorch_replica_specs.items()))

    @property
    def pods(self) -> int:
        return sum(each.replicas for each in self.pytorch_replica_specs.values())


class ReplicaStatus(Fields):
    """How many pods of one role are in each state."""

    active: Count = 0
    succeeded: Count = 0
    failed: Count = 0
    selector: str = ""


class PyTorchStatus(Status):
    """The status of a PyTorchJob."""

    replica_statuses: dict[str, ReplicaStatus] | None = None
    start_time: datetime | None = None
    completion_time: datetime | None = None


def spec_of(job: Obj) -> PyTorchSpec:
    return convert(job["spec"], PyTorchSpec)


def _pod_sets(job: Obj) -> list[PodSet]:
    return [
        PodSet(
            role.lower(), each.replicas, each.template, ("spec", "pytorchReplicaSpecs", role, "template"), REPLICA_INDEX
        )
        for role, each in spec_of(job).roles.items()
    ]


def _state(job: Obj) -> JobState:
    status = status_as(job, PyTorchStatus)
    if end := status.condition("Succeeded", "Failed"):
        return JobState(False, False, end.type == "Succeeded", end.message or "")
    is_active = any(each.active for each in (status.replica_statuses or {}).values())
    return JobState(is_active, status.condition("Running") is not None)


JOB_KIND = JobKind(
    KIND,
    _pod_sets,
    _state,
    suspend=("spec", "runPolicy", "suspend"),
    priority_class=("spec", "runPolicy", "schedulingPolicy", "priorityClass"),
)
