"""The checks of RayCluster and RayJob. KubeRay reports most of these in a status, and here they refuse the write."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from apiserver.model.emulation.behaviour import DURATION, EXIT_CODE, AnnotationError, behaviour_of_template
from apiserver.model.errors import Problem
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.names import dns_label_fault
from apiserver.registry.validation.problems import (
    Problems,
    check_distinct,
    check_text,
    each,
    forbidden,
    invalid,
    required,
)
from emulator.addons.base.fields import annotations_of
from emulator.addons.base.strategy import POD_TEMPLATE, Rules, check_pod_template
from emulator.addons.kuberay import api
from emulator.addons.kuberay.api import ClusterSpec, ClusterStatus, JobSpec, JobStatus

_LONGEST_CLUSTER_NAME = 53
_LONGEST_JOB_NAME = 47
_IDLE_IN_A_CLUSTER = ("enableInTreeAutoscaling", "gcsFaultToleranceOptions", "upgradeStrategy")
_OF_JOB = "spec.rayClusterSpec"


def _embedded_in_cluster(path: str, raw: Obj) -> Iterator[tuple[Any, str, str]]:
    yield raw["headGroupSpec"]["template"], POD_TEMPLATE, f"{path}.headGroupSpec.template"
    for group, place in each(raw, "workerGroupSpecs", path):
        yield group["template"], POD_TEMPLATE, f"{place}.template"
    if resources := raw.get("autoscalerOptions", EMPTY).get("resources"):
        yield resources, "core/v1.ResourceRequirements", f"{path}.autoscalerOptions.resources"


def _embedded_in_job(raw: Obj) -> Iterator[tuple[Any, str, str]]:
    if "rayClusterSpec" in raw:
        yield from _embedded_in_cluster(_OF_JOB, raw["rayClusterSpec"])
    if "submitterPodTemplate" in raw:
        yield raw["submitterPodTemplate"], POD_TEMPLATE, "spec.submitterPodTemplate"


def _check_name(obj: Obj, longest: int) -> Problems:
    name = obj["metadata"]["name"]
    too_long = f"must be no more than {longest} characters" if len(name) > longest else None
    yield from check_text("metadata.name", name, too_long or dns_label_fault(name))


def _check_groups(spec: ClusterSpec, path: str) -> Problems:
    yield from check_pod_template(spec.head_group_spec.template, f"{path}.headGroupSpec.template")
    for index, group in enumerate(spec.worker_group_specs):
        yield from check_pod_template(group.template, f"{(place := f'{path}.workerGroupSpecs[{index}]')}.template")
        if group.min_replicas > group.max_replicas:
            yield invalid(f"{place}.minReplicas", group.min_replicas, "must not be greater than maxReplicas")


def _check_group_names(raw: Obj, path: str) -> Problems:
    """Two groups of one name would each remove the other's workers."""
    yield from check_distinct(each(raw, "workerGroupSpecs", path), "groupName", ".groupName")
    for group, place in each(raw, "workerGroupSpecs", path):
        if group["groupName"] == api.HEAD_GROUP:
            yield forbidden(f"{place}.groupName", f"{api.HEAD_GROUP} is the name of the head's group")


def _check_cluster(cluster: Obj, spec: ClusterSpec) -> Problems:
    yield from _check_name(cluster, _LONGEST_CLUSTER_NAME)
    yield from _check_groups(spec, "spec")


def _check_cluster_always(cluster: Obj, spec: ClusterSpec, old: Obj | None) -> Problems:
    return _check_group_names(cluster["spec"], "spec")


def _check_job(job: Obj, spec: JobSpec) -> Problems:
    yield from _check_name(job, _LONGEST_JOB_NAME)
    if spec.ray_cluster_spec:
        yield from _check_groups(spec.ray_cluster_spec, _OF_JOB)
    if template := spec.submitter_pod_template:
        yield from check_pod_template(template, "spec.submitterPodTemplate")
        if template["spec"].get("restartPolicy") not in ("OnFailure", "Never"):
            yield required("spec.submitterPodTemplate.spec.restartPolicy", 'valid values: "OnFailure", "Never"')
    if spec.cluster_selector and not spec.cluster_selector.get(api.CLUSTER):
        yield required(f"spec.clusterSelector[{api.CLUSTER}]")
    elif not (spec.cluster_selector or spec.ray_cluster_spec):
        yield required(_OF_JOB, "one of rayClusterSpec and clusterSelector must be set")
    if spec.suspend and spec.cluster_selector:
        yield forbidden("spec.suspend", "a RayJob on an existing cluster cannot be suspended")
    elif spec.suspend and not spec.shutdown_after_job_finishes:
        yield invalid("spec.shutdownAfterJobFinishes", False, "must be true in a RayJob that is suspended or queued")
    if spec.ttl_seconds_after_finished and not (spec.shutdown_after_job_finishes or spec.deletion_strategy):
        yield forbidden("spec.ttlSecondsAfterFinished", "needs shutdownAfterJobFinishes")
    if spec.deletion_strategy and spec.deletion_strategy.deletion_rules and spec.shutdown_after_job_finishes:
        yield forbidden("spec.deletionStrategy.deletionRules", "may not be combined with shutdownAfterJobFinishes")


def _check_job_always(job: Obj, spec: JobSpec, old: Obj | None) -> Problems:
    yield from _check_group_names(job["spec"].get("rayClusterSpec", EMPTY), _OF_JOB)
    tags = {key: value for key, value in annotations_of(job).items() if key in (DURATION, EXIT_CODE)}
    try:
        behaviour_of_template({"metadata": {"annotations": tags}, "spec": {"containers": [{"name": "job"}]}})
    except AnnotationError as error:
        yield Problem(f"metadata.annotations[{error.annotation}]", f"Invalid value: {error}")


_CLUSTER = Rules(
    ClusterSpec, ClusterStatus, partial(_embedded_in_cluster, "spec"), _check_cluster, _check_cluster_always
)
_JOB = Rules(JobSpec, JobStatus, _embedded_in_job, _check_job, _check_job_always)
STRATEGIES = (
    _CLUSTER.strategy(api.CLUSTER_KIND, _IDLE_IN_A_CLUSTER),
    _JOB.strategy(api.JOB_KIND, tuple(f"rayClusterSpec.{path}" for path in _IDLE_IN_A_CLUSTER)),
)
