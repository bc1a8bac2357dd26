"""The fleet's heartbeat, and the Leases of its nodes."""

from functools import partial

from apiserver.client.client import Client
from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.heartbeats import (
    FLEET_LEASE_NAMESPACE,
    FLEETS,
    LEASE_DURATION_SECONDS,
    NODE_LEASE_NAMESPACE,
    SILENT,
    HeartbeatTiming,
    fleet_lease_name,
    is_silent,
    micro_time,
)
from apiserver.model.emulation.shards import Shard
from apiserver.model.kinds import LEASES
from apiserver.model.objects import Obj
from apiserver.model.requests import Reply, Request


class Leases:
    """Renews the fleet's Lease, and writes a node's Lease when the node joins, falls silent or recovers."""

    def __init__(self, context: Context, heartbeat: HeartbeatTiming, shard: Shard) -> None:
        self._shard = shard
        self._client, self._clock, self._heartbeat = context.client, context.clock, heartbeat
        self._found: dict[str, Obj] = {}  # by node: left by an earlier fleet, and not yet taken over

    async def start(self) -> None:
        listing = await self._client.call(Request("list", LEASES, NODE_LEASE_NAMESPACE))
        self._found = {name: lease for lease in listing["items"] if self._shard.has(name := lease["metadata"]["name"])}
        self._renew_fleet_lease()

    def take(self, node: Obj, silent: bool) -> bool:
        """Create or take over the Lease of a node that is new to this fleet. Return whether an earlier fleet ran it."""
        lease = self._found.pop(node["metadata"]["name"], None)
        owners = (lease["metadata"].get("ownerReferences") or ()) if lease else ()
        if lease is None or node["metadata"]["uid"] not in [owner["uid"] for owner in owners]:
            self._write(self._client, self._lease_of(node, silent), exists=False)
            return False
        if is_silent(lease) != silent:
            self.mark(node, silent)
        return True

    def mark(self, node: Obj, silent: bool, through: Client | None = None) -> None:
        """Record in the node's Lease whether the node is silent."""
        self._write(through or self._client, self._lease_of(node, silent), exists=True)

    def _renew_fleet_lease(self) -> None:
        name = fleet_lease_name(self._shard.number)
        lease = _lease(FLEET_LEASE_NAMESPACE, name, self._micro_time(), self._heartbeat.lease_duration)
        if self._shard.total > 1:
            lease["metadata"]["annotations"] = {FLEETS: str(self._shard.total)}
        self._write(self._client, lease, exists=self._clock.now() > 0)
        self._clock.call_later(self._heartbeat.period, self._renew_fleet_lease, background=True)

    def _lease_of(self, node: Obj, silent: bool) -> Obj:
        name = node["metadata"]["name"]
        lease = _lease(NODE_LEASE_NAMESPACE, name, self._micro_time() if silent else None)
        lease["metadata"]["ownerReferences"] = [
            {"apiVersion": "v1", "kind": "Node", "name": name, "uid": node["metadata"]["uid"]}
        ]
        if silent:
            lease["metadata"]["annotations"] = {SILENT: "true"}
        return lease

    def _write(self, client: Client, lease: Obj, exists: bool, may_retry: bool = True) -> None:
        namespace, name = lease["metadata"]["namespace"], lease["metadata"]["name"]
        request = Request("update", LEASES, namespace, name, lease) if exists else requests.create_own(LEASES, lease)
        request.quiet = True
        client.submit(request, partial(self._written, lease, may_retry))

    def _written(self, lease: Obj, may_retry: bool, reply: Reply) -> None:
        if may_retry and reply.code in (404, 409):
            self._write(self._client, lease, exists=reply.code == 409, may_retry=False)

    def _micro_time(self) -> str:
        return micro_time(self._clock.unix_time())


def _lease(namespace: str, name: str, renewed: str | None, duration: int = LEASE_DURATION_SECONDS) -> Obj:
    spec = {"holderIdentity": name, "leaseDurationSeconds": duration}
    return {
        "metadata": {"name": name, "namespace": namespace},
        "spec": spec | {"renewTime": renewed} if renewed else spec,
    }
