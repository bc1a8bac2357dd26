"""Turns nodes' conditions into taints. NoExecute taints are added at a limited rate in each zone."""

from collections import Counter, defaultdict

from apiserver.client.clocks.clock import Timer
from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.node import UNSCHEDULABLE_TAINT, ZONE_LABEL, Node
from apiserver.model.kinds import NODES
from apiserver.model.objects import EMPTY
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.conditions import status_of
from emulator.controllers.base.retries import next_pass, send_once
from emulator.controllers.nodes.monitor import NODE_MONITOR_PERIOD

NODE_EVICTION_RATE = 0.1  # nodes a second, in each zone
SECONDARY_NODE_EVICTION_RATE = 0.01
LARGE_CLUSTER_SIZE_THRESHOLD = 50
UNHEALTHY_ZONE_THRESHOLD = 0.55

NOT_READY = "node.kubernetes.io/not-ready"
UNREACHABLE = "node.kubernetes.io/unreachable"

_BY_READINESS = {"False": NOT_READY, "Unknown": UNREACHABLE}
_BY_CONDITION = {
    ("Ready", "False"): NOT_READY,
    ("Ready", "Unknown"): UNREACHABLE,
    ("MemoryPressure", "True"): "node.kubernetes.io/memory-pressure",
    ("DiskPressure", "True"): "node.kubernetes.io/disk-pressure",
    ("PIDPressure", "True"): "node.kubernetes.io/pid-pressure",
    ("NetworkUnavailable", "True"): "node.kubernetes.io/network-unavailable",
}
MANAGED_TAINTS = {
    *((key, "NoSchedule") for key in (*_BY_CONDITION.values(), UNSCHEDULABLE_TAINT.key)),
    *((key, "NoExecute") for key in _BY_READINESS.values()),
}
_EXCLUDED = "node.kubernetes.io/exclude-disruption"

_Zone = tuple[str, str]  # region and zone


def eviction_rate(nodes: int, not_ready: int) -> float:
    """Return how many nodes a second may get a NoExecute taint in a zone.

    A zone that is mostly down suggests a network fault, so the rate drops. A zone that is wholly down does not.
    """
    if not_ready == nodes or not_ready <= 2 or not_ready / nodes < UNHEALTHY_ZONE_THRESHOLD:
        return NODE_EVICTION_RATE
    return SECONDARY_NODE_EVICTION_RATE if nodes > LARGE_CLUSTER_SIZE_THRESHOLD else 0.0


