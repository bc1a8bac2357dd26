"""What a queue needs to know of RayCluster and RayJob."""

from apiserver.model.objects import Obj
from emulator.addons.base.fields import status_as
from emulator.addons.kuberay import api, templates
from emulator.addons.kuberay.api import ClusterSpec, ClusterStatus, JobStatus
from emulator.controllers.base.job_kind import JobKind, JobState, Path, PodSet


def _pod_sets(spec: ClusterSpec, path: Path) -> list[PodSet]:
    workers = (
        PodSet(group.group_name, group.pods, group.template, (*path, "workerGroupSpecs", index, "template"))
        for index, group in enumerate(spec.worker_group_specs)
    )
    return [PodSet("head", 1, templates.head_template(spec), (*path, "headGroupSpec", "template")), *workers]


def _cluster_pod_sets(cluster: Obj) -> list[PodSet]:
    return _pod_sets(api.cluster_spec_of(cluster), ("spec",))


def _job_pod_sets(job: Obj) -> list[PodSet]:
    """A job on an existing cluster has none, and so is not queued."""
    spec = api.job_spec_of(job)
    if (cluster := spec.own_cluster) is None:
        return []
    head, *others = _pod_sets(cluster, ("spec", "rayClusterSpec"))
    if spec.submission_mode == "K8sJobMode":
        others.append(
            PodSet("submitter", 1, templates.submitter_template(spec, cluster), ("spec", "submitterPodTemplate"))
        )
    return [head._replace(template=templates.with_sidecar(spec, cluster, head.template)), *others]


def _cluster_state(cluster: Obj) -> JobState:
    status = status_as(cluster, ClusterStatus)
    return JobState(is_active=status.state == "ready" or bool(status.head_name), is_ready=status.state == "ready")


def _job_state(job: Obj) -> JobState:
    status = status_as(job, JobStatus)
    if (stage := status.job_deployment_status) in ("Complete", "Failed", "ValidationFailed"):
        return JobState(False, False, status.job_status == "SUCCEEDED", status.message)
    is_ready = status.ray_cluster_status is not None and status.ray_cluster_status.state == "ready"
    return JobState(is_active=stage not in ("", "Suspended"), is_ready=is_ready)


RAY_CLUSTER = JobKind(api.CLUSTER_KIND, _cluster_pod_sets, _cluster_state)
RAY_JOB = JobKind(api.JOB_KIND, _job_pod_sets, _job_state)
