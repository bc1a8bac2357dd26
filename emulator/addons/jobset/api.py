"""JobSet's definition, fields and labels, and what a queue needs to know of it."""

from typing import Annotated, Literal

from msgspec import Meta, convert, field

from apiserver.model.apis.definitions import AGE, column, definition
from apiserver.model.apis.gangs import Count
from apiserver.model.kinds import bundled_kind
from apiserver.model.objects import Obj
from emulator.addons.base.fields import Fields, Status, status_as
from emulator.controllers.base.job_kind import JobKind, JobState, PodSet
from emulator.controllers.workloads.job.rules import COMPLETION_INDEX

JOB_SETS = "jobsets.jobset.x-k8s.io"
CONTROLLER = "jobset.sigs.k8s.io/jobset-controller"

PREFIX = "jobset.sigs.k8s.io/"
NAME, REPLICATED_JOB, JOB_INDEX, JOB_KEY, RESTART_ATTEMPT, JOB_RESTART_ATTEMPT, PRIORITY = (
    PREFIX + each
    for each in (
        *("jobset-name", "replicatedjob-name", "job-index", "job-key"),
        *("restart-attempt", "job-restart-attempt", "priority"),
    )
)
EXCLUSIVE_TOPOLOGY = f"alpha.{PREFIX}exclusive-topology"
NODE_SELECTOR_STRATEGY = f"alpha.{PREFIX}node-selector"

_COLUMNS = (
    column("TerminalState", ".status.terminalState"),
    column("Restarts", ".status.restarts"),
    column("Completed", '.status.conditions[?(@.type=="Completed")].status'),
    column("Suspended", ".spec.suspend"),
    AGE,
)
KIND = bundled_kind(definition(JOB_SETS, "JobSet", "v1alpha2", _COLUMNS))

Action = Literal[
    "FailJobSet", "RestartJobSet", "RestartJobSetAndIgnoreMaxRestarts", "RestartJob", "RestartJobAndIgnoreMaxRestarts"
]
FailureReason = Literal[
    "BackoffLimitExceeded", "DeadlineExceeded", "FailedIndexes", "MaxFailedIndexesExceeded", "PodFailurePolicy"
]


class JobSpec(Fields):
    """The fields of a Job's spec that a JobSet reads."""

    template: Obj
    parallelism: Count | None = None
    completions: Count | None = None
    backoff_limit: Count | None = None
    completion_mode: str = "Indexed"


class JobTemplate(Fields):
    """The template of a ReplicatedJob's Jobs."""

    spec: JobSpec


class Dependency(Fields):
    """A ReplicatedJob that must be ready or complete before another starts."""

    name: str
    status: Literal["Ready", "Complete"]


class ReplicatedJob(Fields):
    """Several Jobs that are made from one template."""

    name: str
    job: JobTemplate = field(name="template")
    replicas: Count = 1
    group_name: str = "default"
    depends_on: list[Dependency] = []

    @property
    def pods_per_job(self) -> int:
        spec = self.job.spec
        parallelism = 1 if spec.parallelism is None else spec.parallelism
        return parallelism if spec.completions is None else min(parallelism, spec.completions)


class Network(Fields):
    """The headless Service under which the pods have their names."""

    enable_dns_hostnames: bool = field(name="enableDNSHostnames", default=True)
    publish_not_ready_addresses: bool = True
    subdomain: str = ""


class SuccessPolicy(Fields):
    """Which Jobs must succeed for the JobSet to."""

    operator: Literal["All", "Any"] = "All"
    target_replicated_jobs: list[str] = []


class FailureRule(Fields):
    """What to do when a Job fails in a given way."""

    action: Action
    name: str = ""
    on_job_failure_reasons: list[FailureReason] = []
    on_job_failure_message_patterns: list[str] = []
    target_replicated_jobs: list[str] = []


