"""How many of a NodePool's nodes may be disrupted now."""

import math
from collections.abc import Iterable, Iterator

from emulator.addons.autoscaling.karpenter.api.kinds import NodePool
from emulator.addons.autoscaling.karpenter.cluster import Cluster
from emulator.addons.autoscaling.karpenter.disruption.candidates import Candidate
from emulator.controllers.base.conditions import holds


def allowance(pool: NodePool, reason: str, nodes: int, disrupted: int, unix_now: float) -> int:
    in_force = (b for b in pool.budgets if not b.schedule or b.schedule.next_after(unix_now - b.duration) <= unix_now)
    active = (each for each in in_force if not each.reasons or reason in each.reasons)
    most = min((math.ceil(nodes * b.nodes / 100) if b.is_percent else b.nodes for b in active), default=nodes)
    return max(0, most - disrupted)


def allowances(cluster: Cluster, reason: str) -> dict[str, int]:
    """Only initialized nodes count. One that is not ready, or is being deleted for any cause, uses the budget up."""
    found, nodes = {}, cluster.caches.nodes
    for name, pool in cluster.pools.items():
        counted = [each for each in cluster.machines_of(name) if each.is_initialized and each.name in nodes]
        disrupted = sum(each.is_deleting or not holds(nodes[each.name].raw, "Ready") for each in counted)
        found[name] = allowance(pool, reason, len(counted), disrupted, cluster.clock.unix_time())
    return found


def affordable(cluster: Cluster, candidates: Iterable[Candidate], reason: str) -> Iterator[Candidate]:
    """Yield the first candidates of each pool, as many as may go together."""
    left = allowances(cluster, reason)
    for each in candidates:
        if left[each.pool.name]:
            left[each.pool.name] -= 1
            yield each


def next_lapse(pool: NodePool, unix_now: float) -> float:
    """Return the next Unix time at which a budget's window ends."""
    ends = (b.schedule.next_after(unix_now - b.duration) + b.duration for b in pool.budgets if b.schedule)
    return min(ends, default=math.inf)
