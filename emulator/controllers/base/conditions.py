"""Reading and writing the conditions of any object."""

from apiserver.model import requests
from apiserver.model.objects import EMPTY, Obj, condition_of
from apiserver.model.requests import Request


def status_of(obj: Obj, type_: str) -> str:
    """Return the condition's status: True, False or Unknown, or "" if the object has no such condition."""
    return str((condition_of(obj, type_) or EMPTY).get("status", ""))


def holds(obj: Obj, type_: str) -> bool:
    condition = condition_of(obj, type_)
    return condition is not None and condition.get("status") == "True"


def set_conditions(resource: str, obj: Obj, now: str, *conditions: Obj) -> Request:
    """Return a patch that merges conditions by type, so that those a kubelet has written meanwhile are kept."""
    request = requests.patch_status(
        resource, obj, {"conditions": [{**each, "lastTransitionTime": now} for each in conditions]}
    )
    request.patch_type = "strategic"
    return request


def disruption_target(reason: str, message: str) -> Obj:
    return {"type": "DisruptionTarget", "status": "True", "reason": reason, "message": message}
