"""Answers a request that is sent again after a lost reply, if performing it twice would fail or undo a later write."""

from apiserver.model.kinds import PODS
from apiserver.model.objects import EMPTY, object_key
from apiserver.model.requests import Reply, Request
from apiserver.registry.state.head import Head

_SUCCESS = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success"}
_PROGRESS = {"Pending": 0, "Running": 1, "Succeeded": 2, "Failed": 2}


def earlier_outcome(head: Head, request: Request) -> Reply | None:
    """Return the reply that an earlier copy got, if the state shows that the request has nothing left to do."""
    obj = head.tables.get(request.resource, EMPTY).get(object_key(request.namespace, request.name))
    if request.verb == "delete" and request.name and obj is None:
        return Reply(200, _SUCCESS)
    if request.resource != PODS or obj is None:
        return None
    body = request.body or EMPTY
    if request.subresource == "binding" and obj["spec"].get("nodeName") == body["target"]["name"]:
        return Reply(201, _SUCCESS)
    if request.subresource == "status" and (phase := (body.get("status") or EMPTY).get("phase")) in _PROGRESS:
        # A batch that starts a pod and then ends it must not restart the pod when it is resent.
        return Reply(200, obj) if _PROGRESS[phase] < _PROGRESS.get(obj["status"].get("phase"), 0) else None
    return None
