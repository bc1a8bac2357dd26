"""Karpenter's search for nodes that can be removed, or replaced by one cheaper node."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from apiserver.model.core.node import Node
from emulator.addons.autoscaling.karpenter.kinds import NodePool
from emulator.addons.autoscaling.karpenter.offerings import (
    CAPACITY_TYPE,
    INSTANCE_TYPE,
    PlannedNode,
    PoolOfferings,
    has_claims,
    pack,
)
from emulator.addons.autoscaling.nodes.cloud import Cloud
from emulator.addons.autoscaling.nodes.cluster_snapshot import must_move

_MOST_AT_ONCE = 100


class Candidate(NamedTuple):
    """A node that Karpenter may disrupt, with the reason."""

    node: Node
    pool: str
    price: float
    pods: int  # how many pods would have to move
    reason: str  # Empty, Drifted or Underutilized


class Command(NamedTuple):
    """Nodes to remove, and the nodes to launch in their place."""

    candidates: list[Candidate]
    replacements: list[PlannedNode]


def allowance(pool: NodePool, reason: str, nodes: int, disrupted: int, unix_now: float) -> int:
    in_force = (b for b in pool.budgets if not b.schedule or b.schedule.next_after(unix_now - b.duration) <= unix_now)
    active = (each for each in in_force if not each.reasons or reason in each.reasons)
    return (
        min((math.ceil(nodes * b.nodes / 100) if b.is_percent else b.nodes for b in active), default=nodes) - disrupted
    )


def find_command(
    cloud: Cloud,
    sources: Callable[[], list[PoolOfferings]],
    candidates: list[Candidate],
    allowed: Callable[[str, str], int],
) -> Command | None:
    """Try the empty nodes, then one drifted node, then as many underused nodes as can go together, then any one."""

    def affordable(reason: str) -> Iterator[tuple[Candidate, int]]:
        """Yield each candidate with what its pool's budget has left before it is taken."""
        left: dict[str, int] = {}
        for each in sorted((c for c in candidates if c.reason == reason), key=lambda c: c.pods):
            if each.pool not in left:
                left[each.pool] = allowed(each.pool, reason)
            if allowed_at_all := allowed(each.pool, reason) > 0:
                yield each, left[each.pool]
            left[each.pool] -= allowed_at_all

    if empty := [each for each, left in affordable("Empty") if left > 0]:
        return Command(empty, [])
    for each, _ in affordable("Drifted"):
        if command := simulate(cloud, sources(), [each]):
            return command
    underused = list(affordable("Underutilized"))
    together, best = [each for each, left in underused if left > 0][:_MOST_AT_ONCE], None
    low, high = 2, len(together)
    while low <= high:
        middle = (low + high) // 2
        if command := simulate(cloud, sources(), together[:middle]):
            best, low = command, middle + 1
        else:
            high = middle - 1
    return best or next(filter(None, (simulate(cloud, sources(), [each]) for each, _ in underused)), None)


def simulate(cloud: Cloud, sources: list[PoolOfferings], candidates: list[Candidate]) -> Command | None:
    if any(has_claims(pod) and must_move(pod) for each in candidates for pod in cloud.snapshot.pods_on(each.node.name)):
        return None
    with cloud.snapshot.trial():
        cloud.snapshot.place([pod for pod, _ in cloud.unbound.values()], [each.node.name for each in candidates])
        plans, left = pack(
            cloud, sources, cloud.snapshot.vacate([each.node.name for each in candidates], cloud.upcoming)
        )
    if left:
        return None
    if not plans or candidates[0].reason == "Drifted":
        return Command(candidates, plans)
    labels, price = plans[0].options[0].node.labels, plans[0].options[0].price
    spot_to_spot = all(each[CAPACITY_TYPE] == "spot" for each in (labels, *(c.node.labels for c in candidates)))
    # If the replacement has a candidate's own type, it would be simpler to delete only the other candidates.
    same_type = any(c.node.labels[INSTANCE_TYPE] == labels[INSTANCE_TYPE] and c.price <= price for c in candidates)
    is_cheaper = price < math.fsum(each.price for each in candidates) - 1e-9
    return Command(candidates, plans) if len(plans) == 1 and is_cheaper and not (spot_to_spot or same_type) else None
