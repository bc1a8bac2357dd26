"""Turns nodes' conditions into taints. Those that evict are given out slowly, zone by zone."""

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
_MANAGED = {
    *((key, "NoSchedule") for key in (*_BY_CONDITION.values(), UNSCHEDULABLE_TAINT.key)),
    *((key, "NoExecute") for key in _BY_READINESS.values()),
}
_EXCLUDED = "node.kubernetes.io/exclude-disruption"

_Zone = tuple[str, str]  # region and zone


def eviction_rate(nodes: int, not_ready: int) -> float:
    """A zone that is mostly down looks like a fault of the network. One that is wholly down does not."""
    if not_ready == nodes or not_ready <= 2 or not_ready / nodes < UNHEALTHY_ZONE_THRESHOLD:
        return NODE_EVICTION_RATE
    return SECONDARY_NODE_EVICTION_RATE if nodes > LARGE_CLUSTER_SIZE_THRESHOLD else 0.0


class NodeTainter:
    def __init__(self, context: Context, caches: Caches) -> None:
        self._client, self._clock, self._nodes = context.client, context.clock, caches.nodes
        self._sizes: Counter[_Zone] = Counter()
        self._not_ready: Counter[_Zone] = Counter()
        self._queues: dict[_Zone, dict[str, float]] = defaultdict(dict)  # nodes, and the pass at which each joins
        self._last_turn: dict[_Zone, float] = {}
        self._condemned: dict[str, None] = {}  # nodes that have had their turn
        self._timer: Timer | None = None
        self._due = 0.0
        caches.node_handlers.append(self._node_changed)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if old is None and new is not None and _is_down(new) and _evicts(new):
            self._condemned[new.name] = None
        if (old and _standing(old)) != (new and _standing(new)):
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
                self._condemned.pop(old.name, None)
        if new is not None and _is_down(new) and new.name not in self._condemned:
            self._queues[_zone_of(new)][new.name] = due
        if self._condemned or any(self._queues.values()):
            self._plan(due)

    def _plan(self, due: float) -> None:
        if self._timer is None or due < self._due:
            if self._timer:
                self._timer.cancel()
            self._timer, self._due = self._clock.call_at(due, self._pass), due

    def _pass(self) -> None:
        self._timer, now = None, self._clock.now()
        if 0 < self._not_ready.total() == self._sizes.total():
            self._spare_all()
            return
        for zone, queue in self._queues.items():
            rate = eviction_rate(self._sizes[zone], self._not_ready[zone])
            while queue and rate:
                name, joins = next(iter(queue.items()))
                due = max(joins, self._last_turn.get(zone, float("-inf")) + 1 / rate)
                if due > now + 1e-6:
                    self._plan(due)
                    break
                del queue[name]
                self._condemned[name], self._last_turn[zone] = None, now
                self._write_taints(self._nodes[name])

    def _spare_all(self) -> None:
        """With no node Ready anywhere, it is the control plane that is cut off."""
        spared, self._condemned = self._condemned, {}
        for node in map(self._nodes.__getitem__, spared):
            self._queues[_zone_of(node)][node.name] = self._clock.now()
            self._write_taints(node)

    def _write_taints(self, node: Node) -> None:
        wanted = _wanted_taints(node, node.name in self._condemned)
        if set(wanted) == {(taint.key, taint.effect) for taint in node.taints} & _MANAGED:
            return
        present = {(each["key"], each["effect"]): each for each in node.raw["spec"].get("taints") or ()}
        taints = [
            each for each in node.raw["spec"].get("taints") or () if (each["key"], each["effect"]) not in _MANAGED
        ]
        taints += [
            present.get(pair) or {"key": pair[0], "effect": pair[1], "timeAdded": self._clock.timestamp()}
            for pair in wanted
        ]
        # A conflict means that the node has changed, and that brings another look.
        version = {"resourceVersion": node.raw["metadata"]["resourceVersion"]}
        send_once(
            self._client, requests.patch(NODES, node.raw, {"metadata": version, "spec": {"taints": taints or None}})
        )


def _wanted_taints(node: Node, condemned: bool) -> list[tuple[str, str]]:
    conditions = (node.raw.get("status") or EMPTY).get("conditions") or ()
    keys = [key for each in conditions if (key := _BY_CONDITION.get((each.get("type"), each.get("status"))))]
    if node.unschedulable:
        keys.append(UNSCHEDULABLE_TAINT.key)
    wanted = [(key, "NoSchedule") for key in dict.fromkeys(keys)]
    return [*wanted, (_BY_READINESS[status_of(node.raw, "Ready")], "NoExecute")] if condemned else wanted


def _is_down(node: Node) -> bool:
    return status_of(node.raw, "Ready") in _BY_READINESS


def _evicts(node: Node) -> bool:
    return any(taint.effect == "NoExecute" and taint.key in (NOT_READY, UNREACHABLE) for taint in node.taints)


def _zone_of(node: Node) -> _Zone:
    return node.labels.get("topology.kubernetes.io/region", ""), node.labels.get(ZONE_LABEL, "")


def _standing(node: Node) -> tuple[_Zone, bool, bool]:
    return _zone_of(node), _is_down(node), _EXCLUDED in node.labels
