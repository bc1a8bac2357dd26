"""The statuses that a kubelet reports."""

from apiserver.model.fit import REJECTED_PREFIX, Rejection
from apiserver.model.objects import Obj, conditions_with
from apiserver.model.pod import Pod


def rejected(rejection: Rejection, now: str) -> Obj:
    message = REJECTED_PREFIX + rejection.message
    return {"phase": "Failed", "reason": rejection.reason, "message": message, "startTime": now}


def running(pod: Pod, now: str) -> Obj:
    return {
        "phase": "Running",
        "startTime": now,
        "conditions": _conditions(pod, {"status": "True", "lastTransitionTime": now}, now),
        "containerStatuses": _containers(pod, {"running": {"startedAt": now}}, ready=True),
    }


def finished(pod: Pod, exit_code: int, started: str, now: str) -> Obj:
    reason = "Error" if exit_code else "Completed"
    state = {"exitCode": exit_code, "reason": reason, "startedAt": started, "finishedAt": now}
    why = "PodFailed" if exit_code else "PodCompleted"
    return {
        "phase": "Failed" if exit_code else "Succeeded",
        "conditions": _conditions(pod, {"status": "False", "reason": why, "lastTransitionTime": now}, started),
        "containerStatuses": _containers(pod, {"terminated": state}, ready=False),
    }


def _conditions(pod: Pod, readiness: Obj, started: str) -> list[Obj]:
    return conditions_with(
        pod.raw,
        {"type": "Initialized", "status": "True", "lastTransitionTime": started},
        {"type": "Ready", **readiness},
        {"type": "ContainersReady", **readiness},
    )


def _containers(pod: Pod, state: Obj, ready: bool) -> list[Obj]:
    return [
        {
            "name": container["name"],
            "image": container.get("image", ""),
            "imageID": "",
            "ready": ready,
            "started": ready,
            "restartCount": 0,
            "state": state,
        }
        for container in pod.shape.spec["containers"]
    ]
