"""The fleet's one heartbeat, and the Leases of its nodes."""

from functools import partial

from apiserver.client.client import Client
from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.heartbeats import (
    FLEET_LEASE_NAME,
    FLEET_LEASE_NAMESPACE,
    LEASE_DURATION_SECONDS,
    NODE_LEASE_NAMESPACE,
    SILENT,
    duration_for,
    heartbeat_period,
    is_silent,
    micro_time,
)
from apiserver.model.kinds import LEASES
from apiserver.model.objects import Obj
from apiserver.model.requests import Reply, Request


class Leases:
    def __init__(self, context: Context) -> None:
        self._client, self._clock = context.client, context.clock
        self._found: dict[str, Obj] = {}  # by node: left by an earlier fleet, and not yet taken over

    async def start(self) -> None:
        listing = await self._client.call(Request("list", LEASES, NODE_LEASE_NAMESPACE))
        self._found = {lease["metadata"]["name"]: lease for lease in listing["items"]}
        self._beat()

    def take(self, node: Obj, silent: bool) -> bool:
        """For a node that is new to this fleet. Returns whether it has had a kubelet here before."""
        lease = self._found.pop(node["metadata"]["name"], None)
        owners = (lease["metadata"].get("ownerReferences") or ()) if lease else ()
        if lease is None or node["metadata"]["uid"] not in [owner["uid"] for owner in owners]:
            self._write(self._client, self._lease_of(node, silent), exists=False)
            return False
        if is_silent(lease) != silent:
            self.mark(node, silent)
        return True

    def mark(self, node: Obj, silent: bool, through: Client | None = None) -> None:
        self._write(through or self._client, self._lease_of(node, silent), exists=True)

    def _beat(self) -> None:
        period = heartbeat_period(self._clock.longest_stall)
        lease = _lease(FLEET_LEASE_NAMESPACE, FLEET_LEASE_NAME, self._micro_time(), duration_for(period))
        self._write(self._client, lease, exists=self._clock.now() > 0)
        if period is not None:
            self._clock.call_later(period, self._beat, background=True)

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
