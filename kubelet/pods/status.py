"""The statuses that a kubelet reports."""

from typing import NamedTuple, Protocol

from msgspec import Struct

from apiserver.model.core.fit import REJECTED_PREFIX, Rejection
from apiserver.model.core.pod import Pod
from apiserver.model.objects import Obj, reusing_last
from kubelet.pods.container import TERMINATED, Container, State
from kubelet.pods.readiness_gates import GATES_NOT_READY, OWN_CONDITIONS
from kubelet.pods.spec import INIT, ContainerSpec, PodSpec


class Ending(NamedTuple):
    """Why the kubelet fails a pod."""

    reason: str
    message: str
    disruption: str = ""  # the message of the pod's DisruptionTarget condition, if the pod gets one


class PodState(Protocol):
    """The fields of a pod's worker that the pod's status shows."""

    pod: Pod
    spec: PodSpec
    containers: list[Container]
    phase: str
    start_time: str
    initialized: str
    ready: bool
    ready_since: str
    closed_gates: str
    containers_since: str
    ended: bool
    ending: Ending | None
    resize_conditions: tuple[Obj, ...]


class _ContainerFacts(Struct, gc=False):
    spec: ContainerSpec
    allocated: ContainerSpec
    image: str
    state: State
    detail: Obj | None
    last: Obj | None
    ready: bool
    restarts: int
    exit_code: int
    started: bool


class _PodFacts(Struct, gc=False):
    """Everything that a status is built from, so that pods with equal facts can share one status."""

    containers: list[_ContainerFacts]
    init_count: int
    phase: str
    start_time: str
    initialized: str
    ready: bool
    ready_since: str
    closed_gates: str
    containers_since: str
    ended: bool
    ending: Ending | None
    conditions: list[Obj] | None  # the pod's conditions, as the kubelet last saw them
    resize_conditions: tuple[Obj, ...]


def rejected(rejection: Rejection, now: str) -> Obj:
    message = REJECTED_PREFIX + rejection.message
    return {"phase": "Failed", "reason": rejection.reason, "message": message, "startTime": now}


def pod_status(worker: PodState, now: str) -> Obj:
    containers = [
        _ContainerFacts(
            c.spec, c.allocated, c.image, c.state, c.detail, c.last, c.ready, c.restarts, c.exit_code, c.started
        )
        for c in worker.containers
    ]
    facts = _PodFacts(
        containers,
        worker.spec.init_count,
        worker.phase,
        worker.start_time,
        worker.initialized,
        worker.ready,
        worker.ready_since,
        worker.closed_gates,
        worker.containers_since,
        worker.ended,
        worker.ending,
        worker.pod.raw["status"].get("conditions"),
        worker.resize_conditions,
    )
    return _status(facts, now)


@reusing_last
def _status(pod: _PodFacts, now: str) -> Obj:
    init_count, ending = pod.init_count, pod.ending
    waiting_for = "PodInitializing" if init_count else "ContainerCreating"
    containers = [_container(each, waiting_for) for each in pod.containers]
    status = {
        "phase": pod.phase,
        "startTime": pod.start_time,
        "conditions": _conditions(pod, now),
        "containerStatuses": containers[init_count:] if init_count else containers,
    }
    if init_count:
        status["initContainerStatuses"] = containers[:init_count]
    if ending and pod.ended:
        status["reason"], status["message"] = ending.reason, ending.message
    return status


def _conditions(pod: _PodFacts, now: str) -> list[Obj]:
    readiness = {"status": "True" if pod.ready else "False", "lastTransitionTime": pod.ready_since}
    if pod.ended:
        readiness["reason"] = "PodFailed" if pod.phase == "Failed" else "PodCompleted"
    elif pod.closed_gates:
        readiness.update(reason=GATES_NOT_READY, message=pod.closed_gates)
    elif not pod.ready:
        unready = [each.spec.name for each in pod.containers if each.spec.role is not INIT and not each.ready]
        readiness.update(reason="ContainersNotReady", message=f"containers with unready status: [{' '.join(unready)}]")
    initialized = {"type": "Initialized", "status": "True", "lastTransitionTime": pod.initialized}
    if not pod.initialized:
        initialized.update(status="False", reason="ContainersNotInitialized", lastTransitionTime=pod.start_time)
    containers = {"type": "ContainersReady", **({"status": "True"} if pod.closed_gates else readiness)}
    containers["lastTransitionTime"] = pod.containers_since
    conditions = [initialized, {"type": "Ready", **readiness}, containers]
    for condition in pod.conditions or ():
        if condition.get("type") not in OWN_CONDITIONS:
            conditions.append(condition)
    if not pod.ended:
        conditions += pod.resize_conditions
    if pod.ending and pod.ending.disruption:
        disruption = {"reason": "TerminationByKubelet", "message": pod.ending.disruption, "lastTransitionTime": now}
        conditions = [each for each in conditions if each.get("type") != "DisruptionTarget"]
        conditions.append({"type": "DisruptionTarget", "status": "True", **disruption})
    return conditions


def _container(container: _ContainerFacts, waiting_for: str) -> Obj:
    spec, state = container.spec, container.state
    status = {
        "name": spec.name,
        "image": container.image,
        "imageID": "",
        "ready": state is TERMINATED and not container.exit_code if spec.role is INIT else container.ready,
        "started": container.started,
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
