"""The head state: what is durable, plus the writes accepted since. Every check reads this."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec import msgpack

from apiserver.client.clock import Clock
from apiserver.model import kinds
from apiserver.model.change import Change, ChangeType
from apiserver.model.errors import not_found, too_large
from apiserver.model.kinds import DEFINITIONS, KINDS, NODES, PODS, defined_kind, is_durable
from apiserver.model.node import parse_node
from apiserver.model.objects import EMPTY, Obj, key_of, object_key
from apiserver.model.pod import parse_again, parse_pod
from apiserver.registry.ledger import Ledger

MAX_OBJECT_BYTES = 2**20

_BY_NAMESPACE = (kinds.LIMIT_RANGES, kinds.RESOURCE_QUOTAS, kinds.DISRUPTION_BUDGETS)
_POLICIES = (
    *(kinds.NAMESPACES, kinds.PRIORITY_CLASSES, kinds.RUNTIME_CLASSES, kinds.LIMIT_RANGES),
    *(kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS, kinds.CLUSTER_SETTINGS, DEFINITIONS),
)
_encode = msgpack.Encoder().encode


class Head:
    def __init__(self, clock: Clock, version: int, objects: Iterable[tuple[str, Obj]], encodes: bool = True) -> None:
        self.clock, self.version = clock, version
        self._encodes = encodes  # False if no change ever leaves the process
        self.tables: dict[str, dict[str, Obj]] = defaultdict(dict)
        self.ledger = Ledger()
        self.pods_version = 0
        self.accepted: list[Change] = []  # by the request in hand
        self.dry_run = False  # while it is set, writes are checked and change nothing
        self.kinds = dict(KINDS)
        self.derived: dict[tuple[str, ...], Any] = {}  # what admission makes of the policies, until one changes
        self._by_namespace: dict[tuple[str, str], dict[str, Obj]] = {}
        for resource, obj in objects:
            change = Change("ADDED", resource, key_of(obj), obj, int(obj["metadata"]["resourceVersion"]))
            self._apply(change, "")

    def get(self, resource: str, namespace: str, name: str) -> Obj:
        obj = self.tables[resource].get(object_key(namespace, name))
        if obj is None:
            raise not_found(resource, name)
        return obj

    def in_namespace(self, resource: str, namespace: str) -> Iterable[Obj]:
        """For limit ranges, quotas and disruption budgets."""
        return self._by_namespace.get((resource, namespace), EMPTY).values()

    def put(self, resource: str, key: str, obj: Obj, placed_by: str = "", routine: bool = False) -> Obj:
        """Accept a write. Nothing changes if it raises. A `routine` one is known to be of an ordinary size."""
        previous = self.tables[resource].get(key)
        # Bindings are not measured, nor are deletions: a commit must not fail half way.
        measured = not placed_by and (self._encodes or not routine)
        return self._accept("MODIFIED" if previous else "ADDED", resource, key, obj, previous, placed_by, measured)

    def remove(self, resource: str, key: str, last_state: Obj | None = None) -> Obj:
        previous = self.tables[resource][key]
        return self._accept("DELETED", resource, key, last_state or previous, previous, "", False)

    def _accept(
        self,
        type_: ChangeType,
        resource: str,
        key: str,
        sent: Obj,
        previous: Obj | None,
        placed_by: str,
        measured: bool,
    ) -> Obj:
        version, obj = self.version + 1, sent.copy()
        obj["metadata"] = metadata = sent["metadata"].copy()
        metadata["resourceVersion"] = str(version)
        encoded = _encode(obj) if measured or self._encodes else b""
        if measured and len(encoded) > MAX_OBJECT_BYTES and is_durable(resource):
            raise too_large(f"the object is larger than the limit of {MAX_OBJECT_BYTES} bytes")
        if self.dry_run:
            return sent
        change = Change(type_, resource, key, obj, version, self.clock.now(), previous, encoded)
        if resource == PODS and previous and sent["metadata"] is previous["metadata"]:
            change.value, change.parser = parse_again(self.ledger.pods[key], obj, bool(placed_by)), parse_pod
        self._apply(change, placed_by)
        self.version = version
        self.accepted.append(change)
        return obj

    def _apply(self, change: Change, placed_by: str) -> None:
        resource, key, deleted = change.resource, change.key, change.type == "DELETED"
        if resource == PODS:
            pod = change.parsed(parse_pod)  # first, as it may raise
            self.ledger.set_pod(key, None if deleted else pod, change.version, placed_by)
            self.pods_version = change.version
        elif resource == NODES:
            self.ledger.set_node(key, None if deleted else change.parsed(parse_node))
        else:
            self._index(resource, key, change.object, deleted)
        if deleted:
            del self.tables[resource][key]
        else:
            self.tables[resource][key] = change.object

    def _index(self, resource: str, key: str, obj: Obj, deleted: bool) -> None:
        if resource in _POLICIES:
            self.derived.clear()
        if resource in _BY_NAMESPACE:
            neighbours = self._by_namespace.setdefault((resource, obj["metadata"]["namespace"]), {})
            neighbours[key] = obj
            if deleted:
                del neighbours[key]
        elif resource == DEFINITIONS and key not in KINDS:
            self.kinds[key] = defined_kind(obj)
            if deleted:
                del self.kinds[key]
