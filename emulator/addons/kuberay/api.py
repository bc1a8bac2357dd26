"""The definitions, fields and labels of RayCluster and RayJob."""

from datetime import datetime
from typing import Literal

from msgspec import convert, field

from apiserver.model.apis.definitions import AGE, column, definition
from apiserver.model.apis.gangs import Count
from apiserver.model.kinds import bundled_kind
from apiserver.model.objects import Labels, Obj
from emulator.addons.base.fields import Fields, Status

RAY_CLUSTERS = "rayclusters.ray.io"
RAY_JOBS = "rayjobs.ray.io"
CONTROLLER = "ray.io/kuberay-operator"

CLUSTER, NODE_TYPE, GROUP = "ray.io/cluster", "ray.io/node-type", "ray.io/group"
ORIGIN_NAME, ORIGIN_KIND = "ray.io/originated-from-cr-name", "ray.io/originated-from-crd"
SUBMISSION_MODE = "ray.io/submission-mode"
HEAD_GROUP = "headgroup"
CREATED_BY = {"app.kubernetes.io/created-by": "kuberay-operator"}

_CLUSTER_COLUMNS = (
    column("desired workers", ".status.desiredWorkerReplicas", "integer"),
    column("available workers", ".status.availableWorkerReplicas", "integer"),
    column("cpus", ".status.desiredCPU"),
    column("memory", ".status.desiredMemory"),
    column("gpus", ".status.desiredGPU"),
    column("status", ".status.state"),
    AGE,
)
_JOB_COLUMNS = (
    column("job status", ".status.jobStatus"),
    column("deployment status", ".status.jobDeploymentStatus"),
    column("ray cluster name", ".status.rayClusterName"),
    column("start time", ".status.startTime"),
    column("end time", ".status.endTime"),
    AGE,
)
CLUSTER_KIND = bundled_kind(definition(RAY_CLUSTERS, "RayCluster", "v1", _CLUSTER_COLUMNS, older=("v1alpha1",)))
JOB_KIND = bundled_kind(definition(RAY_JOBS, "RayJob", "v1", _JOB_COLUMNS, older=("v1alpha1",)))

DeletionPolicy = Literal["DeleteCluster", "DeleteWorkers", "DeleteSelf", "DeleteNone"]


class HeadGroup(Fields):
    """The head pod."""

    template: Obj


class ScaleStrategy(Fields):
    """The workers that a scale-down is to remove."""

    workers_to_delete: list[str] = []


class WorkerGroup(Fields):
    """Workers that are alike. Each replica has `numOfHosts` pods."""

    group_name: str
    template: Obj
    replicas: Count = 0
    min_replicas: Count = 0
    max_replicas: Count = 2**31 - 1
    num_of_hosts: Count = 1
    suspend: bool = False
    scale_strategy: ScaleStrategy = field(default_factory=ScaleStrategy)

    @property
    def pods(self) -> int:
        return 0 if self.suspend else max(self.min_replicas, min(self.replicas, self.max_replicas)) * self.num_of_hosts

    @property
    def fewest_pods(self) -> int:
        return 0 if self.suspend else self.min_replicas * self.num_of_hosts


class AutoscalerOptions(Fields):
    """The options of the autoscaler's container in the head pod."""

    resources: Obj | None = None


class ClusterSpec(Fields):
    """The spec of a RayCluster."""

    head_group_spec: HeadGroup
    worker_group_specs: list[WorkerGroup] = []
    enable_in_tree_autoscaling: bool = False
    autoscaler_options: AutoscalerOptions = field(default_factory=AutoscalerOptions)
    suspend: bool = False
    managed_by: str = ""

    @property
    def pods(self) -> int:
        return 1 + sum(max(each.pods, each.fewest_pods) for each in self.worker_group_specs)


class HeadInfo(Fields):
    """Which pod is the head."""

    pod_name: str = ""


class ClusterStatus(Status):
    """The status of a RayCluster."""

    state: str = ""
    head: HeadInfo | None = None

    @property
    def head_name(self) -> str:
        return self.head.pod_name if self.head else ""


class DeletionCondition(Fields):
    """The end after which a deletion rule applies, and how long after it."""

    job_status: Literal["SUCCEEDED", "FAILED"] | None = None
    job_deployment_status: Literal["Failed"] | None = None
    ttl_seconds: Count = 0


class DeletionRule(Fields):
    """What to delete after a RayJob has ended."""

    policy: DeletionPolicy
    condition: DeletionCondition = field(default_factory=DeletionCondition)


class DeletionStrategy(Fields):
    """Either rules, or one policy for each kind of end."""

    on_success: DeletionRule | None = None
    on_failure: DeletionRule | None = None
    deletion_rules: list[DeletionRule] = []


class SubmitterConfig(Fields):
    """The settings of the submitter's Job."""

    backoff_limit: Count = 2


class JobSpec(Fields):
    """The spec of a RayJob."""

    ray_cluster_spec: ClusterSpec | None = None
    cluster_selector: Labels = {}
    submission_mode: Literal["K8sJobMode", "HTTPMode", "InteractiveMode", "SidecarMode"] = "K8sJobMode"
    submitter_pod_template: Obj | None = None
    submitter_config: SubmitterConfig | None = None
    job_id: str = ""
    active_deadline_seconds: Count | None = None
    pre_running_deadline_seconds: Count | None = None
    backoff_limit: Count = 0
    shutdown_after_job_finishes: bool = False
    ttl_seconds_after_finished: Count = 0
    deletion_strategy: DeletionStrategy | None = None
    suspend: bool = False
    managed_by: str = ""

    @property
    def own_cluster(self) -> ClusterSpec | None:
        """The cluster that the job makes, or None if it uses an existing one."""
        return None if self.cluster_selector else self.ray_cluster_spec

    @property
    def pods(self) -> int:
        return self.ray_cluster_spec.pods if self.ray_cluster_spec else 0


class JobInfo(Fields):
    """What Ray says of the job."""

    start_time: datetime | None = None


class JobStatus(Status):
    """The status of a RayJob."""

    job_deployment_status: str = ""
    job_status: str = ""
    ray_cluster_name: str = ""
    message: str = ""
    start_time: datetime | None = None
    end_time: datetime | None = None
    failed: Count = 0
    ray_job_info: JobInfo | None = None
    ray_cluster_status: ClusterStatus | None = None


def cluster_spec_of(cluster: Obj) -> ClusterSpec:
    return convert(cluster["spec"], ClusterSpec)


def job_spec_of(job: Obj) -> JobSpec:
    return convert(job["spec"], JobSpec)
