"""The scheduler's writes about pods: conditions, nominations, events, and the deletion of a victim."""

from apiserver.client.clocks.clock import Clock
from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import PODS
from apiserver.model.objects import Obj, condition_of, conditions_with
from apiserver.model.requests import Request
from schedulers.engines.kube.plugins.default_preemption import PREEMPTION_REASON

UNSCHEDULABLE, SCHEDULER_ERROR = "Unschedulable", "SchedulerError"

_MAX_EVENT_LENGTH = 1024


def not_scheduled(pod: Pod, reason: str, message: str, nominated: str | None, clock: Clock, raced: bool) -> Request:
    """Return the patch that sets PodScheduled to False.

    `raced` says that another replica may bind the pod meanwhile. The patch then carries a resourceVersion, so that it
    cannot overwrite the condition of a bound pod.
    """
    before = condition_of(pod.raw, "PodScheduled")
    since = before.get("lastTransitionTime") if before and before.get("status") == "False" else None
    condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
    status: Obj = {
        "conditions": conditions_with(pod.raw, {**condition, "lastTransitionTime": since or clock.timestamp()})
    }
    if nominated is not None:
        status["nominatedNodeName"] = nominated or None
    request = requests.patch_status(PODS, pod.raw, status, "kube-scheduler")
    if raced:
        request.body["metadata"]["resourceVersion"] = pod.raw["metadata"]["resourceVersion"]
    return request


def failed_scheduling(pod: Pod, message: str, clock: Clock) -> Request:
    if len(message) > _MAX_EVENT_LENGTH:
        message = f"{message[: _MAX_EVENT_LENGTH - 4]} ..."
    return requests.event(pod.raw, "Warning", "FailedScheduling", message, pod.shape.scheduler, clock.timestamp())


def nomination_ended(pod: Pod) -> Request:
    return requests.patch_status(PODS, pod.raw, {"nominatedNodeName": None}, "kube-scheduler")


def preemption_of(victim: Pod, preemptor: Pod, node: str, clock: Clock) -> list[Request]:
    scheduler, now = preemptor.shape.scheduler, clock.timestamp()
    condition = {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": PREEMPTION_REASON,
        "message": f"{scheduler}: preempting to accommodate a higher priority pod",
        "lastTransitionTime": now,
    }
    return [
        requests.patch_status(
            PODS, victim.raw, {"conditions": conditions_with(victim.raw, condition)}, "kube-scheduler"
        ),
        requests.delete(PODS, victim.raw),
        requests.event(
            victim.raw, "Normal", "Preempted", f"Preempted by pod {preemptor.uid} on node {node}", scheduler, now
        ),
    ]
