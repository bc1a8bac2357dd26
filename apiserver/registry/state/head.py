"""The head state: what is durable, plus the writes accepted since. Every check reads this."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from apiserver.client.clocks.clock import Clock
from apiserver.model import kinds
from apiserver.model.change import Change, ChangeType
from apiserver.model.core.gpu_allocation import annotated
from apiserver.model.core.node import parse_node
from apiserver.model.core.pod import Pod, parse_again, parse_pod
from apiserver.model.core.shape import Shape
from apiserver.model.encoding import to_msgpack
from apiserver.model.errors import ApiError, no_such_route, not_found, too_large
from apiserver.model.kinds import DEFINITIONS, NODES, PODS, Kind, Kinds, defined_kind, is_durable
from apiserver.model.objects import EMPTY, Obj, key_of
from apiserver.model.requests import Request
from apiserver.registry.state.device_usage import DeviceUsage
from apiserver.registry.state.node_usage import NodeUsage
from apiserver.registry.state.service_usage import ServiceUsage

MAX_OBJECT_BYTES = 2**20
NO_SPACE = 507

_BY_NAMESPACE = (kinds.LIMIT_RANGES, kinds.RESOURCE_QUOTAS, kinds.DISRUPTION_BUDGETS)
_POLICIES = (
    *(kinds.NAMESPACES, kinds.PRIORITY_CLASSES, kinds.RUNTIME_CLASSES, kinds.LIMIT_RANGES),
    *(kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS, kinds.CLUSTER_SETTINGS, DEFINITIONS),
)
_INDEXED = frozenset((*_BY_NAMESPACE, *_POLICIES, kinds.SERVICES, kinds.RESOURCE_CLAIMS))


def no_space(message: str) -> ApiError:
    return ApiError(NO_SPACE, "InsufficientStorage", message)


class Head:
    """Every object as of the last accepted write, whether or not the store has that write yet."""

    def __init__(self, clock: Clock, version: int, objects: Iterable[tuple[str, Obj]], fixed_kinds: Kinds) -> None:
        """`fixed_kinds` are served whatever CustomResourceDefinitions there are."""
        self.clock, self.version = clock, version
        self._fixed_kinds = fixed_kinds
        self.tables: dict[str, dict[str, Obj]] = defaultdict(dict)
        self.usage = NodeUsage()
        self.services = ServiceUsage()
        self.devices = DeviceUsage()
        self.pods_version = 0
        self.accepted: list[Change] = []  # the changes that the current request has made
        self.dry_run = False  # while it is set, writes are checked and change nothing
        self.full = ""  # while the store is full and takes only deletes: the advice on how to recover
        self.kinds = dict(fixed_kinds)
        self.derived: dict[tuple[str, ...], Any] = {}  # admission's caches, cleared when one of `policies` changes
        self.policies = set(_POLICIES)
        self._by_namespace: dict[tuple[str, str], dict[str, Obj]] = {}
        self._uids: dict[str, set[str]] = {}  # by resource; a set is built when it is first asked for
        for resource, obj in objects:
            key, parsed = key_of(obj), parse_pod(obj) if resource == PODS else None
            if parsed:
                self.pods_version = int(obj["metadata"]["resourceVersion"])
                self.usage.set_pod(key, parsed, self.pods_version)
            elif resource == NODES:
                self.usage.set_node(key, parse_node(obj))
            else:
                self._index(resource, key, obj, deleted=False)
            self.tables[resource][key] = obj

    def get(self, resource: str, namespace: str, name: str) -> Obj:
        obj = self.tables[resource].get(f"{namespace}/{name}" if namespace else name)
        if obj is None:
            raise not_found(resource, name)
        return obj

    def kind_for(self, request: Request) -> Kind:
        """Return the kind that a request names, and clear the request's namespace if the kind has none."""
        kind = self.kinds.get(request.resource)
        if kind is None or (request.subresource and request.subresource not in kind.subresources):
            raise no_such_route()
        if not kind.namespaced:
            request.namespace = ""
        return kind

    def has_uid(self, resource: str, uid: str) -> bool:
        if resource not in self._uids:
            self._uids[resource] = {obj["metadata"]["uid"] for obj in self.tables[resource].values()}
        return uid in self._uids[resource]

    def in_namespace(self, resource: str, namespace: str) -> Iterable[Obj]:
        """Return a namespace's objects. Only LimitRanges, ResourceQuotas and PodDisruptionBudgets are indexed so."""
        return self._by_namespace.get((resource, namespace), EMPTY).values()

    def put(
        self, resource: str, key: str, obj: Obj, placed_by: str = "", is_small: bool = False, shape: Shape | None = None
    ) -> Obj:
        """Accept a write, or raise and change nothing. `is_small` skips the size check, which costs an encoding."""
        table, version = self.tables[resource], self.version + 1
        previous, stored = table.get(key), obj.copy()
        stored["metadata"] = metadata = obj["metadata"].copy()
        metadata["resourceVersion"] = str(version)
        encoded = b"" if is_small or placed_by else to_msgpack(stored)
        # The size of a binding or a deletion is not checked, because a commit must not fail half way.
        if len(encoded) + len(key) > MAX_OBJECT_BYTES and is_durable(resource):
            raise too_large(f"the object is larger than the limit of {MAX_OBJECT_BYTES} bytes")
        if self.dry_run:
            return obj
        if self.full and is_durable(resource):
            raise no_space(self.full)
        type_: ChangeType = "MODIFIED" if previous else "ADDED"
        change = Change(type_, resource, key, stored, version, self.clock.now(), previous, encoded)
        if resource == PODS:
            if previous and obj["metadata"] is previous["metadata"]:
                pod = parse_again(self.usage.pods[key], stored, placed_by != "")
            else:
                pod = parse_pod(stored, shape)
                if pod.shape.gpu and pod.node and not (placed_by or pod.finished):
                    pod = self._with_devices(pod, change)
                    stored = pod.raw
            # All the pod's changes carry one string as their key, which every dict then finds by identity.
            change.key = key = pod.key
            change.value, change.parser, self.pods_version = pod, parse_pod, version
            self.usage.set_pod(key, pod, version, placed_by)
        elif resource == NODES:
            self.usage.set_node(key, change.parsed(parse_node))
        elif resource in _INDEXED:
            self._index(resource, key, stored, deleted=False)
        if not previous and resource in self._uids:
            self._uids[resource].add(metadata["uid"])
        table[key], self.version = stored, version
        self.accepted.append(change)
        return stored

    def remove(self, resource: str, key: str, last_state: Obj | None = None) -> Obj:
        previous, version = self.tables[resource][key], self.version + 1
        if self.dry_run:
            return last_state or previous
        last = (last_state or previous).copy()
        last["metadata"] = metadata = last["metadata"].copy()
        metadata["resourceVersion"] = str(version)
        change = Change("DELETED", resource, key, last, version, self.clock.now(), previous)
        if resource == PODS:
            change.value = parse_pod(last) if last_state else parse_again(self.usage.pods[key], last, False)
            change.key, change.parser, self.pods_version = change.value.key, parse_pod, version
            self.usage.set_pod(key, None, version)
        elif resource == NODES:
            self.usage.set_node(key, None)
        elif resource in _INDEXED:
            self._index(resource, key, last, deleted=True)
        if resource in self._uids:
            self._uids[resource].discard(metadata["uid"])
        del self.tables[resource][key]
        self.version = version
        self.accepted.append(change)
        return last

    def _with_devices(self, pod: Pod, change: Change) -> Pod:
        """Name the devices of a pod that is created on a node, and keep them if an update leaves them out."""
        old = self.usage.pods.get(change.key)
        shares = pod.gpus or old.gpus if old else self.usage.shares_for(pod, pod.node)
        if shares == pod.gpus:
            return pod
        change.object, change.encoded = annotated(pod.raw, shares), b""
        return parse_pod(change.object)

    def _index(self, resource: str, key: str, obj: Obj, deleted: bool) -> None:
        if resource in self.policies:
            self.derived.clear()
        if resource in _BY_NAMESPACE:
            neighbours = self._by_namespace.setdefault((resource, obj["metadata"]["namespace"]), {})
            neighbours[key] = obj
            if deleted:
                del neighbours[key]
        elif resource == kinds.SERVICES:
            self.services.set_service(key, None if deleted else obj)
        elif resource == kinds.RESOURCE_CLAIMS:
            self.devices.set_claim(key, None if deleted else obj)
        elif resource == DEFINITIONS and key not in self._fixed_kinds:
            self.kinds[key] = defined_kind(obj)
            if deleted:
                del self.kinds[key]
