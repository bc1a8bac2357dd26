"""Requests and replies. They have the same shape in process, on the batch route and behind the standard paths."""

from typing import Any, Literal

from msgspec import Struct

from apiserver.model.core.pod import Pod
from apiserver.model.errors import ApiError
from apiserver.model.kinds import EVENTS, PODS
from apiserver.model.objects import Obj
from apiserver.model.transaction import Transaction

Verb = Literal["get", "list", "create", "update", "patch", "delete", "deletecollection", "commit"]
# An upsert creates the object, or else merges into it. Unlike an apply, it owns and removes nothing.
PatchType = Literal["merge", "strategic", "json", "apply", "upsert"]
ObjectId = tuple[str, str, str]  # resource, namespace and name

FIELD_MANAGER = "fieldManager"  # the option that names a writer in `managedFields`


class Request(Struct, gc=False, omit_defaults=True):
    """One call to the API server."""

    verb: Verb
    resource: str
    namespace: str = ""
    name: str = ""
    body: Any = None
    subresource: str = ""
    options: dict[str, str] = {}  # the query parameters of the standard path
    transaction: Transaction | None = None
    quiet: bool = False  # on success, the sender needs no body
    resent: bool = False  # an earlier copy may have landed
    patch_type: PatchType = "merge"
    version: str = ""  # the API version, for a kind that is served in several
    restore: bool = False  # the object comes from a dump: its UID and status are kept
    housekeeping: bool = False  # it only frees the emulator's memory, and no real client would send it


class OwnRequest(Request, gc=False):
    """A status, event, Lease or deletion that a component has built, and that a registry in its process need not check.

    Nothing on the wire marks it: a server decodes it as a plain Request, and checks it like any other.
    """


class Reply(Struct, array_like=True, gc=False):
    """The API server's answer to a request: an HTTP status code, an object or a Status, and warnings."""

    code: int
    body: Any = None
    warnings: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.code < 300

    def result(self) -> Any:
        if not self.ok:
            raise ApiError.from_status(self.body)
        return self.body


def create(resource: str, obj: Obj) -> Request:
    return Request("create", resource, obj["metadata"].get("namespace", ""), "", obj)


def create_own(resource: str, obj: Obj) -> Request:
    """Make a request to create an object that a component has built from checked parts."""
    return OwnRequest("create", resource, obj["metadata"].get("namespace", ""), "", obj)


def patch(resource: str, obj: Obj, changes: Obj, subresource: str = "") -> Request:
    """Make a merge patch that states the object's UID, so that it cannot change a later object of the same name."""
    metadata = obj["metadata"]
    body = {**changes, "metadata": {**changes.get("metadata", {}), "uid": metadata["uid"]}}
    return Request("patch", resource, metadata.get("namespace", ""), metadata["name"], body, subresource)


def patch_status(resource: str, obj: Obj, status: Obj, manager: str = "") -> Request:
    """Make a merge patch of a status. `manager` names a writer other than kube-controller-manager."""
    metadata = obj["metadata"]
    body = {"status": status, "metadata": {"uid": metadata["uid"]}}
    request = OwnRequest("patch", resource, metadata.get("namespace", ""), metadata["name"], body, "status")
    if manager and "managedFields" in metadata:
        request.options = {FIELD_MANAGER: manager}
    return request


def delete(resource: str, obj: Obj, grace: int | None = None, propagation: str = "Background") -> Request:
    metadata = obj["metadata"]
    options = {"preconditions": {"uid": metadata["uid"]}, "gracePeriodSeconds": grace, "propagationPolicy": propagation}
    return OwnRequest("delete", resource, metadata.get("namespace", ""), metadata["name"], options)


def evict(pod: Obj) -> Request:
    """Make an eviction: a deletion that a disruption budget may refuse with a 429."""
    metadata = pod["metadata"]
    body = {"metadata": {"name": metadata["name"]}, "deleteOptions": {"preconditions": {"uid": metadata["uid"]}}}
    return Request("create", PODS, metadata["namespace"], metadata["name"], body, "eviction")


def bind(pod: Pod, node: str) -> Request:
    binding = {"metadata": {"name": pod.name, "uid": pod.uid}, "target": {"kind": "Node", "name": node}}
    return Request("create", PODS, pod.namespace, pod.name, binding, "binding")


def commit(transaction: Transaction) -> Request:
    """Make a request to commit a transaction. The reply's body has a Verdict for each placement, in order."""
    return Request("commit", PODS, transaction=transaction)


def event(about: Obj, type_: str, reason: str, message: str, source: str, timestamp: str) -> Request:
    metadata = about["metadata"]
    involved = {"apiVersion": about["apiVersion"], "kind": about["kind"]}
    for key in ("namespace", "name", "uid"):
        if key in metadata:
            involved[key] = metadata[key]
    namespace = metadata.get("namespace", "default")
    body = {
        "metadata": {"generateName": f"{metadata['name']}.", "namespace": namespace},
        "involvedObject": involved,
        "type": type_,
        "reason": reason,
        "message": message,
        "source": {"component": source},
        "firstTimestamp": timestamp,
        "lastTimestamp": timestamp,
        "count": 1,
    }
    return OwnRequest("create", EVENTS, namespace, "", body)


def object_id(request: Request) -> ObjectId:
    """Return the object that a write is about. Its name is empty if the server is to generate one."""
    return request.resource, request.namespace, request.name or request.body["metadata"].get("name", "")
