"""A pod's `readinessGates`: conditions that other components set, and that must be True for the pod to be Ready."""

from apiserver.model.core.resizing import RESIZE_IN_PROGRESS, RESIZE_PENDING
from apiserver.model.kinds import PODS
from apiserver.model.objects import Obj, condition_of
from apiserver.model.requests import Request

GATES_NOT_READY = "ReadinessGatesNotReady"
OWN_CONDITIONS = frozenset(("Initialized", "Ready", "ContainersReady", RESIZE_PENDING, RESIZE_IN_PROGRESS))


def closed_gates(gates: tuple[str, ...], pod: Obj) -> str:
    """Return upstream's message about the gates that are not True, or "" if all are True."""
    messages = []
    for gate in gates:
        if not (condition := condition_of(pod, gate)):
            messages.append(f'corresponding condition of pod readiness gate "{gate}" does not exist.')
        elif condition.get("status") != "True":
            messages.append(f'the status of pod readiness gate "{gate}" is not "True", but {condition.get("status")}')
    return ", ".join(messages)


def status_patch(pod: Obj, status: Obj, gates: tuple[str, ...]) -> Request:
    """Return a strategic patch, which cannot undo a gate's condition that was set while the patch was in flight."""
    kept = [{"reason": None, "message": None} | each for each in status["conditions"] if each["type"] not in gates]
    gone = OWN_CONDITIONS - {each["type"] for each in kept}
    conditions = kept + [{"type": type_, "$patch": "delete"} for type_ in sorted(gone)]
    metadata = pod["metadata"]
    body = {"metadata": {"uid": metadata["uid"]}, "status": status | {"conditions": conditions}}
    return Request("patch", PODS, metadata["namespace"], metadata["name"], body, "status", patch_type="strategic")
