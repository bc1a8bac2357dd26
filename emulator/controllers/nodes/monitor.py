"""Notices nodes that have fallen silent, one by one or with their whole fleet, and marks them Unknown."""

from apiserver.client.clocks.clock import Timer
from apiserver.client.context import Context
from apiserver.model.core.heartbeats import (
    FLEET_LEASE_NAME,
    FLEET_LEASE_NAMESPACE,
    NODE_LEASE_NAMESPACE,
    heartbeat_period,
    is_silent,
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
NODE_MONITOR_GRACE_PERIOD = 50.0
NODE_UPDATE_WORKERS = 8

_FLEET_KEY = object_key(FLEET_LEASE_NAMESPACE, FLEET_LEASE_NAME)
_REPORTED = ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")


class NodeMonitor:
    """Like upstream, it goes by when it saw a Lease change, and not by the time that is written there."""

    def __init__(self, context: Context, caches: Caches) -> None:
        self._context, self._clock, self._caches = context, context.clock, caches
        self._limited, self._client = limited_client(context), without_limit(context).client
        self._queue: WorkQueue[str] = WorkQueue(self._clock, NODE_UPDATE_WORKERS, self._take)
        self._silent: dict[str, Timer] = {}
        self._last_beat = self._clock.now()
        self._fleet_is_dead = False
        self._leases = caches.watch(LEASES, self._lease_changed)
        caches.node_handlers.append(self._node_changed)
        if heartbeat_period(self._clock.longest_stall) is not None:
            self._clock.spawn(self._watch_fleet())

    def _lease_changed(self, old: Obj | None, new: Obj | None) -> None:
        lease = new or old
        assert lease
        namespace, name = lease["metadata"]["namespace"], lease["metadata"]["name"]
        if namespace == NODE_LEASE_NAMESPACE:
            self._expect(name, new is not None and is_silent(new))
        elif new is not None and (namespace, name) == (FLEET_LEASE_NAMESPACE, FLEET_LEASE_NAME):
            self._last_beat = self._clock.now()
            if self._fleet_is_dead:
                self._fleet_is_dead = False
                self._clock.spawn(self._watch_fleet())

    def _expect(self, node: str, silent: bool) -> None:
        if timer := self._silent.pop(node, None):
            timer.cancel()
        if silent:
            due = next_pass(self._clock.now() + NODE_MONITOR_GRACE_PERIOD, NODE_MONITOR_PERIOD)
            self._silent[node] = self._clock.call_at(due, self._give_up_on, node)

    async def _watch_fleet(self) -> None:
        clock = self._clock
        while True:
            beat = self._last_beat
            grace = max(NODE_MONITOR_GRACE_PERIOD, clock.longest_stall)
            await clock.sleep_until(next_pass(beat + grace, NODE_MONITOR_PERIOD), background=True)
            if beat == self._last_beat and await self._is_still_unrenewed() and beat == self._last_beat:
                break
        self._fleet_is_dead = True
        for name in self._caches.nodes:
            self._give_up_on(name)

    async def _is_still_unrenewed(self) -> bool:
        """A watch that lags, or an API server that was away, is no fault of the fleet's."""
        asked, known = self._clock.now(), self._leases.get(_FLEET_KEY)
        reply = await self._client.send(Request("get", LEASES, FLEET_LEASE_NAMESPACE, FLEET_LEASE_NAME))
        if self._clock.now() - asked > max(1.0, self._clock.longest_stall) or (reply.ok and reply.body != known):
            self._last_beat = self._clock.now()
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
            self._expect(new.name, self._fleet_is_dead or (lease is not None and is_silent(lease)))

    def _give_up_on(self, name: str) -> None:
        self._expect(name, silent=False)
        if self._limited:
            self._queue.add(name)
        else:
            self._mark_unknown(name)

    def _take(self, name: str, since: float) -> None:
        self._clock.spawn(self._work(name))

    async def _work(self, name: str) -> None:
        """A worker writes the node's status, and then that of each of its ready pods, one after the other."""
        assert self._limited
        await self._limited.bucket.wait()
        pods = [pod for pod in self._caches.pods_on(name) if _is_ready(pod) and not self._limited.is_exempt(pod.raw)]
        for _ in pods if self._mark_unknown(name) else ():
            await self._clock.sleep(self._limited.bucket.round_trip)
            await self._limited.bucket.wait()
        self._queue.done(name)

    def _mark_unknown(self, name: str) -> bool:
        """Whether the node is still silent, and was not marked before."""
        node, lease = self._caches.nodes.get(name), self._leases.get(object_key(NODE_LEASE_NAMESPACE, name))
        if node is None or status_of(node.raw, "Ready") == "Unknown":
            return False
        if not self._fleet_is_dead and not (lease and is_silent(lease)):
            return False
        self._mark_pods_not_ready(node)  # first: a kubelet that sees its node marked repairs its pods too
        unknown = {
            "status": "Unknown",
            "reason": "NodeStatusUnknown",
            "message": "Kubelet stopped posting node status.",
        }
        conditions = [{"type": type_, **unknown} for type_ in _REPORTED]
        send_once(self._client, set_conditions(NODES, node.raw, self._clock.timestamp(), *conditions))
        return True

    def _mark_pods_not_ready(self, node: Node) -> None:
        context, now = self._context, self._clock.timestamp()
        message = f"Node {node.name} status is now: NodeNotReady"
        context.emit_event(node.raw, "Normal", "NodeNotReady", message, "node-controller")
        for pod in self._caches.pods_on(node.name):
            if _is_ready(pod):
                send_once(self._client, set_conditions(PODS, pod.raw, now, {"type": "Ready", "status": "False"}))
                context.emit_event(pod.raw, "Warning", "NodeNotReady", "Node is not ready", "node-controller")


def _is_ready(pod: Pod) -> bool:
    return status_of(pod.raw, "Ready") == "True"
