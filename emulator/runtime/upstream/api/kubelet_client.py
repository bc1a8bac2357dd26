"""Adapts the fleet of kubelets to a real API server."""

import asyncio
from collections.abc import Callable, Hashable
from random import Random

from apiserver.client.client import Client, OnReply, Watcher
from apiserver.client.clocks.clock import Clock
from apiserver.model.change import Change
from apiserver.model.core.heartbeats import NODE_LEASE_NAMESPACE, RENEW_SECONDS, is_silent, micro_time
from apiserver.model.kinds import EVENTS, LEASES, NODES, PODS
from apiserver.model.objects import Obj, key_of, object_key
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Sample
from emulator.runtime.upstream.api.client import StandardClient


class KubeletClient(Client):
    """A client that shows the fleet only its own nodes and their pods, and keeps each node's requests in order.

    The fleet has one heartbeat for all its nodes, which a real node controller does not know of. This client drops that
    heartbeat, and renews each node's Lease as a real kubelet would.
    """

    def __init__(
        self,
        client: StandardClient,
        clock: Clock,
        node_selector: str = "",
        owns: Callable[[str], bool] = bool,
        on_refusal: Callable[[str], None] | None = None,
    ) -> None:
        """`owns` tells from a node's name whether the node is the fleet's. `node_selector` picks the same nodes by
        label.

        With `on_refusal`, a write that the server refuses is reported there, and does not stop the fleet.
        """
        self._client, self._clock, self._owns, self._on_refusal = client, clock, owns, on_refusal
        self._selectors = {NODES: {"labelSelector": node_selector}, PODS: {"fieldSelector": "spec.nodeName!="}}
        self._node_of: dict[str, str] = {}  # by the pod's key
        self._renewals: dict[str, asyncio.Task[None]] = {}  # by node
        self._phases = Random(0)
        client.order_key = self._order_key

    def _enqueue(self, request: Request, then: OnReply) -> None:
        if request.verb == "list" and request.resource in self._selectors:
            request.options = request.options | self._selectors[request.resource]
            self._client._enqueue(request, lambda reply: then(self._listed(request.resource, reply)))
        elif request.resource != LEASES or request.verb not in ("create", "update"):
            self._send(request, then)
        elif request.namespace == NODE_LEASE_NAMESPACE:
            self._keep_lease(request.body, then)
        else:
            asyncio.get_running_loop().call_soon(then, Reply(200, request.body))

    def watch(self, resource: str, version: int, options: dict[str, str], watcher: Watcher) -> None:
        narrowed = _NarrowedWatcher(watcher, lambda change: self._note(resource, change.object, change.type))
        self._client.watch(resource, version, options | self._selectors.get(resource, {}), narrowed)

    def record(self, sample: Sample) -> None:
        self._client.record(sample)

    def _send(self, request: Request, then: OnReply) -> None:
        def answered(reply: Reply) -> None:
            if (
                self._on_refusal
                and request.verb not in ("get", "list")
                and not reply.ok
                and reply.code not in (404, 409)
            ):
                self._on_refusal(reply.body["message"])
                reply = Reply(409, reply.body)
            then(reply)

        self._client._enqueue(request, answered)

    def _order_key(self, request: Request) -> Hashable:
        """Order pod writes by node: a pod's end must be stored before the start of the pod that takes its room."""
        if request.resource == PODS:
            return self._node_of.get(object_key(request.namespace, request.name))
        return EVENTS if request.resource == EVENTS else (request.resource, request.name)

    def _listed(self, resource: str, reply: Reply) -> Reply:
        if not reply.ok:
            return reply
        items = [obj for obj in reply.body["items"] if self._note(resource, obj, "ADDED")]
        if resource == NODES:
            for name in self._renewals.keys() - set(map(key_of, items)):
                self._stop_renewing(name)
        return Reply(reply.code, reply.body | {"items": items})

    def _note(self, resource: str, obj: Obj, change: str) -> bool:
        """Track the object's change, and return whether the fleet is to see the object."""
        key = key_of(obj)
        if resource == NODES and change == "DELETED":
            self._stop_renewing(key)
        if resource != PODS:
            return resource != NODES or self._owns(key)
        if not self._owns(node := obj["spec"].get("nodeName", "")):
            return False
        if change == "DELETED":
            self._node_of.pop(key, None)
        else:
            self._node_of[key] = node
        return True

    def _keep_lease(self, lease: Obj, then: OnReply) -> None:
        name = lease["metadata"]["name"]
        self._stop_renewing(name)
        self._send(self._renewal(lease), then)
        if not is_silent(lease):
            self._renewals[name] = self._clock.spawn(self._renew(lease))

    async def _renew(self, lease: Obj) -> None:
        """Renew the Lease for ever, at a random phase so that the nodes are spread over the period.

        The period is in wall time, because the node controller counts time during set-up too.
        """
        await asyncio.sleep(self._phases.uniform(0, RENEW_SECONDS))
        while True:
            await self._client.send(self._renewal(lease))
            await asyncio.sleep(RENEW_SECONDS)

    def _stop_renewing(self, node: str) -> None:
        if renewing := self._renewals.pop(node, None):
            renewing.cancel()

    def _renewal(self, lease: Obj) -> Request:
        """Return the renewal as a server-side apply, which needs no resourceVersion and creates a missing Lease."""
        renewed = lease | {"spec": lease["spec"] | {"renewTime": micro_time(self._clock.unix_time())}}
        name, options = lease["metadata"]["name"], {"fieldManager": "schedlab", "force": "true"}
        return Request(
            "patch", LEASES, NODE_LEASE_NAMESPACE, name, renewed, "", options, quiet=True, patch_type="apply"
        )


class _NarrowedWatcher:
    """Passes on only the changes that `is_shown` accepts."""

    def __init__(self, watcher: Watcher, is_shown: Callable[[Change], bool]) -> None:
        self._watcher, self._is_shown, self.on_expired = watcher, is_shown, watcher.on_expired

    def on_changes(self, changes: list[Change]) -> None:
        if shown := list(filter(self._is_shown, changes)):
            self._watcher.on_changes(shown)
