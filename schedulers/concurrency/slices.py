"""The division of the nodes among the replicas."""

import re
from collections import defaultdict
from copy import copy
from itertools import count

from apiserver.model.core.node import POOL_LABEL, Node
from apiserver.model.values.randomness import stable_hash, stream
from schedulers.cell import Cell, Mask
from schedulers.settings import Replica

_ORDINAL = re.compile(r"[0-9]{1,9}$")


class Slices:
    """Says which replica owns which node. Every process computes the same answer, so they need not coordinate."""

    def __init__(self, replicas: list[Replica], nodes: list[Node]) -> None:
        self._selectors = {replica.name: replica.scheduler.node_selector for replica in replicas}
        self._assigned: dict[str, str] = {}
        self._interchangeable: dict[object, list[str]] = defaultdict(list)  # groups of interchangeable nodes
        self._shuffled: dict[int, Slices] = {}  # by seed, as the replicas in one process share this object
        # Nodes are assigned round-robin, one type after another, so that every slice gets its share of each type.
        turns: dict[tuple[str, ...], count[int]] = defaultdict(count)
        for node in sorted(nodes, key=_type_of):
            if claimants := self._claimants(node):
                self._assigned[node.name] = claimants[next(turns[claimants]) % len(claimants)]
                self._interchangeable[claimants, _type_of(node)].append(node.name)

    def shuffled(self, seed: int) -> "Slices":
        """Return slices of the same sizes, in which the seed decides who gets which of the interchangeable nodes."""
        if seed not in self._shuffled:
            clone, random = copy(self), stream(seed, "slices")
            clone._assigned, clone._shuffled = {}, {}
            for names in self._interchangeable.values():
                owners = [self._assigned[name] for name in names]
                random.shuffle(owners)
                clone._assigned.update(zip(names, owners, strict=True))
            self._shuffled[seed] = clone
        return self._shuffled[seed]

    def owner(self, node: Node) -> str | None:
        claimants = self._claimants(node)
        if (assigned := self._assigned.get(node.name)) in claimants or not claimants:
            return assigned if claimants else None
        ordinal = _ORDINAL.search(node.name)  # the node was added during the run
        return claimants[(int(ordinal[0]) if ordinal else stable_hash(node.name)) % len(claimants)]

    def nodes_of(self, replica: str, cell: Cell) -> Mask:
        return cell.per_node("slice", lambda node: self.owner(node) == replica)

    def position(self, replica: str) -> tuple[int, int]:
        """Return the replica's index among the replicas of all schedulers, and their number."""
        return list(self._selectors).index(replica), len(self._selectors)

    def _claimants(self, node: Node) -> tuple[str, ...]:
        """Return the replicas whose nodeSelector matches the node or, if none does, those without a selector."""
        selectors = self._selectors.items()
        chosen = tuple(name for name, labels in selectors if labels and labels.items() <= node.labels.items())
        return chosen or tuple(name for name, labels in selectors if not labels)


def _type_of(node: Node) -> tuple[str, tuple[tuple[str, int], ...]]:
    return node.labels.get(POOL_LABEL, ""), tuple(sorted(node.allocatable.items()))
