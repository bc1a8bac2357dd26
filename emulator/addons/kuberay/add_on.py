"""KubeRay as an add-on."""

from apiserver.model.emulation.control_plane import RateLimit
from apiserver.model.input.fields import Field
from apiserver.model.objects import Obj
from emulator.addons.base.fields import status_as
from emulator.addons.base.meter import JobKindMeter
from emulator.addons.kuberay.api import (
    CONTROLLER,
    RAY_CLUSTERS,
    RAY_JOBS,
    ClusterSpec,
    JobSpec,
    JobStatus,
    cluster_spec_of,
    job_spec_of,
)
from emulator.addons.kuberay.job_kinds import RAY_CLUSTER, RAY_JOB
from emulator.addons.kuberay.webhooks import STRATEGIES
from emulator.controllers.base.controller_context import ControllerContext
from emulator.scenario.add_on import AddOn, ScenarioKey
from emulator.scenario.expect.spelling.vocabulary import Vocabulary, words
from emulator.scenario.source import ManifestRules, Source

_NAME = "kuberay"
_VOCABULARY = Vocabulary(
    values={
        ("RayJob", "jobStatus"): words("PENDING RUNNING STOPPED SUCCEEDED FAILED"),
        ("RayJob", "jobDeploymentStatus"): words(
            "Initializing Waiting Running Complete Failed ValidationFailed Suspending Suspended Retrying"
        ),
        ("RayCluster", "state"): words("ready suspended failed"),
    },
    condition_types={"RayCluster": words("HeadPodReady RayClusterProvisioned RayClusterSuspended")},
    reasons=words(
        """
        AppFailed SubmissionFailed PreRunningDeadlineExceeded HeadPodRunningAndReady HeadPodNotFound
        AllPodRunningAndReadyFirstTime RayClusterPodsProvisioning RayClusterSuspended
        """
    ),
    fields=words(
        """
        jobStatus jobDeploymentStatus jobId rayClusterName rayClusterStatus rayJobInfo startTime endTime succeeded
        failed state head podName desiredWorkerReplicas availableWorkerReplicas readyWorkerReplicas desiredCPU
        desiredMemory desiredGPU suspend rayClusterSpec headGroupSpec workerGroupSpecs
        """
    ),
    named_after_owner=(RAY_CLUSTERS,),
)


class RayJobMeter(JobKindMeter):
    """Counts each RayJob as one job."""

    job_kind, watches = RAY_JOB, (RAY_JOBS,)

    def due(self, obj: Obj) -> int:
        """The submitter's pod is wanted only once its Job exists."""
        spec, stage = job_spec_of(obj), status_as(obj, JobStatus).job_deployment_status
        is_starting = stage in ("", "Suspended", "Initializing") and spec.managed_by in ("", CONTROLLER)
        return spec.pods if is_starting and spec.own_cluster else 0


class RayClusterMeter(JobKindMeter):
    """Counts the pods that each RayCluster lacks."""

    job_kind, watches, is_in_workloads = RAY_CLUSTER, (RAY_CLUSTERS,), False

    def due(self, obj: Obj) -> int:
        spec = cluster_spec_of(obj)
        return spec.pods if spec.managed_by in ("", CONTROLLER) else 0


def _read_batch_scheduler(section: Field, source: Source) -> str:
    field = section.only("batchScheduler")["batchScheduler"]
    return field.choice(("volcano", "scheduler-plugins")) if field.given else ""


def _start(shared: ControllerContext) -> None:
    context, caches, batch_scheduler = shared.limited(), shared.caches, shared.settings[_NAME]

    def build_for_clusters() -> object:
        from emulator.addons.kuberay.clusters import RayClusterController

        return RayClusterController(context, caches, batch_scheduler)

    def build_for_jobs() -> object:
        from emulator.addons.kuberay.jobs import RayJobController

        return RayJobController(context, caches, batch_scheduler)

    shared.on_first(RAY_CLUSTERS, build_for_clusters)
    shared.on_first(RAY_JOBS, build_for_jobs)


KUBERAY = AddOn(
    _NAME,
    kinds=STRATEGIES,
    job_kinds=[RAY_JOB, RAY_CLUSTER],
    start=_start,
    rate_limit=RateLimit(100.0, 200),
    scenario_keys={_NAME: ScenarioKey(_read_batch_scheduler)},
    manifest_rules=ManifestRules({RAY_CLUSTERS: {"spec": ClusterSpec}, RAY_JOBS: {"spec": JobSpec}}),
    vocabulary=_VOCABULARY,
    meters=[RayJobMeter, RayClusterMeter],
)
