"""The nodes that may be disrupted for a reason, and what blocks the others."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from emulator.addons.autoscaling.karpenter.api.kinds import DRIFTED, EMPTY_NODE, NodePool
from emulator.addons.autoscaling.karpenter.cluster import Cluster, Machine
from emulator.addons.autoscaling.karpenter.evictability import (
    DO_NOT_DISRUPT,
    blocking_budgets,
    eviction_cost,
    is_reschedulable,
    protected_until,
)

_NODE_COST = 1.0  # of disrupting a node, apart from its pods


class Candidate(NamedTuple):
    """A node that nothing keeps from being disrupted."""

    machine: Machine
    node: Node
    pool: NodePool
    cost: float  # of the disruption

    @property
    def is_empty(self) -> bool:
        """Pods whose eviction costs nothing do not count."""
        return self.cost <= _NODE_COST


def disruption_cost(pods: Iterable[Pod]) -> float:
    return _NODE_COST + math.fsum(max(0.0, eviction_cost(pod)) for pod in pods if is_reschedulable(pod))


def candidates_for(cluster: Cluster, reason: str) -> list[Candidate]:
    """Return drifted nodes in the order in which they drifted, and others by their price for each unit of cost."""
    found, now = [], cluster.clock.now()
    for machine in cluster.machines.values():
        node, pool = cluster.caches.nodes.get(machine.name), cluster.pools.get(machine.pool)
        if not (node and pool and machine.is_initialized) or machine.is_deleting or now < machine.nominated_until:
            continue
        if not (machine.drift if reason == DRIFTED else pool.replicas is None and cluster.settled_at(machine) <= now):
            continue
        candidate = Candidate(machine, node, pool, disruption_cost(cluster.pods_on(machine.name)))
        if reason != DRIFTED and candidate.is_empty != (reason == EMPTY_NODE):
            continue
        if reason not in (DRIFTED, EMPTY_NODE) and pool.policy == "WhenEmpty":
            continue
        if cause := _blocker(cluster, node, outwaits_pods=reason == DRIFTED and machine.spec.grace_period < math.inf):
            cluster.event(node.raw, "DisruptionBlocked", cause)
        else:
            found.append(candidate)
    if reason == DRIFTED:
        return sorted(found, key=lambda each: (not each.is_empty, each.machine.drifted_at))
    return sorted(found, key=lambda each: -each.machine.price / each.cost)


def _blocker(cluster: Cluster, node: Node, outwaits_pods: bool) -> str:
    """With a terminationGracePeriod, a drifted node is drained whatever its pods say."""
    if node.annotations.get(DO_NOT_DISRUPT) == "true":
        return f'Disruption is blocked through the "{DO_NOT_DISRUPT}" annotation'
    pods, budgets = [] if outwaits_pods else cluster.pods_on(node.name), cluster.cloud.budgets.values()
    for pod in pods:
        if protected_until(pod) > cluster.clock.unix_time():
            return f'Pod {pod.key} has "{DO_NOT_DISRUPT}" annotation'
    for pod in pods if budgets else ():
        if blocking := blocking_budgets(pod, budgets):
            several = f"Eviction does not support multiple PDBs: {', '.join(blocking)}"
            return f"Pdb {blocking[0]} prevents pod evictions" if len(blocking) == 1 else several
    return ""
