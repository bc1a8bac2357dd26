"""Create, update, patch and delete, on the head state."""

from collections import deque
from random import Random

from apiserver.model import errors
from apiserver.model.kinds import EVENTS, NAMESPACES, PODS, Kind
from apiserver.model.objects import EMPTY, Obj, merge_patch, object_key, with_metadata
from apiserver.model.randomness import generated_name, new_uid, stream
from apiserver.model.requests import Request
from apiserver.registry.head import Head
from apiserver.registry.rules import RULES, FieldError, check_metadata

EVENT_TTL_SECONDS = 3600
MAX_EVENTS = 10_000

_SERVER_FIELDS = (
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
)
_STALE = "the object has been modified; please apply your changes to the latest version and try again"


class Verbs:
    def __init__(self, head: Head, seed: int) -> None:
        self._head = head
        self._seed, self._first_version = seed, head.version
        self._streams: dict[str, Random] = {}
        self._events = deque((head.clock.now(), key) for key in head.tables[EVENTS])

    def create(self, kind: Kind, request: Request) -> Obj:
        head, resource, namespace = self._head, kind.resource, request.namespace
        metadata = dict(request.body.get("metadata") or EMPTY)
        _check_identity(kind, request, metadata)
        if kind.namespaced:
            metadata["namespace"] = namespace = namespace or "default"
            head.get(NAMESPACES, "", namespace)
        else:
            metadata.pop("namespace", None)
        random, table = self._random(resource), head.tables[resource]
        if not metadata.get("name"):
            if not metadata.get("generateName"):
                raise errors.invalid(kind.name, "", "metadata.name", "Required value: name or generateName is required")
            while True:
                metadata["name"] = generated_name(metadata["generateName"], random.getrandbits(32))
                if object_key(namespace, metadata["name"]) not in table:
                    break
        for field in _SERVER_FIELDS:
            metadata.pop(field, None)
        metadata["uid"], metadata["creationTimestamp"] = new_uid(random), head.clock.timestamp()
        obj = {"apiVersion": kind.api_version, "kind": kind.name, **request.body, "metadata": metadata}
        obj = _prepared(kind, obj, None)
        key = object_key(namespace, metadata["name"])
        if key in table:
            raise errors.already_exists(resource, metadata["name"])
        stored = head.put(resource, key, obj)
        if resource == EVENTS:
            self._expire_events(key)
        return stored

    def update(self, kind: Kind, request: Request) -> Obj:
        old = self._head.get(kind.resource, request.namespace, request.name)
        return self._replace(kind, request, old, request.body)

    def patch(self, kind: Kind, request: Request) -> Obj:
        old = self._head.get(kind.resource, request.namespace, request.name)
        return self._replace(kind, request, old, merge_patch(old, request.body))

    def delete(self, kind: Kind, request: Request) -> Obj:
        head, options = self._head, request.body or EMPTY
        old = head.get(kind.resource, request.namespace, request.name)
        _check_preconditions(kind, old, options.get("preconditions") or EMPTY)
        key = object_key(request.namespace, request.name)
        grace = self._grace(key, options) if kind.resource == PODS else 0
        if not grace:
            return head.remove(kind.resource, key)
        if grace >= old["metadata"].get("deletionGracePeriodSeconds", grace + 1):
            return old
        marked = with_metadata(old, deletionTimestamp=head.clock.timestamp(grace), deletionGracePeriodSeconds=grace)
        return head.put(kind.resource, key, marked)

    def _grace(self, key: str, options: Obj) -> int:
        pod = self._head.ledger.pods[key]
        if not pod.node or pod.finished:
            return 0
        asked = options.get("gracePeriodSeconds")
        return max(0, int(pod.shape.spec["terminationGracePeriodSeconds"] if asked is None else asked))

    def _replace(self, kind: Kind, request: Request, old: Obj, sent: Obj) -> Obj:
        metadata = sent.get("metadata") or EMPTY
        if metadata.get("name") != request.name:
            raise errors.bad_request("the name of the object does not match the name on the URL")
        _check_preconditions(kind, old, metadata)
        if request.subresource == "status":
            new = {**old, "status": sent.get("status") or {}}
            if kind.resource != PODS and kind.resource in RULES:
                new = _prepared(kind, new, new)
        else:
            _check_identity(kind, request, metadata)
            kept = {k: old["metadata"][k] for k in (*_SERVER_FIELDS, "namespace") if k in old["metadata"]}
            given = {key: value for key, value in metadata.items() if key not in _SERVER_FIELDS}
            new = {"apiVersion": kind.api_version, "kind": kind.name, **sent, "metadata": given | kept}
            if kind.has_status:
                new["status"] = old.get("status") or {}
            new = _prepared(kind, new, old)
        if new == old:
            return old
        return self._head.put(kind.resource, object_key(request.namespace, request.name), new)

    def _random(self, resource: str) -> Random:
        if resource not in self._streams:
            # The version keeps a restarted server from dealing the same UIDs again.
            self._streams[resource] = stream(self._seed, f"uids/{resource}/{self._first_version}")
        return self._streams[resource]

    def _expire_events(self, newest: str) -> None:
        now, events = self._head.clock.now(), self._events
        events.append((now, newest))
        while len(events) > MAX_EVENTS or events[0][0] < now - EVENT_TTL_SECONDS:
            _, key = events.popleft()
            if key in self._head.tables[EVENTS]:
                self._head.remove(EVENTS, key)


def _prepared(kind: Kind, obj: Obj, old: Obj | None) -> Obj:
    try:
        check_metadata(obj["metadata"], any_name=kind.resource == EVENTS)
        rule = RULES.get(kind.resource)
        return rule(obj, old) if rule else obj
    except FieldError as error:
        raise errors.invalid(kind.name, obj["metadata"]["name"], error.field, str(error)) from None


def _check_identity(kind: Kind, request: Request, metadata: Obj) -> None:
    if request.body.get("kind", kind.name) != kind.name:
        raise errors.bad_request(f"{request.body['kind']} cannot be handled as a {kind.name}")
    if kind.namespaced and request.namespace and (metadata.get("namespace") or request.namespace) != request.namespace:
        raise errors.bad_request(
            "the namespace of the provided object does not match the namespace sent on the request"
        )


def _check_preconditions(kind: Kind, old: Obj, wanted: Obj) -> None:
    stored = old["metadata"]
    if (uid := wanted.get("uid")) and uid != stored["uid"]:
        cause = f"Precondition failed: UID in precondition: {uid}, UID in object meta: {stored['uid']}"
        raise errors.conflict(kind.resource, stored["name"], cause)
    if (version := wanted.get("resourceVersion")) and version != stored["resourceVersion"]:
        raise errors.conflict(kind.resource, stored["name"], _STALE)
