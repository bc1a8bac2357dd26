"""The requests with which kube-scheduler allocates, reserves and frees a ResourceClaim."""

from apiserver.client.context import Context
from apiserver.model.core.pod import Pod
from apiserver.model.devices.objects import CLAIM_FINALIZER, consumer
from apiserver.model.kinds import RESOURCE_CLAIMS
from apiserver.model.objects import EMPTY, Obj, key_of, with_metadata
from apiserver.model.requests import Reply, Request, Verb
from schedulers.engines.kube.api import AttemptError

_TRIES, _RETRY_SECONDS = 5, 0.01  # client-go's DefaultRetry
_CONFLICT = 409


async def bind_claim(context: Context, claim: Obj, allocation: Obj | None, pod: Pod) -> Obj:
    """Reserve the claim for the pod, allocate it too if `allocation` is given, and return it as stored."""
    for tried in range(_TRIES):
        if tried:
            await context.clock.sleep(_RETRY_SECONDS)
            reply = await context.client.send(_request("get", claim))
            if not reply.ok:
                raise AttemptError(f"get updated claim {key_of(claim)} after conflict: {reply.body['message']}")
            claim = reply.body
        step, reply = await _try_to_bind(context, claim, allocation, pod)
        if reply.code != _CONFLICT:
            break
    if not reply.ok:
        raise AttemptError(f"add {step} to claim {key_of(claim)}: {reply.body['message']}")
    stored: Obj = reply.body
    return stored


def unreservation(claim: Obj, pod: Pod) -> Request:
    removal = {"reservedFor": [{"$patch": "delete", "uid": pod.uid}]}
    request = _request("patch", claim, {"metadata": {"uid": claim["metadata"]["uid"]}, "status": removal}, "status")
    request.patch_type = "strategic"
    return request


def deallocation(claim: Obj) -> Request:
    return _request("update", claim, claim | {"status": {}}, "status")


async def _try_to_bind(context: Context, claim: Obj, allocation: Obj | None, pod: Pod) -> tuple[str, Reply]:
    """Return what the last request was to add, and its reply."""
    if "deletionTimestamp" in claim["metadata"]:
        raise AttemptError(f"claim {key_of(claim)} got deleted in the meantime")
    status = dict(claim.get("status") or EMPTY)
    if allocation is not None:
        if status.get("allocation") is not None:
            raise AttemptError(f"claim {key_of(claim)} got allocated elsewhere in the meantime")
        status["allocation"] = allocation
        if CLAIM_FINALIZER not in (finalizers := claim["metadata"].get("finalizers") or ()):
            protected = with_metadata(claim, finalizers=[*finalizers, CLAIM_FINALIZER])
            if not (reply := await context.client.send(_request("update", claim, protected))).ok:
                return "finalizer", reply
            claim = reply.body
    status["reservedFor"] = [*(status.get("reservedFor") or ()), consumer(pod)]
    reply = await context.client.send(_request("update", claim, claim | {"status": status}, "status"))
    return "reservation" if allocation is None else "allocation and reservation", reply


def _request(verb: Verb, claim: Obj, body: Obj | None = None, subresource: str = "") -> Request:
    return Request(verb, RESOURCE_CLAIMS, claim["metadata"]["namespace"], claim["metadata"]["name"], body, subresource)
