"""The templates of Ray's pods, with the containers that KubeRay adds."""

from apiserver.model.objects import Obj
from emulator.addons.base.templates import appended
from emulator.addons.kuberay.api import ClusterSpec, JobSpec

_AUTOSCALER_SIZE = {"cpu": "500m", "memory": "512Mi"}
_SUBMITTER_RESOURCES = {"limits": {"cpu": "1", "memory": "1Gi"}, "requests": {"cpu": "500m", "memory": "200Mi"}}


def image_of(template: Obj) -> str:
    return str(template["spec"]["containers"][0].get("image", ""))


def head_template(spec: ClusterSpec) -> Obj:
    template = spec.head_group_spec.template
    if not spec.enable_in_tree_autoscaling:
        return template
    resources = spec.autoscaler_options.resources or {"limits": _AUTOSCALER_SIZE, "requests": _AUTOSCALER_SIZE}
    return appended(template, "containers", {"name": "autoscaler", "image": image_of(template), "resources": resources})


def submitter_template(spec: JobSpec, cluster: ClusterSpec) -> Obj:
    return spec.submitter_pod_template or {"spec": {"containers": [_submitter(cluster)], "restartPolicy": "Never"}}


def with_sidecar(spec: JobSpec, cluster: ClusterSpec, head: Obj) -> Obj:
    """Return a head's template with the submitter's container, if the job has it there."""
    return appended(head, "containers", _submitter(cluster)) if spec.submission_mode == "SidecarMode" else head


def _submitter(cluster: ClusterSpec) -> Obj:
    image = image_of(cluster.head_group_spec.template)
    return {"name": "ray-job-submitter", "image": image, "resources": _SUBMITTER_RESOURCES}
