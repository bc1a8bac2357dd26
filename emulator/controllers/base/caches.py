"""One informer for each kind, shared by all controllers. A pod's change goes only to the controllers concerned."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from heapq import heappop, heappush
from itertools import count
from typing import Any, TypeVar

from apiserver.client.clocks.clock import resolve
from apiserver.client.context import Context
from apiserver.client.informer import Informer, unparsed
from apiserver.model.core.node import Node, parse_node
from apiserver.model.core.pod import Pod, parse_pod
from apiserver.model.errors import ApiError
from apiserver.model.kinds import NODES, PODS, Kinds
from apiserver.model.objects import Obj, object_key

T = TypeVar("T")

OnObject = Callable[[Obj | None, Obj | None], None]
OnNode = Callable[[Node | None, Node | None], None]
OnPod = Callable[[Pod | None, Pod | None], None]

NO_OWNER = ""

_OWNERS = "ownerReferences"


class _Cache(Informer[T]):
    """An informer that lets a controller wait until the cache shows a given write."""

    def __init__(
        self,
        context: Context,
        resource: str,
        parse: Callable[[Obj], T],
        on_change: Callable[[T | None, T | None], None],
    ) -> None:
        super().__init__(context, resource, parse, on_change, after_batch=self._wake)
        self.listed = False
        self.relist_handlers: list[Callable[[], None]] = []
        self._waiters: list[tuple[int, int, asyncio.Future[None]]] = []
        self._order = count()

    async def start(self) -> None:
        try:
            await super().start()
        except ApiError as error:
            if error.code != 404:
                raise
            self.listed = False  # the kind's CustomResourceDefinition is gone
            self._replace({})
            return
        for handler in self.relist_handlers if self.listed else ():
            handler()
        self.listed = True

    async def reach(self, version: int) -> None:
        if self.version < version:
            future = asyncio.get_running_loop().create_future()
            heappush(self._waiters, (version, next(self._order), future))
            await future

    def _wake(self) -> None:
        while self._waiters and self._waiters[0][0] <= self.version:
            resolve(heappop(self._waiters)[2], None)


class Caches:
    """The shared informers. Controllers subscribe when they are built, and handlers get `(old, new)`."""

    def __init__(self, context: Context, kinds: Kinds) -> None:
        """`kinds` are those that are served without a CustomResourceDefinition."""
        self._context, self.kinds = context, kinds
        self._resources = {(kind.api_version, kind.name): resource for resource, kind in kinds.items()}
        self._handlers: dict[str, list[OnObject]] = defaultdict(list)
        self._by_owner: dict[str, list[OnPod]] = defaultdict(list)
        self.node_handlers: list[OnNode] = []
        self.pod_handlers: list[OnPod] = []  # every change of every pod: costly, so subscribe only when needed
        self.bound_handlers: list[Callable[[Pod], None]] = []  # a pod is first seen on a node
        self.ending_handlers: list[Callable[[Pod], None]] = []  # any change of a finished or terminating pod
        self.added_handlers: list[Callable[[Pod], None]] = []
        self.removed_handlers: list[Callable[[Pod], None]] = []
        self.lineage_handlers: list[OnPod] = []  # a pod is added or removed, or its ownerReferences change
        nodes = _Cache(context, NODES, parse_node, self._node_changed)
        pods = _Cache(context, PODS, parse_pod, self._pod_changed)
        self._caches: dict[str, _Cache[Any]] = {NODES: nodes, PODS: pods}
        self.nodes: dict[str, Node] = nodes.objects
        self.pods: dict[str, Pod] = pods.objects
        self.relist_handlers = pods.relist_handlers  # the pods were listed again because their watch expired
        self._by_node: dict[str, dict[str, Pod]] | None = None
        self.synced = asyncio.Event()

    async def start(self) -> None:
        """Start every informer. Nodes and pods are listed before any other kind."""
        await asyncio.gather(*(cache.start() for cache in self._caches.values()))
        self.synced.set()

    def watch(self, resource: str, handler: OnObject | None = None) -> dict[str, Obj]:
        """Subscribe to any kind but pods and nodes, and return the kind's cached objects by key."""
        handlers = self._handlers[resource]
        if handler and handler not in handlers:
            handlers.append(handler)
        if resource not in self._caches:
            self._caches[resource] = _Cache(self._context, resource, unparsed, partial(_notify, handlers))
        return self._caches[resource].objects

    async def start_late(self, resource: str) -> None:
        """Start the informer of a kind that was defined after the caches started."""
        if not self._caches[resource].listed:
            await self._caches[resource].start()

    def watch_pods_of(self, owner_kind: str, handler: OnPod) -> None:
        """Subscribe to the pods that a kind controls. A change of controller appears as a removal and an addition."""
        self._by_owner[owner_kind].append(handler)

    def raw(self, resource: str, key: str) -> Obj | None:
        found = self._caches[resource].objects.get(key) if resource in self._caches else None
        raw: Obj | None = found.raw if found is not None and resource in (PODS, NODES) else found
        return raw

    def referred_to(self, reference: Obj) -> Obj | None:
        """Return the cached object that an Event's `involvedObject` names."""
        resource = self._resources.get((reference["apiVersion"], reference["kind"]), "")
        found = self.raw(resource, object_key(reference.get("namespace", ""), reference["name"]))
        return found if found and found["metadata"]["uid"] == reference.get("uid") else None

    def pods_on(self, node: str) -> list[Pod]:
        """Return the node's pods. The index is built on first use, so a run with healthy nodes never pays for it."""
        if self._by_node is None:
            self._by_node = defaultdict(dict)
            for pod in self.pods.values():
                self._index_by_node(None, pod)
            self.pod_handlers.insert(0, self._index_by_node)
        return list(self._by_node.get(node, {}).values())

    async def catch_up(self, resource: str, version: int) -> None:
        if resource in self._caches:
            await self._caches[resource].reach(version)

    def _index_by_node(self, old: Pod | None, new: Pod | None) -> None:
        assert self._by_node is not None
        if new and new.node:
            self._by_node[new.node][new.uid] = new
        elif old and old.node:
            self._by_node[old.node].pop(old.uid, None)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        for handler in self.node_handlers:
            handler(old, new)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod
        for handler in self.pod_handlers:
            handler(old, new)
        if old is None or new is None:
            for hook in self.removed_handlers if new is None else self.added_handlers:
                hook(pod)
        if old is None or new is None or old.raw["metadata"].get(_OWNERS) != new.raw["metadata"].get(_OWNERS):
            for handler in self.lineage_handlers:
                handler(old, new)
        if old is not None and old.owner is not pod.owner and old.owner != pod.owner:
            self._notify_owner(old, old, None)
            self._notify_owner(pod, None, new)
        else:
            for handler in self._by_owner[pod.owner["kind"] if pod.owner else NO_OWNER]:
                handler(old, new)
        if new is None:
            return
        if new.node and not (old and old.node):
            for hook in self.bound_handlers:
                hook(new)
        if new.finished or new.terminating:
            for hook in self.ending_handlers:
                hook(new)

    def _notify_owner(self, pod: Pod, old: Pod | None, new: Pod | None) -> None:
        for handler in self._by_owner.get(pod.owner["kind"] if pod.owner else NO_OWNER, ()):
            handler(old, new)


def _notify(handlers: list[OnObject], old: Obj | None, new: Obj | None) -> None:
    for handler in handlers:
        handler(old, new)
