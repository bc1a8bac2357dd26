"""One scale-up of the Cluster Autoscaler: which groups may grow, which one does, and the backoff if that fails."""

import math
from collections import Counter
from typing import NamedTuple

from apiserver.client.context import Context
from apiserver.model.core.node import Node, parse_node
from apiserver.model.core.pod import Pod
from emulator.addons.autoscaling.nodes.cloud import Cloud
from emulator.addons.autoscaling.nodes.cluster_limits import ClusterLimits
from emulator.addons.autoscaling.nodes.scale_up import Option, choose, estimate
from emulator.spec.node_group import NodeGroup, pool_of

SOURCE = "cluster-autoscaler"
_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS, _BACKOFF_RESET_SECONDS = 300.0, 1800.0, 3 * 3600.0


class _Backoff(NamedTuple):
    failed_at: float
    seconds: float


class Expansion:
    """Plans a scale-up on the snapshot, and launches it."""

    def __init__(self, cloud: Cloud, context: Context, groups: dict[str, NodeGroup]) -> None:
        self._cloud, self._context, self._groups, self._rules = cloud, context, groups, cloud.supply.rules
        self._random = cloud.context.random(SOURCE)
        self._backoffs: dict[str, _Backoff] = {}

    def restore_minimums(self) -> None:
        """Keep each group at its minimum, as a cloud does."""
        cloud = self._cloud
        for group in self._groups.values():
            zones = cloud.zones_for(group)
            for index in range(len(self._members(group)), group.least) if zones else ():
                zone = group.labels_in(zones[index % len(zones)])
                cloud.launch(cloud.new_node(group.name, group.sample, zone, None, ()), group.provision_time)

    def plan(self, pods: list[Pod], now: float, atomic: bool = False) -> Option | str:
        """Return the nodes to add, or why there are none. An atomic scale-up holds all the pods."""
        cloud, options, causes = self._cloud, [], Counter[str]()
        nodes = [*cloud.caches.nodes.values(), *cloud.upcoming.values()]
        limits, node_room = ClusterLimits(self._rules, nodes), (self._rules.most_nodes or math.inf) - len(nodes)
        for group in self._groups.values():
            members, (room, resource) = self._members(group), limits.room_for(parse_node(group.sample))
            if now < self._backoff_ends(group.name):
                causes["in backoff after failed scale-up"] += 1
            elif len(members) >= group.most:
                causes["max node group size reached"] += 1
            elif node_room < 1:
                causes["max total nodes in cluster reached"] += 1
            elif not room:
                causes[f"max cluster {resource} limit reached"] += 1
            else:
                option = estimate(cloud, group, members, pods, int(min(group.most - len(members), node_room)))
                if len(option.pods) < (len(pods) if atomic else 1):
                    causes["node group(s) would not fit it"] += 1
                else:
                    options.append(option)
        if not options:
            return ", ".join(f"{count} {cause}" for cause, count in sorted(causes.items()))
        best = choose(cloud, options, self._random)
        room, resource = limits.room_for(best.nodes[0])
        if room >= len(best.nodes):
            return best
        return f"max cluster {resource} limit reached" if atomic else best._replace(nodes=best.nodes[: int(room)])

    def launch(self, option: Option, now: float, atomic: bool = False) -> bool:
        """Ask the cloud for the nodes, and return whether it gave any."""
        group, nodes, _ = option
        size = len(self._members(group))
        stock = len(nodes) if group.available is None else max(0, group.available - size)
        given = [] if atomic and stock < len(nodes) else nodes[:stock]
        change = f"[{{{group.name} {size}->{size + len(nodes)} (max: {group.most})}}]"
        for node in given:
            self._cloud.launch(node, group.provision_time, change)
        self._tell(option, atomic, "Normal", "TriggeredScaleUp", f"pod triggered scale-up: {change}")
        if len(given) < len(nodes):
            last = self._backoffs.get(group.name)
            seconds = 2 * last.seconds if last and now - last.failed_at <= _BACKOFF_RESET_SECONDS else 0.0
            self._backoffs[group.name] = _Backoff(now, min(seconds or _FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS))
            why = f"Node scale up in {group.name} failed: the cloud has {stock} of the {len(nodes)} machines"
            self._tell(option, atomic, "Warning", "FailedScaleUp", why)
        return bool(given)

    def next_retry(self, now: float) -> float:
        """Return when the next backoff ends."""
        return min((end for name in self._backoffs if (end := self._backoff_ends(name)) > now), default=math.inf)

    def _backoff_ends(self, group: str) -> float:
        backoff = self._backoffs.get(group)
        return backoff.failed_at + backoff.seconds if backoff else 0.0

    def _members(self, group: NodeGroup) -> list[Node]:
        nodes = (*self._cloud.caches.nodes.values(), *self._cloud.upcoming.values())
        return [node for node in nodes if pool_of(node.labels) == group.name and node.name not in self._cloud.deleting]

    def _tell(self, option: Option, atomic: bool, type_: str, reason: str, message: str) -> None:
        """An atomic scale-up is for a ProvisioningRequest, whose pods do not exist and so get no events."""
        for pod in option.pods[: 1 if atomic else None]:
            self._context.log("%s %s: %s", reason, pod.name, message)
            if not atomic:
                self._context.emit_event(pod.raw, type_, reason, message, SOURCE)