class NodeTainter:
    """The part of the node lifecycle controller that adds and removes taints."""

    def __init__(self, context: Context, caches: Caches) -> None:
        self._context = context
        self._client, self._clock, self._nodes = context.client, context.clock, caches.nodes
        self._sizes: Counter[_Zone] = Counter()
        self._not_ready: Counter[_Zone] = Counter()
        self._queues: dict[_Zone, dict[str, float]] = defaultdict(dict)  # when each node joins its zone's queue
        self._last_tainted_at: dict[_Zone, float] = {}
        self._evicting: dict[str, None] = {}  # the nodes that have been given a NoExecute taint
        self._timer: Timer | None = None
        self._due = 0.0
        caches.node_handlers.append(self._node_changed)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if old is None and new is not None and _is_down(new) and _has_eviction_taint(new):
            self._evicting[new.name] = None
        if (old and _zone_state(old)) != (new and _zone_state(new)):
            self._recount(old, new)
        if new is not None:
            self._write_taints(new)

    def _recount(self, old: Node | None, new: Node | None) -> None:
        due = next_pass(self._clock.now(), NODE_MONITOR_PERIOD)
        for node, step in ((old, -1), (new, 1)):
            if node is not None and _EXCLUDED not in node.labels:
                self._sizes[_zone_of(node)] += step
                self._not_ready[_zone_of(node)] += step * _is_down(node)
        if old is not None:
            self._queues[_zone_of(old)].pop(old.name, None)
            if new is None or not _is_down(new):
                self._evicting.pop(old.name, None)
        if new is not None and _is_down(new) and new.name not in self._evicting:
            self._queues[_zone_of(new)][new.name] = due
        if self._evicting or any(self._queues.values()):
            self._plan(due)

    def _plan(self, due: float) -> None:
        if self._timer is None or due < self._due:
            if self._timer:
                self._timer.cancel()
            self._timer, self._due = self._clock.call_at(due, self._pass), due

    def _pass(self) -> None:
        self._timer, now = None, self._clock.now()
        if 0 < self._not_ready.total() == self._sizes.total():
            self._stop_all_evictions()
            return
        for zone, queue in self._queues.items():
            rate = eviction_rate(self._sizes[zone], self._not_ready[zone])
            while queue and rate:
                name, joins = next(iter(queue.items()))
                due = max(joins, self._last_tainted_at.get(zone, float("-inf")) + 1 / rate)
                if due > now + 1e-6:
                    self._plan(due)
                    break
                del queue[name]
                self._evicting[name], self._last_tainted_at[zone] = None, now
                self._write_taints(self._nodes[name])

    def _stop_all_evictions(self) -> None:
        """Remove the NoExecute taints. With no node Ready anywhere, the control plane is presumably cut off."""
        untainted, self._evicting = self._evicting, {}
        for node in map(self._nodes.__getitem__, untainted):
            self._queues[_zone_of(node)][node.name] = self._clock.now()
            self._write_taints(node)

    def _write_taints(self, node: Node) -> None:
        wanted = _wanted_taints(node, node.name in self._evicting)
        if set(wanted) == {(taint.key, taint.effect) for taint in node.taints} & MANAGED_TAINTS:
            return
        present = {(each["key"], each["effect"]): each for each in node.raw["spec"].get("taints") or ()}
        taints = [
            each for each in node.raw["spec"].get("taints") or () if (each["key"], each["effect"]) not in MANAGED_TAINTS
        ]
        taints += [
            present.get(pair) or {"key": pair[0], "effect": pair[1], "timeAdded": self._clock.timestamp()}
            for pair in wanted
        ]
        spelt = ", ".join(map(":".join, wanted)) or "none"
        self._context.log("setting the condition taints of node %s to %s", node.name, spelt)
        # A conflict needs no retry: the node has changed, so this method is called again.
        version = {"resourceVersion": node.raw["metadata"]["resourceVersion"]}
        send_once(
            self._client, requests.patch(NODES, node.raw, {"metadata": version, "spec": {"taints": taints or None}})
        )


def _wanted_taints(node: Node, evicting: bool) -> list[tuple[str, str]]:
    conditions = (node.raw.get("status") or EMPTY).get("conditions") or ()
    keys = [key for each in conditions if (key := _BY_CONDITION.get((each.get("type"), each.get("status"))))]
    if node.unschedulable:
        keys.append(UNSCHEDULABLE_TAINT.key)
    wanted = [(key, "NoSchedule") for key in dict.fromkeys(keys)]
    return [*wanted, (_BY_READINESS[status_of(node.raw, "Ready")], "NoExecute")] if evicting else wanted


def _is_down(node: Node) -> bool:
    return status_of(node.raw, "Ready") in _BY_READINESS


def _has_eviction_taint(node: Node) -> bool:
    return any(taint.effect == "NoExecute" and taint.key in (NOT_READY, UNREACHABLE) for taint in node.taints)


def _zone_of(node: Node) -> _Zone:
    return node.labels.get("topology.kubernetes.io/region", ""), node.labels.get(ZONE_LABEL, "")


def _zone_state(node: Node) -> tuple[_Zone, bool, bool]:
    """Return what the zones' counts depend on: the node's zone, whether it is down and whether it is excluded."""
    return _zone_of(node), _is_down(node), _EXCLUDED in node.labels
