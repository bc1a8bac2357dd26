"""The Jobs and Deployments that the Locust users submit."""

import time
from typing import NamedTuple

from apiserver.model.core.pod import JOB, JOB_SIZE, WORKLOAD
from apiserver.model.objects import Obj

SUBMITTED = "schedlab/submitted"  # Unix time

_RETRIES = 1000  # a pod that loses a race at the kubelet counts as a failure of its Job


class Task(NamedTuple):
    """What each submitted pod asks for, and how long it runs."""

    scheduler: str
    cpu: str
    memory: str
    seconds: float


def batch_job(name: str, size: int, task: Task) -> Obj:
    return _job(name, size, task, {WORKLOAD: "batch"})


def gang(name: str, size: int, task: Task) -> Obj:
    return _job(name, size, task, {WORKLOAD: "gang", JOB: name, JOB_SIZE: str(size)})


def service(name: str, size: int, task: Task) -> Obj:
    template = {"metadata": {"labels": {WORKLOAD: "service", "app": name}}, "spec": _pod_spec(task)}
    spec = {"replicas": size, "revisionHistoryLimit": 1, "selector": {"matchLabels": {"app": name}}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {**spec, "template": template},
    }


def release(number: int) -> Obj:
    """A merge patch that rolls a service out again."""
    return {"spec": {"template": {"metadata": {"annotations": {"release": str(number)}}}}}


def is_rolled_out(deployment: Obj) -> bool:
    status, wanted = deployment.get("status") or {}, deployment["spec"]["replicas"]
    return status.get("observedGeneration") == deployment["metadata"].get("generation") and all(
        status.get(count) == wanted for count in ("replicas", "updatedReplicas", "availableReplicas")
    )


def _job(name: str, size: int, task: Task, labels: dict[str, str]) -> Obj:
    annotations = {"schedlab/duration": f"{task.seconds:.3f}s", SUBMITTED: f"{time.time():.3f}"}
    template = {
        "metadata": {"labels": labels, "annotations": annotations},
        "spec": {**_pod_spec(task), "restartPolicy": "Never"},
    }
    spec = {"parallelism": size, "completions": size, "backoffLimit": _RETRIES, "ttlSecondsAfterFinished": 0}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {**spec, "template": template}}


def _pod_spec(task: Task) -> Obj:
    container = {"name": "main", "image": "task", "resources": {"requests": {"cpu": task.cpu, "memory": task.memory}}}
    return {"schedulerName": task.scheduler, "terminationGracePeriodSeconds": 1, "containers": [container]}
