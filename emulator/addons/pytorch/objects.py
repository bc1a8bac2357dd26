"""The pods and the PodGroup that a PyTorchJob makes."""

from collections.abc import Callable

from apiserver.model.objects import Labels, Obj
from apiserver.model.values.quantity import format_resources
from emulator.addons.base.operator import child_of
from emulator.addons.base.pod_groups import VOLCANO, in_group, total_requests
from emulator.addons.base.templates import in_job, tagged, with_waiting_container
from emulator.addons.pytorch import api
from emulator.addons.pytorch.api import MASTER, WORKER, PyTorchSpec, ReplicaSpec
from emulator.controllers.workloads.pod_owner import pod_from

# In each worker, this container waits until the master's name can be resolved.
INIT_CONTAINER: Obj = {
    "name": "init-pytorch",
    "image": "alpine:3.10",
    "resources": {"limits": {"cpu": "100m", "memory": "20Mi"}, "requests": {"cpu": "50m", "memory": "10Mi"}},
}


def pod_name(job: Obj, role: str, index: int) -> str:
    return f"{job['metadata']['name']}-{role.lower()}-{index}"


def labels_of_role(job: Obj, role: str) -> Labels:
    name = job["metadata"]["name"]
    return {api.JOB_NAME: name, api.OPERATOR_NAME: "pytorchjob-controller", api.REPLICA_TYPE: role.lower()}


def pod_for(job: Obj, spec: PyTorchSpec, role: str, index: int, gang_scheduler: str, has_master: bool) -> Obj:
    """Return one pod. `has_master` says that the master is ready, so that a worker need not wait for it."""
    own, name, roles = spec.roles[role], job["metadata"]["name"], spec.pytorch_replica_specs
    labels = labels_of_role(job, role) | {api.REPLICA_INDEX: str(index)}
    if role == MASTER or (MASTER not in roles and index == 0):
        labels[api.JOB_ROLE] = "master"
    policy = "Never" if own.restart_policy == "ExitCode" else own.restart_policy
    template = in_job(tagged(own.template, labels, restartPolicy=policy), name, spec.pods)
    if role == WORKER and MASTER in roles:
        template = with_waiting_container(template, INIT_CONTAINER, None if has_master else pod_name(job, MASTER, 0))
    if gang_scheduler:
        template = tagged(template, schedulerName=template["spec"].get("schedulerName") or gang_scheduler)
        template = in_group(template, gang_scheduler, name, role.lower())
    pod = pod_from(template, job, pod_name(job, role, index))
    del pod["metadata"]["generateName"]
    return pod


def group_for(job: Obj, spec: PyTorchSpec, gang_scheduler: str, priority_of: Callable[[ReplicaSpec], int]) -> Obj:
    """Return the PodGroup. Its minimum resources are those of the `minAvailable` pods with the highest priority."""
    policy = spec.run_policy.scheduling_policy
    left = minimum = spec.pods if policy.min_available is None else policy.min_available
    counted = []
    for each in sorted(spec.roles.values(), key=priority_of, reverse=True):
        counted.append((each.template, min(left, each.replicas)))
        left -= counted[-1][1]
    own: Obj = {"minMember": minimum, "minResources": policy.min_resources or format_resources(total_requests(counted))}
    if gang_scheduler == VOLCANO:
        own |= {"queue": policy.queue, "priorityClassName": policy.priority_class}
    else:
        own["scheduleTimeoutSeconds"] = policy.schedule_timeout_seconds
    return child_of(job, job["metadata"]["name"], own)