class FailurePolicy(Fields):
    """How often, and how, a JobSet restarts."""

    max_restarts: Count = 0
    restart_strategy: Literal["Recreate", "BlockingRecreate", "InPlaceRestart"] = "Recreate"
    rules: list[FailureRule] = []


class StartupPolicy(Fields):
    """Whether each ReplicatedJob waits until the one before it is ready."""

    startup_policy_order: Literal["AnyOrder", "InOrder"] = "AnyOrder"


class Coordinator(Fields):
    """The pod whose address the others get in a label."""

    replicated_job: str
    job_index: Count = 0
    pod_index: Count = 0


class Retention(Fields):
    """Whether claims are deleted with their JobSet."""

    when_deleted: Literal["Delete", "Retain"] = "Delete"


class ClaimPolicy(Fields):
    """Claims that all the pods share."""

    templates: list[Obj] = []
    retention_policy: Retention = field(default_factory=Retention)


class JobSetSpec(Fields):
    """The spec of a JobSet."""

    replicated_jobs: Annotated[list[ReplicatedJob], Meta(min_length=1)]
    network: Network = field(default_factory=Network)
    success_policy: SuccessPolicy = field(default_factory=SuccessPolicy)
    failure_policy: FailurePolicy | None = None
    startup_policy: StartupPolicy = field(default_factory=StartupPolicy)
    suspend: bool = False
    coordinator: Coordinator | None = None
    managed_by: str = ""
    ttl_seconds_after_finished: Count | None = None
    volume_claim_policies: list[ClaimPolicy] = []

    @property
    def is_in_order(self) -> bool:
        return self.startup_policy.startup_policy_order == "InOrder"

    @property
    def pods(self) -> int:
        return sum(each.replicas * each.pods_per_job for each in self.replicated_jobs)


class ReplicatedJobStatus(Fields):
    """How many Jobs of a ReplicatedJob are in each state."""

    name: str
    ready: Count = 0
    succeeded: Count = 0
    failed: Count = 0
    active: Count = 0
    suspended: Count = 0
    job_restarts: list[Count] | None = None  # by the Job's index
    job_restarts_count_towards_max: list[Count] | None = None

    @property
    def started(self) -> int:
        return self.ready + self.succeeded + self.failed


class JobSetStatus(Status):
    """The status of a JobSet."""

    restarts: Count = 0
    restarts_count_towards_max: Count = 0
    replicated_jobs_status: list[ReplicatedJobStatus] | None = None

    @property
    def by_name(self) -> dict[str, ReplicatedJobStatus]:
        return {each.name: each for each in self.replicated_jobs_status or ()}


def spec_of(job_set: Obj) -> JobSetSpec:
    return convert(job_set["spec"], JobSetSpec)


def are_all_ready(spec: JobSetSpec, status: JobSetStatus) -> bool:
    ready = sum(each.ready + each.succeeded for each in status.by_name.values())
    return ready == sum(each.replicas for each in spec.replicated_jobs)


def _pod_sets(job_set: Obj) -> list[PodSet]:
    return [
        PodSet(
            each.name,
            each.replicas * each.pods_per_job,
            each.job.spec.template,
            ("spec", "replicatedJobs", index, "template", "spec", "template"),
            COMPLETION_INDEX,
            JOB_INDEX,
            each.replicas,
        )
        for index, each in enumerate(spec_of(job_set).replicated_jobs)
    ]


def _state(job_set: Obj) -> JobState:
    spec, status = spec_of(job_set), status_as(job_set, JobSetStatus)
    if end := status.condition("Completed", "Failed"):
        return JobState(False, False, end.type == "Completed", end.message or "")
    counts = status.by_name
    finished = {
        each.name: min(counts[each.name].succeeded, each.replicas) * each.pods_per_job
        for each in spec.replicated_jobs
        if each.name in counts
    }
    return JobState(any(each.active for each in counts.values()), are_all_ready(spec, status), None, "", finished)


JOB_KIND = JobKind(KIND, _pod_sets, _state)
