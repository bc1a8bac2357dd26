"""The statuses that a kubelet reports."""

from typing import TYPE_CHECKING, NamedTuple

from apiserver.model.fit import REJECTED_PREFIX, Rejection
from apiserver.model.objects import Obj
from apiserver.model.resizing import RESIZE_IN_PROGRESS, RESIZE_PENDING
from kubelet.container import RUNNING, TERMINATED, Container
from kubelet.spec import INIT

if TYPE_CHECKING:
    from kubelet.worker import PodWorker

_OWN_CONDITIONS = frozenset(("Initialized", "Ready", "ContainersReady", RESIZE_PENDING, RESIZE_IN_PROGRESS))


class Ending(NamedTuple):
    """Why the kubelet fails a pod."""

    reason: str
    message: str
    disruption: str = ""  # the message of its DisruptionTarget condition, if it gets one


def rejected(rejection: Rejection, now: str) -> Obj:
    message = REJECTED_PREFIX + rejection.message
    return {"phase": "Failed", "reason": rejection.reason, "message": message, "startTime": now}


def pod_status(worker: "PodWorker", now: str) -> Obj:
    init_count, ending = worker.spec.init_count, worker.ending
    waiting_for = "PodInitializing" if init_count else "ContainerCreating"
    containers = [_container(each, waiting_for) for each in worker.containers]
    status = {
        "phase": worker.phase,
        "startTime": worker.start_time,
        "conditions": _conditions(worker, now),
        "containerStatuses": containers[init_count:] if init_count else containers,
    }
    if init_count:
        status["initContainerStatuses"] = containers[:init_count]
    if ending and worker.ended:
        status["reason"], status["message"] = ending.reason, ending.message
    return status


def _conditions(worker: "PodWorker", now: str) -> list[Obj]:
    readiness = {"status": "True" if worker.ready else "False", "lastTransitionTime": worker.ready_since}
    if worker.ended:
        readiness["reason"] = "PodFailed" if worker.phase == "Failed" else "PodCompleted"
    elif not worker.ready:
        unready = [each.spec.name for each in worker.containers if each.spec.role is not INIT and not each.ready]
        readiness.update(reason="ContainersNotReady", message=f"containers with unready status: [{' '.join(unready)}]")
    initialized = {"type": "Initialized", "status": "True", "lastTransitionTime": worker.initialized}
    if not worker.initialized:
        initialized.update(status="False", reason="ContainersNotInitialized", lastTransitionTime=worker.start_time)
    conditions = [initialized, {"type": "Ready", **readiness}, {"type": "ContainersReady", **readiness}]
    for condition in worker.pod.raw["status"].get("conditions") or ():
        if condition.get("type") not in _OWN_CONDITIONS:
            conditions.append(condition)
    if not worker.ended:
        conditions += worker.resize_conditions
    if worker.ending and worker.ending.disruption:
        disruption = {"reason": "TerminationByKubelet", "message": worker.ending.disruption, "lastTransitionTime": now}
        conditions = [each for each in conditions if each.get("type") != "DisruptionTarget"]
        conditions.append({"type": "DisruptionTarget", "status": "True", **disruption})
    return conditions


def _container(container: Container, waiting_for: str) -> Obj:
    spec, state = container.spec, container.state
    status = {
        "name": spec.name,
        "image": container.image,
        "imageID": "",
        "ready": state is TERMINATED and not container.exit_code if spec.role is INIT else container.ready,
        "started": state is RUNNING,
        "restartCount": container.restarts,
        "state": {state._value_: container.detail or {"reason": waiting_for}},
    }
    if spec.resources:
        status["resources"] = spec.resources
        if allocated := container.allocated.resources.get("requests"):
            status["allocatedResources"] = allocated
    if container.last:
        status["lastState"] = {"terminated": container.last}
    return status
