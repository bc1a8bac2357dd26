"""Runs defaults, admission and validation on objects, without a server."""

from contextlib import closing

from apiserver.client.clocks.virtual import VirtualLoop
from apiserver.model import kinds
from apiserver.model.bootstrap import system_objects
from apiserver.model.kinds import NAMESPACES, Kinds, kind_of
from apiserver.model.objects import EMPTY, Obj, key_of
from apiserver.model.requests import Request
from apiserver.registry.extension import NO_EXTENSION, Extension
from apiserver.registry.refusals import REFUSALS, as_api_error
from apiserver.registry.write.verbs import Verbs

READ_BY_ADMISSION = (NAMESPACES, kinds.PRIORITY_CLASSES, kinds.RUNTIME_CLASSES, kinds.LIMIT_RANGES)
_SKIPPED = (kinds.RESOURCE_QUOTAS,)  # quotas limit how much is created, and change no object


def admitted(objects: list[Obj], extension: Extension = NO_EXTENSION, calendar: float | None = None) -> list[Obj]:
    """Return the objects as the API server would store them, in the same order, or raise ApiError.

    Statuses and UIDs are kept, and missing namespaces are implied. An object of an unknown kind is left as it is.
    """
    with closing(VirtualLoop(calendar)) as loop:
        verbs = Verbs(loop.clock(), 0, extension)
    head, stored = verbs.head, list(objects)

    def create(request: Request) -> Obj:
        try:
            created: Obj = verbs.write(head.kinds[request.resource], request).body
        except REFUSALS as error:
            raise as_api_error(request, error) from None
        return created

    wanted = {index: request for index, obj in enumerate(objects) if (request := _creation(obj, head.kinds))}
    for request in _implied(list(wanted.values())):
        create(request)
    for index in sorted(wanted, key=lambda index: _rank(wanted[index].resource)):
        stored[index] = create(wanted[index])
    return stored


def _creation(obj: Obj, served: Kinds) -> Request | None:
    kind = kind_of(str(obj.get("apiVersion")), str(obj.get("kind")), served)
    if kind is None or kind.resource in _SKIPPED:
        return None
    namespace = ((obj.get("metadata") or EMPTY).get("namespace") or "default") if kind.namespaced else ""
    return Request(
        "create", kind.resource, namespace, body=obj, version=obj["apiVersion"].rpartition("/")[2], restore=True
    )


def _implied(given: list[Request]) -> list[Request]:
    """Return requests for the system's objects and the namespaces in use, except those that are given."""
    used = [Request("create", NAMESPACES, body={"metadata": {"name": r.namespace}}) for r in given if r.namespace]
    implied = {(request.resource, key_of(request.body)): request for request in system_objects() + used}
    for request in given:
        implied.pop((request.resource, (request.body.get("metadata") or EMPTY).get("name", "")), None)
    return list(implied.values())


def _rank(resource: str) -> int:
    return READ_BY_ADMISSION.index(resource) if resource in READ_BY_ADMISSION else len(READ_BY_ADMISSION)
