"""KubeRay's batch schedulers: the PodGroup of a cluster, and what its pods get to join it."""

from apiserver.model.objects import Obj
from apiserver.model.values.quantity import format_resources
from emulator.addons.base.fields import labels_of
from emulator.addons.base.operator import child_of
from emulator.addons.base.pod_groups import VOLCANO, in_group, total_requests
from emulator.addons.base.templates import tagged
from emulator.addons.kuberay import api
from emulator.addons.kuberay.api import ClusterSpec

_COSCHEDULER = "scheduler-plugins-scheduler"  # the name under which upstream's chart installs it
_WANTS_GANG = "ray.io/gang-scheduling-enabled"
_QUEUE, _PRIORITY_CLASS = "volcano.sh/queue-name", "ray.io/priority-class-name"


def group_name(batch_scheduler: str, owner: Obj) -> str | None:
    """Return the name of the PodGroup of a RayCluster or a RayJob, or None if it has none."""
    name, labels = owner["metadata"]["name"], labels_of(owner)
    if batch_scheduler == VOLCANO:
        return f"ray-{labels.get(api.ORIGIN_NAME, name) if is_of_a_job(owner) else name}-pg"
    return name if batch_scheduler and owner["kind"] == api.CLUSTER_KIND.name and _WANTS_GANG in labels else None


def is_of_a_job(cluster: Obj) -> bool:
    return labels_of(cluster).get(api.ORIGIN_KIND) == api.JOB_KIND.name


def scheduled(template: Obj, batch_scheduler: str, owner: Obj, task: str) -> Obj:
    """Return the template with the batch scheduler's name, and as a member of the owner's PodGroup."""
    if name := group_name(batch_scheduler, owner):
        template = in_group(template, batch_scheduler, name, task)
    if batch_scheduler == VOLCANO:
        passed = {key: value for key, value in labels_of(owner).items() if key in (_QUEUE, _PRIORITY_CLASS)}
        return tagged(template, passed, schedulerName=VOLCANO)
    return tagged(template, schedulerName=_COSCHEDULER) if batch_scheduler else template


def group_for(batch_scheduler: str, owner: Obj, name: str, cluster: ClusterSpec | None, *others: Obj) -> Obj:
    """Return the PodGroup of a cluster's pods. The templates `others` count in its resources, but are no members."""
    pods = []
    if cluster:
        may_grow = cluster.enable_in_tree_autoscaling and batch_scheduler == VOLCANO
        pods = [(each.template, each.fewest_pods if may_grow else each.pods) for each in cluster.worker_group_specs]
        pods.append((cluster.head_group_spec.template, 1))
    amounts = format_resources(total_requests([*pods, *((each, 1) for each in others)]))
    spec: Obj = {"minMember": sum(count for _, count in pods), "minResources": amounts}
    if batch_scheduler == VOLCANO:
        spec |= {"queue": labels_of(owner).get(_QUEUE), "priorityClassName": labels_of(owner).get(_PRIORITY_CLASS)}
    return child_of(owner, name, spec)
