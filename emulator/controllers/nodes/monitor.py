"""Notices nodes that have fallen silent, one by one or with their whole fleet, and marks them Unknown."""

from dataclasses import dataclass

from apiserver.client.clocks.clock import Timer
from apiserver.client.context import Context
from apiserver.model.core.heartbeats import (
    FLEET_LEASE_NAMESPACE,
    NODE_LEASE_NAMESPACE,
    NODE_MONITOR_GRACE_PERIOD,
    HeartbeatTiming,
    fleet_lease_name,
    is_silent,
    shard_of,
)
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import LEASES, NODES, PODS
from apiserver.model.objects import Obj, object_key
from apiserver.model.requests import Request
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.conditions import set_conditions, status_of
from emulator.controllers.base.limits import limited_client, without_limit
from emulator.controllers.base.retries import next_pass, send_once
from emulator.controllers.base.work_queue import WorkQueue

NODE_MONITOR_PERIOD = 5.0
NODE_UPDATE_WORKERS = 8

_REPORTED = ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")


@dataclass
class _Fleet:
    """What the monitor knows of one fleet of kubelets."""

    lease: str
    last_heartbeat: float
    is_dead: bool = False


class NodeMonitor:
    """Marks a node Unknown once its heartbeats have stopped for the grace period.

    As upstream does, the monitor goes by when it saw a Lease change, and not by the time written in the Lease.
    """

    def __init__(self, context: Context, caches: Caches, heartbeat: HeartbeatTiming) -> None:
        self._heartbeat = heartbeat
        self._context, self._clock, self._caches = context, context.clock, caches
        self._limited, self._client = limited_client(context), without_limit(context).client
        self._queue: WorkQueue[str] = WorkQueue(self._clock, NODE_UPDATE_WORKERS, self._start_worker)
        self._silent: dict[str, Timer] = {}
        self._fleets = [_Fleet(fleet_lease_name(number), self._clock.now()) for number in range(heartbeat.fleets)]
        self._leases = caches.watch(LEASES, self._lease_changed)
        caches.node_handlers.append(self._node_changed)
        for fleet in self._fleets:
            self._clock.spawn(self._watch_fleet(fleet))

    def _fleet_of(self, node: str) -> _Fleet:
        return self._fleets[shard_of(node, len(self._fleets))]

    def _lease_changed(self, old: Obj | None, new: Obj | None) -> None:
        lease = new or old
        assert lease
        namespace, name = lease["metadata"]["namespace"], lease["metadata"]["name"]
        if namespace == NODE_LEASE_NAMESPACE:
            self._set_grace_timer(name, new is not None and is_silent(new))
        elif new is not None and namespace == FLEET_LEASE_NAMESPACE:
            for fleet in (each for each in self._fleets if each.lease == name):
                fleet.last_heartbeat = self._clock.now()
                if fleet.is_dead:
                    fleet.is_dead = False
                    self._clock.spawn(self._watch_fleet(fleet))

    def _set_grace_timer(self, node: str, silent: bool) -> None:
        if timer := self._silent.pop(node, None):
            timer.cancel()
        if silent:
            due = next_pass(self._clock.now() + NODE_MONITOR_GRACE_PERIOD, NODE_MONITOR_PERIOD)
            self._silent[node] = self._clock.call_at(due, self._grace_expired, node)

    async def _watch_fleet(self, fleet: _Fleet) -> None:
        while True:
            beat = fleet.last_heartbeat
            await self._clock.sleep_until(next_pass(beat + self._heartbeat.grace, NODE_MONITOR_PERIOD), background=True)
            if beat == fleet.last_heartbeat and await self._is_still_unrenewed(fleet) and beat == fleet.last_heartbeat:
                break
        fleet.is_dead = True
        for name in self._caches.nodes:
            if self._fleet_of(name) is fleet:
                self._grace_expired(name)

    async def _is_still_unrenewed(self, fleet: _Fleet) -> bool:
        """Read the fleet's Lease from the server, so that a lagging watch or an API outage is not blamed on nodes."""
        asked, known = self._clock.now(), self._leases.get(object_key(FLEET_LEASE_NAMESPACE, fleet.lease))
        reply = await self._client.send(Request("get", LEASES, FLEET_LEASE_NAMESPACE, fleet.lease))
        if self._clock.now() - asked > self._heartbeat.slow_reply or (reply.ok and reply.body != known):
            fleet.last_heartbeat = self._clock.now()
            return False
        return True

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if new is None:
            return
        readiness = status_of(new.raw, "Ready")
        if readiness == "False" and old is not None and status_of(old.raw, "Ready") == "True":
            if self._limited:
                self._limited.bucket.spend_in_background(sum(map(_is_ready, self._caches.pods_on(new.name))))
            self._mark_pods_not_ready(new)
        elif readiness != "Unknown" and new.name not in self._silent:
            lease = self._leases.get(object_key(NODE_LEASE_NAMESPACE, new.name))
            self._set_grace_timer(
                new.name, self._fleet_of(new.name).is_dead or (lease is not None and is_silent(lease))
            )

    def _grace_expired(self, name: str) -> None:
        self._set_grace_timer(name, silent=False)
        if self._limited:
            self._queue.add(name)
        else:
            self._mark_unknown(name)

    def _start_worker(self, name: str, since: float) -> None:
        self._clock.spawn(self._work(name))

    async def _work(self, name: str) -> None:
        """Spend tokens as upstream's worker does: on the node's status, then on each ready pod's status in turn."""
        assert self._limited
        await self._limited.bucket.wait()
        pods = [pod for pod in self._caches.pods_on(name) if _is_ready(pod) and not self._limited.is_exempt(pod.raw)]
        for _ in pods if self._mark_unknown(name) else ():
            await self._clock.sleep(self._limited.bucket.round_trip)
            await self._limited.bucket.wait()
        self._queue.done(name)

    def _mark_unknown(self, name: str) -> bool:
        """Mark the node Unknown if it is still silent and not yet marked. Return whether it was marked now."""
        node, lease = self._caches.nodes.get(name), self._leases.get(object_key(NODE_LEASE_NAMESPACE, name))
        if node is None or status_of(node.raw, "Ready") == "Unknown":
            return False
        if not self._fleet_of(name).is_dead and not (lease and is_silent(lease)):
            return False
        self._mark_pods_not_ready(node)  # pods first: a kubelet repairs its pods when it sees its node marked
        unknown = {
            "status": "Unknown",
            "reason": "NodeStatusUnknown",
            "message": "Kubelet stopped posting node status.",
        }
        conditions = [{"type": type_, **unknown} for type_ in _REPORTED]
        send_once(self._client, set_conditions(NODES, node.raw, self._clock.timestamp(), *conditions))
        self._context.log("marked node %s Unknown: its kubelet stopped posting status", name)
        return True

    def _mark_pods_not_ready(self, node: Node) -> None:
        context, now = self._context, self._clock.timestamp()
        message = f"Node {node.name} status is now: NodeNotReady"
        context.emit_event(node.raw, "Normal", "NodeNotReady", message, "node-controller")
        for pod in self._caches.pods_on(node.name):
            if _is_ready(pod):
                send_once(self._client, set_conditions(PODS, pod.raw, now, {"type": "Ready", "status": "False"}))
                context.emit_event(pod.raw, "Warning", "NodeNotReady", "Node is not ready", "node-controller")
                context.log("marked pod %s not ready, because node %s is not ready", pod.key, node.name)


def _is_ready(pod: Pod) -> bool:
    return status_of(pod.raw, "Ready") == "True"
